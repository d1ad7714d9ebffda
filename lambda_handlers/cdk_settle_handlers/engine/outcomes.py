"""How a step ends."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Wait:
    """Look again later."""

    why: str
    seconds: int | None = None
    """None for the kind's own polling schedule."""
    blind: bool = False
    """The step learnt nothing about the resource, so a timeout names what was seen before."""


@dataclass(frozen=True)
class Done:
    physical_id: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    note: str = "done"


@dataclass(frozen=True)
class Failed:
    reason: str


Outcome = Wait | Done | Failed


class Refused(Exception):
    """The request cannot succeed, however long it waits. The message says why, then what to do."""


class TryLater(Exception):
    """A `Wait`, for code that is too deep to return one."""
