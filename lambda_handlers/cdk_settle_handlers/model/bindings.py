"""What a field can say about its place in AWS's API. `paths` has the syntax of a path."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

Condition = Callable[[Any], bool]
"""A test of the model that the field belongs to."""

WHOLE_REQUEST = ""


class RequestPath(NamedTuple):
    """Where a field goes in a request."""

    path: str
    value: Callable[[Any], Any] | None = None
    """Works out what to send from the whole model, where AWS spells it otherwise. None is not sent."""


class ResponsePath(NamedTuple):
    """Where a field reads back. A member that is absent or empty counts as unset."""

    path: str
    operation: str | None = None
    """The call whose response has it, if the resource's own description does not."""
    parse: Callable[[Any], Any] | None = None
    """Turns AWS's spelling of the member into ours."""
    absent: Callable[[Any], Any] | None = None
    """Works out the value from the whole response, where an unset member does not mean the field's default."""


class UpdateCall(NamedTuple):
    """The call that changes a field in place."""

    operation: str
    to: RequestPath | str | None = None
    """Where the field goes in that request. By default it is where it goes in the create call."""
    whole: str | None = None
    """A structure of the request, or WHOLE_REQUEST, that AWS overwrites. The field is sent whenever that is."""
    remove: str | None = None
    """The call that unsets the field, if that is another."""
    when: Condition | None = None
    """Otherwise the field is left as it is."""


class Replaces:
    """AWS cannot change the field after creation."""


REPLACES = Replaces()


class ReplacesIf(NamedTuple):
    """Under this condition, AWS cannot change the field after creation."""

    when: str
    """Completes "Replaces ..." in the reference tables."""
    condition: Condition


class ReplacesInPart(NamedTuple):
    """AWS can change the field after creation, apart from this part of it."""

    when: str
    """Completes "Replaces ..." in the reference tables."""
    part: Callable[[Any], Any]
    """Takes the model. None where nothing is fixed."""
    in_v1: Callable[[Any], Any] | None = None
    """The part that fingerprint v1 has, if release 0.1.0 could change less in place."""
