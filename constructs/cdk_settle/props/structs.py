"""aws-cdk-lib takes a dict wherever it takes a struct, so code that is ported from it passes those."""

from __future__ import annotations

from typing import Any, TypeVar

T = TypeVar("T")


def as_struct(value: T, struct: type) -> T:
    """A dict, or each dict of a list, as the struct. What does not fit is returned as it is, for a check to name."""
    converted: Any = value
    if isinstance(value, list | tuple):
        converted = [as_struct(item, struct) for item in value]
    elif isinstance(value, dict):
        try:
            converted = struct(**value)
        except TypeError:
            return value
    result: T = converted
    return result
