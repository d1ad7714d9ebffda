"""The `settle:*` tags that record which stack owns a resource. Deployed resources have them, so they never change."""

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
"""The tag in which CloudFormation records the stack of a native resource."""

# The settle:request tag is a plain request id only if that request created the resource, and so may delete it.
ADOPTED_PREFIX = "adopted:"
"""Starts the settle:request tag while `adopt` is set. A Delete then untags the resource and leaves it running."""
OWNED_PREFIX = "owned:"
"""Starts the settle:request tag of an adopted resource after the `adopt` prop has been removed."""
RETIRING_PREFIX = "retiring:"
"""Starts the settle:request tag of a replaced resource that is deleted once it is idle. A timestamp follows."""

INHERITED_SETTINGS_SUFFIX = "+heir"
"""Ends the fingerprint tag of a resource that replaced an adopted resource and copied its settings."""

Tags = Mapping[str, str]


def is_adopted(tags: Tags) -> bool:
    return tags.get(REQUEST, "").startswith(ADOPTED_PREFIX)


def retiring_tag_value(now: float) -> str:
    return f"{RETIRING_PREFIX}{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}"


def retiring_since(tags: Tags) -> datetime | None:
    prefix, _, time = tags.get(REQUEST, "").partition(":")
    try:
        return datetime.fromisoformat(time).astimezone(UTC) if f"{prefix}:" == RETIRING_PREFIX else None
    except ValueError:
        return None


def without_markers(tags: Tags) -> Tags:
    """Return the tags without those that have the reserved prefixes settle: and aws:."""
    return {key: value for key, value in tags.items() if not key.lower().startswith(("settle:", "aws:"))}


def may_have_undeclared_settings(tags: Tags) -> bool:
    """Whether the resource was adopted, or copied its settings from an adopted resource."""
    return tags.get(REQUEST, "").startswith((ADOPTED_PREFIX, OWNED_PREFIX)) or tags.get(FINGERPRINT, "").endswith(
        INHERITED_SETTINGS_SUFFIX
    )


def short_hash(*parts: str, length: int) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:length]
