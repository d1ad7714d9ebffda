"""The results that one step of a request can have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class PollAgain:
    """A result that asks for the resource to be polled again. The delay is a suggestion, and may be changed."""

    why: str
    seconds: int | None = None
    """The delay, or None for the resource type's usual polling interval."""


@dataclass(frozen=True)
class PollAfterMinimumDelay:
    """Poll again after at least this delay. An earlier poll could miss a write, or be throttled again."""

    why: str
    seconds: int
    is_resource_state_unknown: bool = False
    """Whether the step failed to observe the resource, in which case a timeout reports the last observed state."""


@dataclass(frozen=True)
class RequestSucceeded:
    physical_id: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    note: str = "done"
    """A description of the result for the function's log."""
    notice: str = ""
    """A message for the user, which goes into the stack's events."""


@dataclass(frozen=True)
class RequestFailed:
    reason: str


RequestPending = PollAgain | PollAfterMinimumDelay
RequestOutcome = RequestPending | RequestSucceeded | RequestFailed
