"""How a step ends."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Wait:
    """Look again. Looking sooner or later than asked would only cost calls or time."""

    why: str
    seconds: int | None = None
    """None for the kind's own polling schedule."""


@dataclass(frozen=True)
class NotBefore:
    """Do not look for this long. A look before then could miss a write, or be throttled again."""

    why: str
    seconds: int
    blind: bool = False
    """The step learnt nothing about the resource, so a timeout names what was seen before."""


@dataclass(frozen=True)
class Done:
    physical_id: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    note: str = "done"
    """For the log."""
    notice: str = ""
    """For the stack's events too."""


@dataclass(frozen=True)
class Failed:
    reason: str


Pending = Wait | NotBefore
Outcome = Pending | Done | Failed
