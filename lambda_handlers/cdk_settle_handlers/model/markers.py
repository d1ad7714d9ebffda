"""The tags that say whose a resource is. Deployed resources carry them, so they are frozen."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime

STACK = "settle:stack"
LOGICAL_ID = "settle:logical-id"
REQUEST = "settle:request"
FINGERPRINT = "settle:fingerprint"
MARKER_KEYS = (STACK, LOGICAL_ID, REQUEST, FINGERPRINT)
CLOUDFORMATION_STACK_TAG = "aws:cloudformation:stack-id"
"""By which CloudFormation marks the resources of its own types."""

# The request marker holds a bare request id only on a resource which that request made, and so may remove again.
ADOPTED_PREFIX = "adopted:"
"""Prefix while `adopt` is set. A Delete only releases such a resource."""
OWNED_PREFIX = "owned:"
"""Prefix once `adopt` has been removed."""
RETIRING_PREFIX = "retiring:"
"""With a time: the resource has been replaced, and is deleted once its work has ended."""

INHERITED_SETTINGS_SUFFIX = "+heir"
"""Suffix of the fingerprint of a resource that replaced one which came by adoption, and took over its settings."""

Tags = Mapping[str, str]


def is_adopted(tags: Tags) -> bool:
    return tags.get(REQUEST, "").startswith(ADOPTED_PREFIX)


def retiring_marker(now: float) -> str:
    return f"{RETIRING_PREFIX}{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}"


def retiring_since(tags: Tags) -> datetime | None:
    prefix, _, time = tags.get(REQUEST, "").partition(":")
    try:
        return datetime.fromisoformat(time).astimezone(UTC) if f"{prefix}:" == RETIRING_PREFIX else None
    except ValueError:
        return None


def without_markers(tags: Tags) -> Tags:
    """The tags that a stack could declare."""
    return {key: value for key, value in tags.items() if not key.lower().startswith(("settle:", "aws:"))}


def may_have_undeclared_settings(tags: Tags) -> bool:
    """Whether it may have settings that no stack ever declared."""
    return tags.get(REQUEST, "").startswith((ADOPTED_PREFIX, OWNED_PREFIX)) or tags.get(FINGERPRINT, "").endswith(
        INHERITED_SETTINGS_SUFFIX
    )


def short_hash(*parts: str, length: int) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:length]
