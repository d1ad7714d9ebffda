"""The tags that say whose a resource is, and the names given to resources that have none."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

STACK = "settle:stack"
LOGICAL_ID = "settle:logical-id"
REQUEST = "settle:request"
FINGERPRINT = "settle:fingerprint"
MARKER_KEYS = (STACK, LOGICAL_ID, REQUEST, FINGERPRINT)

# The request marker holds a bare request id only on a resource which that request made, and so may remove again.
ADOPTED = "adopted:"
"""Prefix while `adopt` is set. A Delete only releases such a resource."""
OWNED = "owned:"
"""Prefix once `adopt` has been removed."""

Tags = Mapping[str, str]


def short_hash(*parts: str, length: int) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:length]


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

    @property
    def name_prefix(self) -> str:
        # Short, since Batch builds the name of an ECS cluster from it.
        return re.sub(r"[^A-Za-z0-9-]", "", f"{self.stack_name[:28]}-{self.logical_id[:36]}-").lower()

    def generated_name(self, request_id: str) -> str:
        """New for each request, and the same on every run of one request."""
        return self.name_prefix + short_hash(self.stack_id, self.logical_id, request_id, length=10)

    def __str__(self) -> str:
        return f"{self.logical_id} in stack {self.stack_name}"


def is_on_loan(tags: Tags) -> bool:
    return tags.get(REQUEST, "").startswith(ADOPTED)
