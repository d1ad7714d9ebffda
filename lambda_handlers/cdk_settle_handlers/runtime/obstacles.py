"""The base class for what can block a delete, such as running work or termination protection."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic

from ..model.losses import DestructiveEffect
from .decision import WriteTrigger
from .live import LiveResource
from .outcomes import RequestPending
from .run import M, RequestContext


@dataclass(frozen=True)
class DeleteSideEffect:
    """Something that a delete would do besides deleting the resource."""

    what: str
    affected_count_or_names: int | str | None = field(default=None, compare=False)
    """The number or the names of the affected items."""

    def __str__(self) -> str:
        return self.what if self.affected_count_or_names is None else f"{self.what} ({self.affected_count_or_names})"


class DeleteBlocker(ABC, Generic[M]):
    """Something that blocks a delete. An instance lasts for one step, and its constructor makes no AWS call."""

    needs_force: ClassVar[bool] = False
    """Whether `cdk-settle delete` needs --force to remove this blocker."""
    fields_set_by_force_flag: ClassVar[tuple[str, ...]] = ()
    """The boolean fields that `cdk-settle delete --force` sets to True to get past this blocker."""

    def __init__(self, run: RequestContext[M], live: LiveResource) -> None:
        self.run, self.live = run, live

    @abstractmethod
    def destructive_effects(self, situation: WriteTrigger) -> Iterable[DestructiveEffect]:
        """List what removing the blocker, or deleting the resource despite it, would destroy now. Write nothing."""

    @abstractmethod
    def clear(self) -> RequestPending | None:
        """Take the next step in removing what blocks the delete. Return None once the blocker is gone."""

    def stop_accepting_work(self) -> None:
        """Stop the resource from accepting new work while the delete waits. Running work must go on."""

    def effects(self) -> Iterator[DeleteSideEffect]:
        """List what removing the blocker would do now, for `cdk-settle delete` to show."""
        yield from ()

    def values_that_invalidate_plan(self) -> Mapping[str, object]:
        """Return the live values, other than settings, that must be unchanged for a saved plan to stay valid."""
        return {}
