"""What stands in the way of a delete. Each obstacle says what clearing it would destroy, and the runtime decides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic

from ..model.losses import Loss
from .decision import WriteSituation
from .live import Live
from .outcomes import Pending
from .run import M, Run


@dataclass(frozen=True)
class Effect:
    """Something that a delete would do besides deleting the resource."""

    what: str
    extent: int | str | None = field(default=None, compare=False)
    """How many, or which."""

    def __str__(self) -> str:
        return self.what if self.extent is None else f"{self.what} ({self.extent})"


class Obstacle(ABC, Generic[M]):
    """Making one makes no call. It lasts for one step, and clears only what it has reported as losses."""

    needs_force: ClassVar[bool] = False
    """Whether `cdk-settle delete` clears it only with --force."""
    forced_by: ClassVar[tuple[str, ...]] = ()
    """The fields that --force sets."""

    def __init__(self, run: Run[M], live: Live) -> None:
        self.run, self.live = run, live

    @abstractmethod
    def losses(self, situation: WriteSituation) -> Iterable[Loss]:
        """What clearing it, or deleting the resource in spite of it, would destroy now. This only reads."""

    @abstractmethod
    def clear(self) -> Pending | None:
        """Take the next step, once every loss of the delete is allowed. None when it is out of the way."""

    def wind_down(self) -> None:
        """While the delete waits for work: take no new work, and end none."""

    def effects(self) -> Iterator[Effect]:
        """What clearing it would do now, in the words of `cdk-settle delete`."""
        yield from ()

    def facts(self) -> Mapping[str, object]:
        """What a plan rests on, beyond the resource's settings. A saved plan is stale once these change."""
        return {}
