"""Converts dicts to CDK structs, since aws-cdk-lib accepts a dict wherever it takes a struct."""

from __future__ import annotations

from typing import Any, TypeVar

T = TypeVar("T")


def dict_to_cdk_struct(value: T, struct: type) -> T:
    """Convert a dict, or each dict in a list, to the struct.

    Other values are returned unchanged, for a type check to report.
    """
    converted: Any = value
    if isinstance(value, list | tuple):
        converted = [dict_to_cdk_struct(item, struct) for item in value]
    elif isinstance(value, dict):
        try:
            converted = struct(**value)
        except TypeError:
            return value
    result: T = converted
    return result
