"""The properties that every kind has."""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum

from .markers import MARKER_KEYS
from .schema import Flag, MapOf, Text, Values, Whole, one_of, set_of
from .spec import Prop, rule

MAX_TAGS = 50 - len(MARKER_KEYS)
MAX_SERVICE_TIMEOUT = 3600
ANSWER_MARGIN = 300
"""Seconds between our deadline and CloudFormation's: enough to start an undo, lose a Lambda run and still answer."""


class Switch(StrEnum):
    """What a StrictProfile can forbid."""

    ADOPTION = "adoption"
    REPLACEMENT = "replacement"
    DRAINING = "draining"
    LIFTING_PROTECTION = "lifting-protection"
    RESTORING_ROLES = "restoring-roles"


_TAG_CHARACTERS = r"[\w .:/=+@-]"
TAGS = MapOf(
    Text(
        rf"(?!(?i:aws|settle):){_TAG_CHARACTERS}{{1,128}}",
        "1 to 128 letters, digits, spaces or _.:/=+@-, without the reserved prefixes aws: and settle:",
    ),
    Text(rf"{_TAG_CHARACTERS}{{0,256}}", "text of up to 256 letters, digits, spaces or _.:/=+@-"),
)

COMMON_PROPS = (
    Prop("tags", TAGS, {}),
    Prop("prune_tags", Flag(), False, steers=True),
    Prop("timeout", Whole(1, MAX_SERVICE_TIMEOUT, "seconds"), MAX_SERVICE_TIMEOUT - ANSWER_MARGIN, steers=True),
    Prop("adopt", Text(r".{1,512}", "the name, id or ARN of an existing resource"), steers=True),
    Prop("forbidden", set_of(one_of(*Switch)), [], argument="", steers=True),
)


@rule
def tags_leave_room_for_markers(tags: Values) -> Iterator[str]:
    if len(tags) > MAX_TAGS:
        yield (
            f"tags has {len(tags)} entries, with those from Tags.of() and the stack, but must have at most "
            f"{MAX_TAGS}: AWS allows 50, and {len(MARKER_KEYS)} mark the resource as this stack's"
        )


COMMON_RULES = (tags_leave_room_for_markers,)


def service_timeout(timeout: int) -> int:
    """How long CloudFormation waits for an answer."""
    return min(timeout + ANSWER_MARGIN, MAX_SERVICE_TIMEOUT)


def working_time(timeout: int) -> int:
    """How long a request may take before it fails of its own accord."""
    return service_timeout(timeout) - ANSWER_MARGIN
