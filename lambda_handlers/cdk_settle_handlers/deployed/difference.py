"""A difference between a live value and a declared one, as the command reports it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..model.changes import FieldChange
from ..model.unknown import is_fully_resolved
from .values import with_unknown_values_as_text


@dataclass(frozen=True)
class PropertyDifference:
    """The values are plain JSON. A hidden difference has no values, since they may be secret."""

    path: str
    live: Any = None
    declared: Any = None
    hidden: bool = False
    unknown: bool = False
    """Whether the declared value, or a part of it, is only known after the deploy."""

    @classmethod
    def between(cls, path: str, live: Any, declared: Any, *, hidden: bool = False) -> PropertyDifference:
        if hidden:
            return cls(path, hidden=True, unknown=not is_fully_resolved(declared))
        return cls(
            path,
            with_unknown_values_as_text(live),
            with_unknown_values_as_text(declared),
            unknown=not is_fully_resolved(declared),
        )

    @classmethod
    def of(cls, change: FieldChange) -> PropertyDifference:
        return cls.between(change.path, change.live, change.desired, hidden=change.secret)
