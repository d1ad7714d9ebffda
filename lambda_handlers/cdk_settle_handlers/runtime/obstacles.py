"""What stands in the way of a delete. The handler clears it, and the command words it, by the same rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple

from ..model.resource import Switch
from .live import Live
from .run import M, Run


@dataclass(frozen=True)
class Effect:
    """Something that a delete would do besides deleting the resource."""

    what: str
    extent: int | str | None = field(default=None, compare=False)
    """How many, or which."""

    def __str__(self) -> str:
        return self.what if self.extent is None else f"{self.what} ({self.extent})"


class Forecast(NamedTuple):
    """What a later delete will do about an obstacle."""

    text: str
    stays: bool = False
    """The delete is sure to fail, and to leave the resource running."""


class Obstacle(ABC, Generic[M]):
    """Clearing one destroys or changes something. Making one makes no call."""

    needs_force: ClassVar[bool] = False
    """Whether `cdk-settle delete` clears it only with --force."""

    def __init__(self, run: Run[M], live: Live) -> None:
        self.run, self.live = run, live

    @abstractmethod
    def effects(self) -> Iterator[Effect]:
        """What clearing it would do now, whether or not that is allowed. This may call AWS, but only reads."""

    def forecast(self) -> Forecast | None:
        """For a plan. The deploy may yet remove or add what is in the way."""
        return None

    def facts(self) -> Mapping[str, object]:
        """What the forecast rests on, beyond the resource's settings. A saved plan is stale once these change."""
        return {}


class Guarded(Obstacle[M]):
    """An obstacle that it takes permission to clear."""

    option: ClassVar[str]
    """The field that gives the permission."""
    switch: ClassVar[Switch]
    """What a StrictProfile withdraws it with."""
    clearing: ClassVar[str]
    """Completes "the StrictProfile forbids ..."."""
    needs_force = True

    @classmethod
    def forbidden_in(cls, run: Run[M]) -> str | None:
        """Why this request may not clear such an obstacle, or None if it may."""
        if run.forbids(cls.switch):
            return f"the StrictProfile forbids {cls.clearing}"
        return None if run.request.desired[cls.option] else f"{cls.option} is False"

    @property
    def forbidden_by(self) -> str | None:
        return self.forbidden_in(self.run)
