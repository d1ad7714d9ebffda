"""What a kind of resource supplies to the engine: short calls that never wait."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, ClassVar

from .changes import Change
from .markers import Tags
from .outcomes import Wait
from .run import Run
from .schema import Values
from .spec import Spec


class Phase(Enum):
    SETTLING = auto()
    STEADY = auto()
    FAILED = auto()
    """Beyond repair, though it still exists."""
    GOING = auto()
    GONE = auto()
    """A tombstone: deleted, but AWS still describes it."""


@dataclass(frozen=True)
class Live:
    """A resource as AWS described it."""

    id: str
    arn: str
    name: str
    state: str
    phase: Phase
    tags: Tags
    described: Mapping[str, Any] = field(repr=False)
    reason: str = ""

    @property
    def exists(self) -> bool:
        return self.phase is not Phase.GONE

    @property
    def is_leaving(self) -> bool:
        return self.phase in (Phase.GOING, Phase.GONE)

    def knowing(self, **details: Any) -> Live:
        return replace(self, described={**self.described, **details})

    def __str__(self) -> str:
        named = self.name if self.id == self.arn else f"{self.name} ({self.id})"
        return f"{named} is {self.state}" + (f" ({self.reason})" if self.reason else "")


@dataclass(frozen=True)
class Passing:
    """A refusal by AWS that goes away by itself."""

    pattern: str
    patience: int | None = None
    """Seconds after which it counts as lasting. None waits until the deadline."""
    advice: str = ""


class Kind(ABC):
    """One is made for each step, so it may cache what it reads."""

    spec: ClassVar[Spec]
    poll_seconds: ClassVar[int]
    read_lag: ClassVar[int]
    """Seconds that a write may take to show in describe and list calls."""
    passing: ClassVar[tuple[Passing, ...]] = ()

    def __init__(self, run: Run) -> None:
        self.run = run
        self.request = run.request
        self.desired = run.request.values
        self.previous = run.request.previous
        self.last_state: str | None = None
        """What AWS last said of the resource in this step, for the log."""

    @classmethod
    def recognises(cls, physical_id: str) -> bool:
        return cls.spec.is_id(physical_id)

    @property
    def fixed_name(self) -> str | None:
        name: str | None = self.desired[self.spec.name_prop]
        return name

    def was_redeclared(self, prop: str) -> bool:
        """For settings that AWS does not read back, or moves itself: the declaration is all there is to go by."""
        return self.previous is not None and self.previous[prop] != self.desired[prop]

    def removable_tags(self, prop: str, live: Tags) -> Collection[str]:
        """The keys that go unless they are declared: those that we declared before, or with prune_tags all."""
        return live if self.desired["prune_tags"] else self.previous[prop] if self.previous else ()

    # Observe. None of these writes.

    def observe(self, physical_id: str) -> Live | None:
        """The resource, its tombstone, or None. A name is reusable at once, so a tombstone can have a live namesake."""
        live = max(self.describe([physical_id]), key=lambda found: found.exists, default=None)
        self.last_state = live.state if live else "absent"
        return live

    @abstractmethod
    def describe(self, physical_ids: Sequence[str]) -> Iterable[Live]:
        """Those that AWS knows, tombstones too, in as few calls as it allows."""

    @abstractmethod
    def search(self) -> Iterable[Live]:
        """The resources in the Region, without tombstones."""

    def owned(self, likely: Callable[[str], bool] = lambda _: True) -> list[Live]:
        """Those that carry this request's address. A kind that needs a call for each skips unlikely names."""
        return [live for live in self.search() if self.request.owner.owns(live.tags)]

    def remains_of(self, physical_id: str) -> Live:
        """What the id alone tells of a resource that AWS no longer describes."""
        return Live(physical_id, physical_id, physical_id.rpartition("/")[2], "DELETED", Phase.GONE, {}, {})

    def prefetch(self, resources: Sequence[Live]) -> list[Live]:
        """The same resources, with whatever `diff` would read for each fetched in bulk."""
        return list(resources)

    def named(self, name: str, since: float | None = None) -> list[Live]:
        """The resources of this name. With `since`, a shared name need only find ours from then on, ended ones too."""
        live = self.observe(name)
        return [live] if live and live.exists else []

    @abstractmethod
    def created_with(self, live: Live) -> Values:
        """The create-only properties as AWS reads them back, for a resource that has no fingerprint."""

    @abstractmethod
    def diff(self, live: Live) -> Iterable[Change]:
        """What differs among the settings that change in place. The engine adds the tags."""

    @abstractmethod
    def attributes(self, live: Live) -> Mapping[str, str]: ...

    def ran_its_course(self, live: Live | None) -> Live | None:
        """The remains of a resource that was meant to end by itself, and did."""
        return None

    def replacement_obstacle(self, live: Live) -> str | None:
        return None

    def is_worth_remaking(self, live: Live) -> bool:
        """Whether a resource that was just made is broken in a way that making it again may cure."""
        return False

    def catching_up(self, live: Live) -> Wait | None:
        """With nothing left to send: what is still on its way to the declared state."""
        return None

    # Ensure, sync and delete.

    def new_name(self) -> str:
        return self.fixed_name or self.request.owner.generated_name(self.request.id)

    @abstractmethod
    def create(self, name: str, tags: Tags) -> str:
        """Send the create call, with the tags in it, and return the physical id."""

    @abstractmethod
    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        """Send what can be sent now, yielding after each call the changes that it covered."""

    @abstractmethod
    def tag(self, live: Live, tags: Tags) -> None: ...

    @abstractmethod
    def untag(self, live: Live, keys: Sequence[str]) -> None: ...

    @abstractmethod
    def delete(self, live: Live) -> Wait:
        """Take the next step towards deleting a resource that is ours and not yet going."""

    def tidy(self) -> Wait | None:
        """Clear up after a resource that is gone."""
        return None

    def abandon_delete(self) -> None:  # noqa: B027  (most kinds set nothing up)
        """Remove what `delete` set up, when the request fails."""
