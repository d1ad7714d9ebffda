"""Identifies the stack resource that owns an AWS resource, and generates names for unnamed resources."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..model.markers import LOGICAL_ID_TAG, OWNERSHIP_TAG_KEYS, STACK_ID_TAG, Tags, short_hash


@dataclass(frozen=True, order=True)
class ResourceOwner:
    """The stack id and logical id that own a resource, as its marker tags record them."""

    stack_id: str
    logical_id: str

    @classmethod
    def of(cls, tags: Tags) -> ResourceOwner | None:
        return (
            cls(tags[STACK_ID_TAG], tags[LOGICAL_ID_TAG]) if STACK_ID_TAG in tags and LOGICAL_ID_TAG in tags else None
        )

    @property
    def stack_name(self) -> str:
        return self.stack_id.split("/")[1] if "/" in self.stack_id else self.stack_id

    @property
    def tags(self) -> dict[str, str]:
        return {STACK_ID_TAG: self.stack_id, LOGICAL_ID_TAG: self.logical_id}

    def owns(self, tags: Tags) -> bool:
        return ResourceOwner.of(tags) == self

    def lacks_some_marker_tags(self, tags: Tags) -> bool:
        """Whether the resource has only some of its ownership tags, and none of them names another owner."""
        agrees = all(tags.get(key, value) == value for key, value in self.tags.items())
        return agrees and any(key in tags for key in OWNERSHIP_TAG_KEYS) and not self.owns(tags)

    @property
    def name_prefix(self) -> str:
        # The name is short, because a service may build other names from it.
        return re.sub(r"[^A-Za-z0-9-]", "", f"{self.stack_name[:28]}-{self.logical_id[:36]}-").lower()

    def generated_name(self, request_id: str) -> str:
        """A resource name that differs between requests, but is the same in every step of one request."""
        return self.name_prefix + short_hash(self.stack_id, self.logical_id, request_id, length=10)

    def __str__(self) -> str:
        return f"{self.logical_id} in stack {self.stack_name}"
