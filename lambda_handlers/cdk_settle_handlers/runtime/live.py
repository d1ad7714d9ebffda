"""A resource as AWS describes it, in a form that is the same for every resource type."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from ..model.markers import OWNERSHIP_TAG_KEYS, Tags


class LifecyclePhase(Enum):
    CHANGING = auto()
    STEADY = auto()
    FAILED = auto()
    """The resource still exists, but cannot be repaired."""
    DELETING = auto()
    DELETED = auto()
    """The resource is deleted, but AWS still describes it."""


@dataclass(frozen=True)
class LiveResource:
    id: str
    arn: str
    name: str
    state: str
    phase: LifecyclePhase
    tags: Tags
    described: Mapping[str, Any] = field(repr=False)
    reason: str = ""

    @property
    def exists(self) -> bool:
        return self.phase is not LifecyclePhase.DELETED

    @property
    def is_deleting_or_deleted(self) -> bool:
        return self.phase in (LifecyclePhase.DELETING, LifecyclePhase.DELETED)

    @property
    def has_marker_tags(self) -> bool:
        return any(key in self.tags for key in OWNERSHIP_TAG_KEYS)

    def is_identified_by(self, reference: str | None) -> bool:
        return reference in (self.id, self.arn, self.name)

    def with_details(self, **details: Any) -> LiveResource:
        return replace(self, described={**self.described, **details})

    def __str__(self) -> str:
        named = self.name if self.id == self.arn else f"{self.name} ({self.id})"
        return f"{named} is {self.state}" + (f" ({self.reason})" if self.reason else "")
