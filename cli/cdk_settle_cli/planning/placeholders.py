"""Placeholders stand for values that a deploy does not change but CloudFormation does not return.

An example is a role's ARN. A placeholder is a string, so Fn::Join works on it, and equal expressions give equal
strings. In contrast, the deploy may change an unknown value, and certainly changes an ID_GENERATED_BY_DEPLOY.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from cdk_settle_handlers.deployed.values import map_scalars, nested_scalar_values
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE, UnresolvedValue

from .digests import sha256_of_json

ID_GENERATED_BY_DEPLOY = UnresolvedValue()
"""A value that contains an id which this deploy generates. It is unknown, but differs from every existing value."""

# These control characters, which no template contains, enclose the text that stands for an unknown value.
_PLACEHOLDER_START, _SECRET_FLAG, _PLACEHOLDER_END = "\x00", "\x01", "\x02"
_PLACEHOLDER_PATTERN = re.compile(f"{_PLACEHOLDER_START}[^{_PLACEHOLDER_END}]*{_PLACEHOLDER_END}")


def make_value_placeholder(*meaning: Any, secret: bool = False) -> str:
    return (
        _PLACEHOLDER_START
        + (_SECRET_FLAG if secret or contains_no_echo_parameter(meaning) else "")
        + sha256_of_json(meaning)
        + _PLACEHOLDER_END
    )


def contains_placeholder(value: Any) -> bool:
    return _any_nested_string_contains(value, _PLACEHOLDER_START)


def contains_no_echo_parameter(value: Any) -> bool:
    """Whether the value is made from a NoEcho parameter."""
    return _any_nested_string_contains(value, _PLACEHOLDER_START + _SECRET_FLAG)


def contains_id_generated_by_deploy(value: Any) -> bool:
    return any(leaf is ID_GENERATED_BY_DEPLOY for leaf in nested_scalar_values(value))


def _any_nested_string_contains(value: Any, text: str) -> bool:
    return any(isinstance(leaf, str) and text in leaf for leaf in nested_scalar_values(value))


class PlaceholderValues:
    """The deployed values of template expressions that cannot be evaluated locally, from Metadata and outputs."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def record_actual_values(self, with_placeholders: Any, actual: Any) -> None:
        if isinstance(with_placeholders, Mapping) and isinstance(actual, Mapping):
            for key in with_placeholders.keys() & actual.keys():
                self.record_actual_values(with_placeholders[key], actual[key])
        elif isinstance(with_placeholders, list) and isinstance(actual, list) and len(with_placeholders) == len(actual):
            for one, other in zip(with_placeholders, actual, strict=True):
                self.record_actual_values(one, other)
        elif isinstance(with_placeholders, str) and contains_placeholder(with_placeholders):
            self._values[with_placeholders] = actual

    def substitute(self, value: Any) -> Any:
        """Replace each unevaluated expression with its deployed value, or with UNKNOWN if that value is not known."""
        return map_scalars(value, self._substitute_in_scalar)

    def _substitute_in_scalar(self, leaf: Any) -> Any:
        if not contains_placeholder(leaf):
            return leaf
        if leaf in self._values:
            return self._values[leaf]
        if all(isinstance(self._values.get(one), str) for one in _PLACEHOLDER_PATTERN.findall(leaf)):
            return _PLACEHOLDER_PATTERN.sub(lambda found: str(self._values[found[0]]), leaf)
        return UNRESOLVED_VALUE
