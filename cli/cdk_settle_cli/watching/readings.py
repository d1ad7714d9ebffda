"""The resources' own side: state, capacity, running work and diagnosis, as ECS, Batch and EMR tell them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cdk_settle_handlers.cloudformation.stack_reader import DELETED
from cdk_settle_handlers.deployed import values
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.resource import METADATA_KEY, ResourceModel
from cdk_settle_handlers.runtime.activity import Activity
from cdk_settle_handlers.runtime.capabilities import ReportsActivity
from cdk_settle_handlers.runtime.live import Live, Phase
from cdk_settle_handlers.runtime.manager import AnyManager
from cdk_settle_handlers.runtime.ownership import Owner
from cdk_settle_handlers.runtime.redaction import redact
from cdk_settle_handlers.runtime.sync import diagnose

from .lacks import noting
from .ledger import Entry
from .snapshot import Failure, Lack

ABSENT = "ABSENT"
"""The state of a resource that its service does not know."""
_RESTING_SECONDS = 120
"""Between looks at a resource that the deploy is not working on."""
_GIVING_WAY_SECONDS = 30


class RateLimitReached(Exception):
    """Other callers have used up a rate limit that the deploy needs too."""


@dataclass(frozen=True)
class Subject:
    entry: Entry
    id: str
    is_at_work: bool

    @property
    def type(self) -> str:
        return self.entry.held.type


@dataclass
class Reading:
    subject: Subject
    time: float
    state: str | None = None
    reason: str | None = None
    activity: Activity = field(default_factory=Activity)
    failure: Failure | None = None
    advice: str = ""
    """The part of that failure which a stack event would quote word for word."""
    lacks: list[Lack] = field(default_factory=list)


class Readings:
    """The latest reading of each resource. Each is found by its id, so others in the Region cost nothing."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._latest: dict[Owner, Reading] = {}
        self._crowded_until: defaultdict[str, float] = defaultdict(float)
        """By type. Until then, the calls are left to the requests that are at work."""
        self._declarations: dict[Entry, ResourceModel | None] = {}

    def of(self, subject: Subject) -> Reading | None:
        """None if there is none that still holds: the end of a request outdates what was seen during it."""
        reading = self._latest.get(subject.entry.owner)
        if reading and (reading.subject == subject or (subject.is_at_work and reading.subject.id == subject.id)):
            return reading
        return None

    def refresh(self, subjects: Sequence[Subject], seconds: float) -> None:
        """Read those that are due, the stalest first. Each queue gets these seconds, so that none starves another."""
        queues = defaultdict(list)
        for subject in sorted(subjects, key=lambda one: (not one.is_at_work, self._due_at(one))):
            if self._due_at(subject) <= self._account.clock():
                queues[subject.type, subject.is_at_work].append(subject)
        for (type_name, is_at_work), queue in queues.items():
            if not is_at_work or self._account.clock() >= self._crowded_until[type_name]:
                self._read_until(self._account.clock() + seconds, queue)

    def _read_until(self, deadline: float, queue: Sequence[Subject]) -> None:
        for subject in queue:
            try:
                self._latest[subject.entry.owner] = self._read(subject)
            except RateLimitReached:
                self._crowded_until[subject.type] = self._account.clock() + _GIVING_WAY_SECONDS
                return
            if self._account.clock() >= deadline:
                return

    def _due_at(self, subject: Subject) -> float:
        if not (reading := self.of(subject)):
            return 0
        return reading.time + (KINDS[subject.type].manager.poll_seconds if subject.is_at_work else _RESTING_SECONDS)

    def _read(self, subject: Subject) -> Reading:
        reading, address = Reading(subject, self._account.clock()), subject.entry.address
        manager, live = self._account.manager(subject.type, subject.entry.owner), None
        with noting(reading.lacks, "the state", address):
            live = _observe(manager, subject)
            reading.state = live.state if live else ABSENT
        if live and live.exists and isinstance(manager, ReportsActivity):
            with noting(reading.lacks, "the capacity and running work", address):
                reading.activity = manager.activity(live)
        # What a request meets with is in its checkpoint, and then in its answer.
        if live and not subject.is_at_work:
            with noting(reading.lacks, "the diagnosis", address):
                self._diagnose(reading, manager, live)
        return reading

    def _diagnose(self, reading: Reading, manager: AnyManager, live: Live) -> None:
        entry, diagnosis = reading.subject.entry, diagnose(manager, live)
        # AWS's words can quote a secret, and only the declaration tells what to mask.
        if not (diagnosis or live.reason) or not (declared := self._declaration(entry)):
            return
        reading.reason = redact(live.reason, [declared]) or None
        if diagnosis:
            reading.advice = redact(diagnosis.text, [declared])
            is_of_its_work = live.phase is Phase.STEADY and diagnosis.what
            reason = reading.advice if is_of_its_work else f"{redact(str(live), [declared])}. {reading.advice}"
            reading.failure = Failure(entry.address, entry.held.type, reason, time=diagnosis.when, log=diagnosis.log)

    def _declaration(self, entry: Entry) -> ResourceModel | None:
        if entry not in self._declarations:
            wire = self._account.stacks.metadata(entry.owner).get(METADATA_KEY)
            model = KINDS[entry.held.type].model
            self._declarations[entry] = values.read(model, values.stringified(wire)) if wire else None
        return self._declarations[entry]


def _observe(manager: AnyManager, subject: Subject) -> Live | None:
    live = manager.observe(subject.id)
    # A name is free again once its resource is deleted, and with it an ECS or Batch ARN.
    is_namesake = (
        live and subject.entry.held.status == DELETED and Owner.of(live.tags) not in (None, subject.entry.owner)
    )
    return None if is_namesake else live
