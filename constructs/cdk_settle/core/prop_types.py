"""Checks props that are objects, which a spec never sees."""

from __future__ import annotations

from typing import Any

from cdk_settle_handlers.model.types import Place


def is_a(value: Any, expected: type) -> bool:
    """`isinstance`, for CDK's interfaces too."""
    if not getattr(expected, "_is_protocol", False):
        return isinstance(value, expected)
    # An imported resource throws for attributes that it was not given. The first one that the interface declares is
    # enough to tell it from an id, an ARN or another resource.
    first = next(name for name, member in vars(expected).items() if isinstance(member, property))
    return hasattr(type(value), first) or hasattr(value, first)  # Asking the class saves a round trip to Node.


def check_type(prop: str, value: Any, expected: type | list[type]) -> None:
    """Raise `Invalid` unless the value is None or of that type. A type in a list stands for a sequence of it."""
    if value is None:
        return
    if isinstance(expected, list):
        if not (isinstance(value, list | tuple) and all(is_a(item, expected[0]) for item in value)):
            raise Place(prop).invalid(value, f"a list of {expected[0].__name__}".removesuffix(" of object"))
    elif not is_a(value, expected):
        raise Place(prop).invalid(value, f"of type {expected.__name__}")
