"""Puts a snapshot together from CloudFormation, the provider's waiters and the resources themselves."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from cdk_settle_handlers.cloudformation.stack_reader import StackDescription
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import NESTED_STACK, is_under_way
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.runtime.ownership import Owner

from . import failures, waiters
from .lacks import merged, noting
from .ledger import Entry, Ledger, is_served_by_provider
from .readings import Readings, Subject
from .snapshot import Lack, ResourceStatus, RetiringResource, Snapshot
from .waiters import Progress


class Observer:
    """Of one stack. It remembers what it has read, so that looking again is cheap."""

    def __init__(self, account: Account, stack_id: str) -> None:
        self._account = account
        self.ledger = Ledger(account, stack_id)
        self._readings = Readings(account)
        self._at_work: dict[Owner, tuple[Entry, Progress]] = {}
        self._retiring: dict[Owner, list[RetiringResource]] = {}
        self._idle_providers: set[str] = set()
        """The stacks that had no running waiter at the last look."""

    def look(self, stack: StackDescription, seconds: float = math.inf) -> Snapshot:
        """Resources for which these seconds do not suffice keep their last reading, and come first next time."""
        self.ledger.refresh()
        ledgers = list(self.ledger.family())
        lacks = [lack for ledger in ledgers for lack in ledger.lacks]
        self._retiring = {}
        self._at_work = {entry.owner: (entry, work) for one in ledgers for entry, work in self._work_in(one, lacks)}
        entries = [entry for ledger in ledgers for entry in ledger.entries()]
        subjects = [subject for entry in entries if (subject := self._subject(entry))]
        self._readings.refresh(subjects, seconds)
        readings = [reading for subject in subjects if (reading := self._readings.of(subject))]

        status, beginning, own = stack["StackStatus"], self.ledger.beginning, self.ledger.own_events
        return Snapshot(
            stack=stack["StackName"],
            stack_id=stack["StackId"],
            stack_status=status,
            stack_reason=stack.get("StackStatusReason", "").strip() or None,
            operation=beginning.status.partition("_")[0].lower() if beginning else None,
            began=self.ledger.began,
            ended=own[-1].time if beginning and not is_under_way(status) else None,
            resources=[self._status_of(entry) for entry in entries],
            others_in_progress=[
                address for one in ledgers if is_under_way(status) for address in _natives_at_work(one)
            ],
            failures=failures.find(self.ledger, readings),
            lacks=merged([*lacks, *(lack for reading in readings for lack in reading.lacks)]),
        )

    def as_last(self, snapshot: Snapshot) -> Snapshot:
        """With a note of the resources that no later look will read."""
        subjects = (self._subject(entry) for ledger in self.ledger.family() for entry in ledger.entries())
        unread: defaultdict[str, list[str]] = defaultdict(list)
        for subject in (one for one in subjects if one and not self._readings.of(one)):
            unread[KINDS[subject.type].service_name].append(subject.entry.address)
        notes = (
            Lack("the last state", addresses, f"{service}'s rate limits left no time for it. Run `cdk-settle status`.")
            for service, addresses in unread.items()
        )
        return replace(snapshot, lacks=[*snapshot.lacks, *notes])

    def _work_in(self, ledger: Ledger, lacks: list[Lack]) -> Iterator[tuple[Entry, Progress]]:
        """A waiter can outlast its resource's status, as it does past the hour."""
        running = waiters.RunningWaiters({}, {})
        has_requests = any(
            is_served_by_provider(event) and is_under_way(event.status) for event in ledger.latest.values()
        )
        if has_requests or ledger.stack_id not in self._idle_providers:
            self._idle_providers.discard(ledger.stack_id)
            with noting(lacks, "what is awaited", ledger.name):
                if not any(running := waiters.running(self._account, ledger)):
                    self._idle_providers.add(ledger.stack_id)
        for entry in ledger.entries():
            self._retiring[entry.owner] = running.retirements.get(entry.owner.logical_id, [])
            if progress := running.requests.get(entry.owner.logical_id) or self._without_a_waiter(entry):
                yield entry, progress

    def _without_a_waiter(self, entry: Entry) -> Progress | None:
        """Before a request's waiter is listed, and between its answer and the stack's event."""
        told = waiters.as_the_stack_tells(entry)
        earlier, progress = self._at_work.get(entry.owner, (None, None))
        is_same_request = earlier and (earlier.began, earlier.latest.status) == (entry.began, entry.latest.status)
        return progress if told and is_same_request else told

    def _subject(self, entry: Entry) -> Subject | None:
        at_work = self._at_work.get(entry.owner)
        physical_id = at_work[1].subject if at_work else entry.held.physical_id
        # A create that failed or was cancelled can leave an id that names nothing.
        if physical_id and KINDS[entry.held.type].model.is_id(physical_id):
            return Subject(entry, physical_id, is_at_work=at_work is not None)
        return None

    def _status_of(self, entry: Entry) -> ResourceStatus:
        subject = self._subject(entry)
        id, retiring = subject.id if subject else None, self._retiring.get(entry.owner, ())
        status = ResourceStatus(entry.address, entry.held.type, entry.held.status, id, retiring=retiring)
        if reading := subject and self._readings.of(subject):
            capacity, work = reading.activity.capacity, reading.activity.work
            status = replace(status, state=reading.state, reason=reading.reason, capacity=capacity, work=work)
        if at_work := self._at_work.get(entry.owner):
            status = replace(
                status, phase=at_work[1].phase, awaiting=at_work[1].awaiting, since=entry.began, reason=None
            )
        return status


def _natives_at_work(ledger: Ledger) -> Iterator[str]:
    for logical_id, event in ledger.latest.items():
        if is_under_way(event.status) and not is_served_by_provider(event) and event.type != NESTED_STACK:
            yield ledger.prefix + logical_id
