"""The address that makes a resource ours, and the names given to resources that have none."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..model.markers import LOGICAL_ID, MARKER_KEYS, STACK, Tags, short_hash


@dataclass(frozen=True, order=True)
class Owner:
    """The address of a resource: its stack and its logical id there."""

    stack_id: str
    logical_id: str

    @classmethod
    def of(cls, tags: Tags) -> Owner | None:
        return cls(tags[STACK], tags[LOGICAL_ID]) if STACK in tags and LOGICAL_ID in tags else None

    @property
    def stack_name(self) -> str:
        return self.stack_id.split("/")[1] if "/" in self.stack_id else self.stack_id

    @property
    def tags(self) -> dict[str, str]:
        return {STACK: self.stack_id, LOGICAL_ID: self.logical_id}

    def owns(self, tags: Tags) -> bool:
        return Owner.of(tags) == self

    def has_lost_a_marker(self, tags: Tags) -> bool:
        """Whether the markers that remain agree with this owner. With none left, it may have been released."""
        agrees = all(tags.get(key, value) == value for key, value in self.tags.items())
        return agrees and any(key in tags for key in MARKER_KEYS) and not self.owns(tags)

    @property
    def name_prefix(self) -> str:
        # Short, since Batch builds the name of an ECS cluster from it.
        return re.sub(r"[^A-Za-z0-9-]", "", f"{self.stack_name[:28]}-{self.logical_id[:36]}-").lower()

    def generated_name(self, request_id: str) -> str:
        """New for each request, and the same on every run of one request."""
        return self.name_prefix + short_hash(self.stack_id, self.logical_id, request_id, length=10)

    def __str__(self) -> str:
        return f"{self.logical_id} in stack {self.stack_name}"
