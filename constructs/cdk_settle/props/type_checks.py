"""Checks props that are objects, which a model never sees."""

from __future__ import annotations

from typing import Any

from cdk_settle_handlers.model.types import ValueLocation


def is_instance(value: Any, expected: type) -> bool:
    """`isinstance`, for CDK's interfaces too."""
    if not getattr(expected, "_is_protocol", False):
        return isinstance(value, expected)
    # The first attribute that the interface declares is enough to tell a resource from an id, an ARN or another one.
    first = next(name for name, member in vars(expected).items() if isinstance(member, property))
    try:
        return hasattr(type(value), first) or hasattr(value, first)  # Asking the class saves a round trip to Node.
    except RuntimeError:
        return True  # An imported resource throws for an attribute that it has, but was not given.


def check_type(prop: str, value: Any, expected: type | list[type]) -> None:
    """Raise `Invalid` unless the value is None or of that type. A type in a list stands for a sequence of it."""
    if value is None:
        return
    if isinstance(expected, list):
        if not (isinstance(value, list | tuple) and all(is_instance(item, expected[0]) for item in value)):
            raise ValueLocation(prop).invalid(value, f"a list of {expected[0].__name__}".removesuffix(" of object"))
    elif not is_instance(value, expected):
        raise ValueLocation(prop).invalid(value, f"of type {expected.__name__}")
