"""Leaves a newly supported field unchanged until the stack declares it, so that an upgrade resets nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from .fields import SettingsModel

M = TypeVar("M", bound=SettingsModel)


def keep_undeclared_live_values(desired: M, current: M | None, earlier: Sequence[M]) -> M:
    """Return `desired` with the live values of never-declared fields. Records inside lists are not processed."""
    values: dict[str, Any] = {}
    for name, one in desired.fields.items():
        declared, live_value = desired[name], current[name] if current else None
        before = [model[name] for model in earlier if model[name] is not None]
        if declared is None and one.default_after_removal:
            values[name] = one.default_after_removal(desired) if before else live_value
        elif isinstance(declared, SettingsModel):
            values[name] = keep_undeclared_live_values(declared, live_value, before)
    return desired.replace(**values)


def drop_undeclared_values(found: M, declared: M) -> M:
    """Reset to their defaults the live values for which the stack lets AWS choose, also in nested structures."""

    def reset_nested(value: Any, of: Any) -> Any:
        if isinstance(value, list) and isinstance(of, list) and len(value) == len(of):
            return [reset_nested(*pair) for pair in zip(value, of, strict=True)]
        return (
            drop_undeclared_values(value, of)
            if isinstance(value, SettingsModel) and isinstance(of, SettingsModel)
            else value
        )

    values = {}
    for name, one in found.fields.items():
        is_left = (one.aws_chooses_if_unset or one.default_after_removal) and declared[name] == one.default
        values[name] = one.default if is_left else reset_nested(found[name], declared[name])
    return found.replace(**values)


def reset_to_none_after_removal(_: SettingsModel) -> None:
    """Return None, the value to which a field is reset when its prop is removed and AWS has no default for it."""
