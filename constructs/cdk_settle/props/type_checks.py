"""Checks the types of props that are objects, which never reach a model's validation."""

from __future__ import annotations

from typing import Any

from cdk_settle_handlers.model.types import PropertyLocation


def is_instance_or_implements(value: Any, expected: type) -> bool:
    """Like `isinstance`, but `expected` may also be one of CDK's interfaces."""
    if not getattr(expected, "_is_protocol", False):
        return isinstance(value, expected)
    # Testing the interface's first attribute is enough to tell a resource from a string or from another type of
    # resource.
    first = next(name for name, member in vars(expected).items() if isinstance(member, property))
    try:
        return hasattr(type(value), first) or hasattr(value, first)  # Testing the class first saves a jsii call.
    except RuntimeError:
        return True  # An imported resource throws for an attribute whose value was not given.


def check_prop_type(prop: str, value: Any, expected: type | list[type]) -> None:
    """Raise `Invalid` unless the value is None or has the expected type. `[SomeType]` means a list of that type."""
    if value is None:
        return
    if isinstance(expected, list):
        if not (
            isinstance(value, list | tuple) and all(is_instance_or_implements(item, expected[0]) for item in value)
        ):
            raise PropertyLocation(prop).invalid_value_error(
                value, f"a list of {expected[0].__name__}".removesuffix(" of object")
            )
    elif not is_instance_or_implements(value, expected):
        raise PropertyLocation(prop).invalid_value_error(value, f"of type {expected.__name__}")
