"""The tags that say whose a resource is. Deployed resources carry them, so they are frozen."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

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


def is_adopted(tags: Tags) -> bool:
    return tags.get(REQUEST, "").startswith(ADOPTED)


def short_hash(*parts: str, length: int) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:length]
