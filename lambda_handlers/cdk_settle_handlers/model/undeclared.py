"""Leaves a field with an `aws_default` unchanged until the stack declares it, so that an upgrade resets nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from .fields import Model

M = TypeVar("M", bound=Model)


def keep_undeclared(desired: M, current: M | None, earlier: Sequence[M]) -> M:
    """Return `desired` with the live values of never-declared fields. Records inside lists are not processed."""
    values: dict[str, Any] = {}
    for name, one in desired.fields.items():
        declared, live_value = desired[name], current[name] if current else None
        before = [model[name] for model in earlier if model[name] is not None]
        if declared is None and one.aws_default:
            values[name] = one.aws_default(desired) if before else live_value
        elif isinstance(declared, Model):
            values[name] = keep_undeclared(declared, live_value, before)
    return desired.replace(**values)


def without_undeclared(found: M, declared: M) -> M:
    """Reset to their defaults the fields of `found` that the declaration leaves to AWS, also in nested records."""

    def reset_nested(value: Any, of: Any) -> Any:
        if isinstance(value, list) and isinstance(of, list) and len(value) == len(of):
            return [reset_nested(*pair) for pair in zip(value, of, strict=True)]
        return without_undeclared(value, of) if isinstance(value, Model) and isinstance(of, Model) else value

    values = {}
    for name, one in found.fields.items():
        is_left = (one.aws_chooses_if_unset or one.aws_default) and declared[name] == one.default
        values[name] = one.default if is_left else reset_nested(found[name], declared[name])
    return found.replace(**values)


def unset(_: Model) -> None:
    """Return None. This is the `aws_default` of a field that AWS leaves empty by default."""
