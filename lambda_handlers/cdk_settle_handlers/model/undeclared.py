"""A field with an `aws_default` is left as it is until the stack declares it, so an upgrade resets nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from .fields import Model

M = TypeVar("M", bound=Model)


def keep_undeclared(desired: M, current: M | None, earlier: Sequence[M]) -> M:
    """What a resource or record should have. Records in a list are for the caller to pair up."""
    values: dict[str, Any] = {}
    for name, one in desired.fields.items():
        declared, held = desired[name], current[name] if current else None
        before = [model[name] for model in earlier if model[name] is not None]
        if declared is None and one.aws_default:
            values[name] = one.aws_default(desired) if before else held
        elif isinstance(declared, Model):
            values[name] = keep_undeclared(declared, held, before)
    return desired.replace(**values)


def without_undeclared(found: M, declared: M) -> M:
    """What was found, without the fields that this declaration leaves to AWS or to others, at any depth."""

    def within(value: Any, of: Any) -> Any:
        if isinstance(value, list) and isinstance(of, list) and len(value) == len(of):
            return [within(*pair) for pair in zip(value, of, strict=True)]
        return without_undeclared(value, of) if isinstance(value, Model) and isinstance(of, Model) else value

    values = {}
    for name, one in found.fields.items():
        is_left = (one.aws_chooses_if_unset or one.aws_default) and declared[name] == one.default
        values[name] = one.default if is_left else within(found[name], declared[name])
    return found.replace(**values)


def unset(_: Model) -> None:
    """The `aws_default` of a field that AWS leaves empty."""
