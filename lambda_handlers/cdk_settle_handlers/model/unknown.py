"""Represents values that are unresolved at synth or plan time. The Lambda handler never receives such a value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class UnresolvedValue:
    """A placeholder for a value that is only known at deploy time. The placeholder passes all validation."""

    def __repr__(self) -> str:
        return "(known after deploy)"


UNRESOLVED_VALUE = UnresolvedValue()


def is_fully_resolved(value: Any) -> bool:
    """Whether the value contains no `UnresolvedValue` placeholder at any depth."""
    if isinstance(value, Mapping):
        return all(map(is_fully_resolved, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_fully_resolved, value))
    return not isinstance(value, UnresolvedValue)
