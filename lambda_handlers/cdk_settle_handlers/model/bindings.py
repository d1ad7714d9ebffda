"""The types that map a field to AWS's requests and responses. The module `paths` defines the path syntax."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

ModelPredicate = Callable[[Any], bool]
"""A predicate that takes the model to which a field belongs."""

REQUEST_ROOT_PATH = ""


class ApiRequestPath(NamedTuple):
    """The place of a field's value in an API request."""

    path: str
    compute_value: Callable[[Any], Any] | None = None
    """Computes the value to send from the whole model, if AWS expects another format. None is not sent."""


class ApiResponsePath(NamedTuple):
    """The place of a field's value in an API response. An absent or empty member counts as unset."""

    path: str
    operation: str | None = None
    """The API operation that returns the value, if the resource's description does not include it."""
    parse: Callable[[Any], Any] | None = None
    """Converts the value from AWS's format to the field's format."""
    default_if_absent: Callable[[Any], Any] | None = None
    """Computes the value from the whole response, for a member whose absence does not mean the field's default."""


class UpdateApiCall(NamedTuple):
    """The API call that updates a field in place."""

    operation: str
    request_path: ApiRequestPath | str | None = None
    """The field's path in the update request. The default is the field's path in the create request."""
    path_of_structure_aws_overwrites: str | None = None
    """The path of the request structure that AWS overwrites as a whole. The field is always sent with it."""
    unset_operation: str | None = None
    """The API operation that unsets the field, if that takes a different operation."""
    only_if: ModelPredicate | None = None
    """The condition on the resource's settings under which this API call updates the field."""


class RequiresReplacement:
    """Marks a field that AWS cannot update, so that a change of the field replaces the resource."""


REQUIRES_REPLACEMENT = RequiresReplacement()


class RequiresReplacementIf(NamedTuple):
    """Marks a field whose change replaces the resource only if a condition is true."""

    condition_text: str
    """The condition in words, which follows "Replaces" in the manual's tables of fields."""
    condition: ModelPredicate


class PartRequiresReplacement(NamedTuple):
    """Marks a field that AWS can update in place, except for one part whose change replaces the resource."""

    condition_text: str
    """The condition in words, which follows "Replaces" in the manual's tables of fields."""
    get_create_only_part: Callable[[Any], Any]
    """Takes the model and returns the part of the field that AWS cannot update, or None."""
