"""The state that the emulated services share: resource records, scheduled state transitions and pending faults."""

import heapq
import itertools
import random
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from cdk_settle_testing.core.assumptions import CommonAssumptions
from cdk_settle_testing.core.clock import Clock
from cdk_settle_testing.core.losses import Loss, LossKind
from cdk_settle_testing.core.neighbours import Neighbours
from cdk_settle_testing.core.pending_faults import PendingFaults
from cdk_settle_testing.core.records import Doc, Record, clone
from cdk_settle_testing.core.timings import CommonTimings, Span
from cdk_settle_testing.iam.policy import Need

Operation = Callable[["Account", Doc], Doc]
ServiceTimings = TypeVar("ServiceTimings", bound=CommonTimings)
ServiceAssumptions = TypeVar("ServiceAssumptions", bound=CommonAssumptions)


def partition_of(region: str) -> str:
    if region.startswith("cn-"):
        return "aws-cn"
    return "aws-us-gov" if region.startswith("us-gov-") else "aws"


class Account:
    """One account in one Region. Nothing runs in the background: `locked` first runs the transitions that are due."""

    def __init__(
        self,
        *,
        seed: int,
        region: str,
        account_id: str,
        timings: CommonTimings,
        assumptions: CommonAssumptions,
        clock: Clock,
        neighbours: Neighbours,
        faults: PendingFaults,
    ) -> None:
        self.region = region
        self.id = account_id
        self.partition = partition_of(region)
        self.timings = timings
        self.assumptions = assumptions
        self.clock = clock
        self.neighbours = neighbours
        self.first_denied: Callable[[str, Iterable[Need]], Need | None] = lambda _role, _needs: None
        """This function returns the first of some permissions that a service role lacks. A `World` sets it."""
        self.lock = threading.Lock()
        self.now = clock.now()
        self.privileged = True
        self.caller: str | None = None
        """This principal made the current call, or the call that scheduled the current transition.

        It is None for the test.
        """
        self.losses: list[Loss] = []
        self.deploy_number = 0
        """This number counts stack operations, so that a service can tell whether two events belong to the same deploy.
        """
        self._in_transition = False
        self.tables: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        self._everything: list[Record] = []
        self._faults = faults
        self._due: list[tuple[float, int, Record, Callable[[], None], str | None]] = []
        self._order = itertools.count()
        self._undo: list[Callable[[], object]] | None = None
        # Ids and durations have separate random generators, so that generating one more id changes no duration.
        self._ids = random.Random(f"ids {seed}")
        self._durations = random.Random(f"durations {seed}")

    @contextmanager
    def turn(self, *, privileged: bool = True, caller: str | None = None) -> Iterator[None]:
        """Lock the account, and run the transitions that are due.

        A privileged caller neither gets nor causes stale reads.
        """
        with self.lock:
            self.privileged, self._in_transition = True, True
            present = self.clock.now()
            while self._due and self._due[0][0] <= present:
                self.now, _, record, transition, self.caller = heapq.heappop(self._due)
                if record.frozen:
                    record.held.append(transition)
                else:
                    transition()
            self.now = present
            self.privileged, self._in_transition, self.caller = privileged, False, caller
            yield

    @contextmanager
    def without_effect(self) -> Iterator[None]:
        """Undo every write that is made inside the `with` block."""
        undo: list[Callable[[], object]] = []
        self._undo = undo
        try:
            yield
        finally:
            self._undo = None
            for step in reversed(undo):
                step()

    def add(self, kind: str, key: str, doc: Doc, *names: str, may_freeze: bool = True) -> Record:
        """Store a new resource, which replaces the record of any deleted resource with the same key."""
        table = self.tables[kind]
        previous = table.get(key)
        record = Record(kind, key, (key, *names), doc, frozen=may_freeze and bool(self.take(f"{kind} never settles")))
        if not self.privileged:
            record.stale = list(previous.stale) if previous else []
            record.stale.append((self.now + self.timings.stale_reads, previous.doc if previous else None))
        table[key] = record
        if self._undo is None:
            self._everything.append(record)
        else:
            self._undo.append(lambda: table.update({key: previous}) if previous else table.pop(key))
        return record

    def write(self, record: Record) -> Doc:
        """Return the record's data for a call to change. Stale reads keep returning the data from before the change."""
        if self._in_transition:
            return record.doc
        if self._undo is not None:
            original, record.doc, states = record.doc, clone(record.doc), list(record.history)
            self._undo.append(lambda: vars(record).update(doc=original, history=states))
        elif self.privileged:
            record.stale.clear()
        elif self.timings.stale_reads:
            record.stale.append((self.now + self.timings.stale_reads, clone(record.doc)))
        return record.doc

    def read(self, record: Record | None) -> Doc | None:
        """Return the record's data as the current caller reads it, which may be stale.

        Return None if it is not visible.
        """
        if record is None:
            return None
        return record.doc if self.privileged else record.as_read_at(self.now)

    def read_all(self, kind: str) -> list[Doc]:
        return [doc for record in self.tables[kind].values() if (doc := self.read(record)) is not None]

    def ever_made(self, kind: str) -> list[Record]:
        return [record for record in self._everything if record.kind == kind]

    def find(self, name: str, kind: str | None = None) -> Record:
        """Return the newest resource with this name, id or ARN, even if the service no longer describes it."""
        for record in reversed(self._everything):
            if name in record.names and kind in (None, record.kind):
                return record
        raise LookupError(f"the cloud has no {kind or 'resource'} called {name!r}")

    def enter(self, record: Record, status: str) -> None:
        record.doc["status"] = status
        record.history.append((self.now, status))

    def draw(self, span: Span) -> float:
        return self._durations.uniform(*span) if isinstance(span, tuple) else span

    def after(self, record: Record, span: Span, transition: Callable[[], None]) -> None:
        if self._undo is None:
            heapq.heappush(self._due, (self.now + self.draw(span), next(self._order), record, transition, self.caller))

    def lose(self, kind: LossKind, name: str, cause: str, *, is_own: bool = False) -> None:
        if self.caller and self._undo is None:
            self.losses.append(Loss(kind, name, cause, self.now, is_own))

    def forget(self, record: Record) -> None:
        table = self.tables[record.kind]
        if table.get(record.key) is record:
            del table[record.key]
            if self._undo is not None:
                self._undo.append(lambda: table.update({record.key: record}))

    def bury(self, record: Record, status: str, seconds: float) -> None:
        """Set a deleted resource's final status, and remove its record after `seconds`."""
        self.enter(record, status)
        self.after(record, seconds, lambda: self.forget(record))

    def take(self, fault: str) -> Any:
        """Remove one pending occurrence of the fault and return its value. Return None if none is pending."""
        return self._faults.take(fault)

    def timings_of(self, service: type[ServiceTimings]) -> ServiceTimings:
        """Return the cloud's timings if they include this service's fields, or else the service's defaults."""
        return self.timings if isinstance(self.timings, service) else service()

    def assumptions_of(self, service: type[ServiceAssumptions]) -> ServiceAssumptions:
        """Return the cloud's assumptions if they include this service's fields, or else the service's defaults."""
        return self.assumptions if isinstance(self.assumptions, service) else service()

    def arn(self, service: str, resource: str) -> str:
        region = "" if service == "iam" else self.region
        return f"arn:{self.partition}:{service}:{region}:{self.id}:{resource}"

    def uuid(self) -> str:
        return str(uuid.UUID(int=self._ids.getrandbits(128), version=4))

    def token(self, length: int, alphabet: str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") -> str:
        return "".join(self._ids.choices(alphabet, k=length))

    def timestamp(self) -> datetime:
        return datetime.fromtimestamp(self.now, UTC)

    def has_propagated(self, identity: Doc) -> bool:
        """Return whether other services can use this role or instance profile yet."""
        return bool(self.now >= identity.get("MadeAt", 0) + self.timings.iam_lag)


class Operations(dict[str, Operation]):
    """A table of a service's operations by boto3 method name.

    Decorate a function with the table to add the function.
    """

    def __call__(self, function: Operation) -> Operation:
        self[function.__name__] = function
        return function
