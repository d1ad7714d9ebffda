"""Checks arguments before they are passed to aws-cdk-lib, whose own errors name neither the prop nor the fix."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from cdk_settle_handlers.model.types import InvalidPropertyValue, PropertyLocation

from ..props.type_checks import check_prop_type


def check_required_prop_type(prop: str, value: Any, expected: type) -> None:
    if value is None:
        raise PropertyLocation(prop).invalid_value_error(value, f"of type {expected.__name__}")
    check_prop_type(prop, value, expected)


def struct_field_names(struct: type) -> list[str]:
    """The keyword arguments of a struct, in whichever version of aws-cdk-lib is installed."""
    return list(inspect.signature(struct).parameters)


def reject_unknown_struct_fields(options: Mapping[str, Any], struct: type) -> None:
    known = struct_field_names(struct)
    for name in sorted(options.keys() - set(known)):
        (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
        raise InvalidPropertyValue(f"{name} is no option of {struct.__name__}. The nearest is {nearest}")
