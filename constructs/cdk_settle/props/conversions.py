"""Converts props that are objects into plain values for a model to check.

Each function takes a value and the path of its prop.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from aws_cdk import Duration, Size, SizeRoundingBehavior

from .cdk_errors import explain_cdk_error
from .errors import InvalidProps
from .type_checks import check_prop_type

PropConverter = Callable[[Any, str], Any]


def duration_to_seconds(duration: Duration | None, prop: str) -> float | None:
    check_prop_type(prop, duration, Duration)
    with explain_cdk_error(f"{prop} cannot be given in seconds"):
        return None if duration is None else duration.to_seconds(integral=False)


def duration_to_minutes(duration: Duration | None, prop: str) -> float | None:
    check_prop_type(prop, duration, Duration)
    with explain_cdk_error(f"{prop} cannot be given in minutes"):
        return None if duration is None else duration.to_minutes(integral=False)


def size_to_gibibytes(size: Size | None, prop: str) -> float | None:
    if size is not None and not isinstance(size, Size):
        raise InvalidProps(f"{prop} is {size!r}, but must be a Size, such as Size.gibibytes(64)")
    with explain_cdk_error(f"{prop} cannot be given in GiB"):
        return None if size is None else size.to_gibibytes(rounding=SizeRoundingBehavior.NONE)


def dataclass_to_dict_converter(cls: type, **conversions: PropConverter) -> PropConverter:
    """Build a function that converts a dataclass to a dict, applying the given conversions to its attributes."""

    def convert(value: Any, prop: str) -> dict[str, Any] | None:
        check_prop_type(prop, value, cls)
        return value and {
            name: conversions[name](item, f"{prop}.{name}") if name in conversions else item
            for name, item in vars(value).items()
        }

    return convert


def dataclass_list_converter(cls: type, **conversions: PropConverter) -> PropConverter:
    """Build a function that converts a list of dataclasses.

    An empty list becomes None, and so stays out of the template.
    """
    convert_one = dataclass_to_dict_converter(cls, **conversions)

    def convert(values: Any, prop: str) -> list[Any] | None:
        check_prop_type(prop, values, [cls])
        return [convert_one(one, f"{prop}[{index}]") for index, one in enumerate(values or ())] or None

    return convert
