"""What a request remembers between steps.

A step may die before its memo is saved, so nothing here may be needed to find a resource again: markers do that.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

MEMO_VERSION = 1


@dataclass
class Memo:
    started: float
    deadline: float
    not_before: float = 0
    """When the last wait ends. The clocks of two Lambda hosts may disagree, but time never runs backwards for us."""
    last_seen: str = "nothing was observed yet"

    surveyed: bool = False
    rolling_back: bool = False
    to_stop: list[str] = field(default_factory=list)
    """Waiters that this request has overtaken."""
    abandoned: list[str] = field(default_factory=list)
    """Requests that CloudFormation gave up on. What they made is removed."""

    action: str | None = None
    """The verdict: decided once, so that a request does not change its mind halfway."""
    target: str | None = None
    remakes: int = 0
    remaking: bool = False
    applied: dict[str, float] = field(default_factory=dict)
    """When each change was sent."""

    times: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    checked: list[str] = field(default_factory=list)
    not_ours: list[str] = field(default_factory=list)
    """Progress through two scans that can be too long for one step: for users of something, and for our resources."""

    unsure: bool = False
    """A step died or a reply was lost, so a write may have happened that is not recorded here."""
    crashes: int = 0
    failure: str | None = None
    """Set while what the request made is being undone."""

    def to_json(self) -> dict[str, Any]:
        return {"version": MEMO_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Memo:
        # A deploy can swap the handler's code under a running waiter, in either direction.
        return cls(**{one.name: saved[one.name] for one in fields(cls) if one.name in saved})
