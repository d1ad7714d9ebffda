"""One run of one step: the request, its memo and the time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from .common import Switch
from .markers import REQUEST, Owner, Tags
from .memo import Memo
from .schema import Values

if TYPE_CHECKING:
    from .aws import Aws

BULK_SECONDS = 25
"""How long a step goes on with a long list of calls, well inside the Lambda function's timeout."""


@dataclass(frozen=True)
class Request:
    id: str
    owner: Owner
    values: Values
    physical_id: str | None = None
    previous: Values | None = None
    """What was declared before. It tells which tags and groups were ours, and never decides a replacement."""

    @property
    def declarations(self) -> list[Values]:
        return [values for values in (self.values, self.previous) if values]

    def made(self, tags: Tags) -> bool:
        """Whether this very request made the resource with these tags."""
        return self.owner.owns(tags) and tags.get(REQUEST) == self.id


class Stacks(Protocol):
    """What the engine needs to know about the stacks that hold resources."""

    def holder(self, physical_ids: tuple[str, ...], tags: Tags) -> Owner | None:
        """The live stack resource that holds a resource with these ids and tags, if any."""

    def still_wants(self, request: Request, *, rolling_back: bool) -> bool:
        """Whether the deploy, or the rollback, that sent the request is still under way."""


@dataclass
class Run:
    request: Request
    memo: Memo
    aws: Aws
    stacks: Stacks
    clock: Callable[[], float]
    discarding: bool = False
    """True while removing something that a failed or abandoned request made."""
    _began: float = field(init=False)

    def __post_init__(self) -> None:
        self._began = self.clock()

    @property
    def now(self) -> float:
        return max(self._began, self.memo.not_before) + self.clock() - self._began

    @property
    def has_time(self) -> bool:
        return self.clock() - self._began < BULK_SECONDS

    def forbids(self, switch: Switch) -> bool:
        return switch in self.request.values["forbidden"]

    def record(self, event: str) -> None:
        self.memo.times[event] = self.now
        self.memo.counts[event] = self.count(event) + 1

    def count(self, event: str) -> int:
        return self.memo.counts.get(event, 0)

    def forget(self, *events: str) -> None:
        for event in events:
            self.memo.times.pop(event, None)
            self.memo.counts.pop(event, None)

    def recently(self, event: str, seconds: float) -> bool:
        return event in self.memo.times and self.now - self.memo.times[event] < seconds

    def patient_with(self, obstacle: str, seconds: float) -> bool:
        """True until `seconds` have passed since this request first met the obstacle."""
        return self.now - self.memo.times.setdefault(obstacle, self.now) < seconds
