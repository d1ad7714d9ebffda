"""What a change or a delete would destroy, as data. `runtime.decision` says whether it may."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class LossType(Enum):
    ENDS_WORK = auto()
    """It ends a step, a job, a task or a service."""
    ENDS_PROTECTED_RESOURCE = auto()
    REMOVES_SAFEGUARD = auto()
    """It takes away protection, an encryption key or core nodes."""


class PropConsent(Enum):
    """What the props say of a loss."""

    GIVEN = auto()
    """A prop asks for it, or the stack itself declares what is lost."""
    DEFAULT = auto()
    """No prop speaks of it."""
    DENIED = auto()
    """A prop or the StrictProfile forbids it."""
    REQUIRED = auto()
    """It is someone else's, so even a destroy needs a prop that asks."""


@dataclass(frozen=True)
class Loss:
    type: LossType
    what: str
    """Completes "the resource has ...", as in "the service web"."""
    remedy: str = ""
    """What to do if it is refused, as a sentence without its full stop."""
    allowed_by: str = ""
    """The prop that would ask for it, as it is written."""
    consent: PropConsent = PropConsent.DEFAULT
    ends_by_itself: bool = False
    """Whether waiting for it can avoid the loss."""
    physical_id: str | None = None
    """Of the service or queue, which a stack may hold."""
    lag: int = 0
    """For how many seconds AWS may still list it after it has gone."""
    calls: tuple[str, ...] = ()
    """The operations that end it. The client refuses them until the loss is allowed."""
    declared_part: Callable[[Any], Any] | None = None
    """Takes a declaration, and gives the part of the change's field that the loss follows from."""
