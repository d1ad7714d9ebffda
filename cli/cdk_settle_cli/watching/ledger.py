"""CloudFormation's side: a stack's resources, and the events of its latest operation. Both outlast a rollback."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, takewhile
from typing import Any, Self

from cdk_settle_handlers.aws.client import paginate
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import NESTED_STACK, is_under_way
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.runtime.ownership import Owner

from .lacks import noting
from .snapshot import DELETED, Lack

_BEGINNINGS = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "IMPORT_IN_PROGRESS", "DELETE_IN_PROGRESS")


@dataclass(frozen=True)
class Event:
    """A stack event. A line of the list of resources tells the same, as of the resource's last change."""

    id: str
    time: datetime
    logical_id: str
    physical_id: str
    type: str
    status: str
    reason: str

    @classmethod
    def of(cls, described: Mapping[str, Any]) -> Self:
        return cls(
            id=described.get("EventId", ""),
            time=described.get("Timestamp") or described["LastUpdatedTimestamp"],
            logical_id=described.get("LogicalResourceId", ""),
            physical_id=described.get("PhysicalResourceId", ""),
            type=described.get("ResourceType", ""),
            status=described.get("ResourceStatus", ""),
            reason=described.get("ResourceStatusReason", ""),
        )


@dataclass(frozen=True)
class Entry:
    """One of our resources, as CloudFormation has it."""

    owner: Owner
    address: str
    held: Event
    latest: Event
    """In a clean-up, this is about the resource that was replaced, and `held` about its successor."""
    began: datetime | None
    """When CloudFormation sent its latest request."""


class Ledger:
    """Of one stack, with those of its nested stacks. A refresh reads only what can have changed."""

    def __init__(self, account: Account, stack_id: str, prefix: str = "", since: datetime | None = None) -> None:
        self._account = account
        self.stack_id, self.prefix, self._since = stack_id, prefix, since
        self.lacks: list[Lack] = []
        self.status_before: str | None = None
        """Of the stack, before this operation."""
        self._events: list[Event] = []
        """Newest first, as CloudFormation lists them."""
        self._listed: dict[str, Event] = {}
        self._children: dict[str, Ledger] = {}
        self._is_read = False

    @property
    def name(self) -> str:
        return f"stack {self.prefix.rstrip('/') or Owner(self.stack_id, '').stack_name}"

    @property
    def own_events(self) -> list[Event]:
        """Those about the stack itself, oldest first."""
        return [event for event in reversed(self._events) if self._is_own(event)]

    @property
    def beginning(self) -> Event | None:
        return next((event for event in self.own_events if event.status in _BEGINNINGS), None)

    @property
    def began(self) -> datetime | None:
        return self.beginning.time if self.beginning else None

    @property
    def resource_events(self) -> list[Event]:
        """Oldest first. If they may not be read, the list of resources is second best."""
        events = [event for event in reversed(self._events) if not self._is_own(event)]
        return events if self._events or not self.lacks else list(self._listed.values())

    @property
    def latest(self) -> dict[str, Event]:
        """By logical id. What an update added and its rollback removed is no longer listed, but has events."""
        return self._listed | {event.logical_id: event for event in self.resource_events}

    def family(self) -> Iterator[Ledger]:
        yield self
        for child in self._children.values():
            yield from child.family()

    def arn_of(self, logical_id: str) -> str | None:
        """Of a native resource that exists."""
        event = self.latest.get(logical_id)
        return event.physical_id if event and event.physical_id.startswith("arn:") and event.status != DELETED else None

    def entries(self) -> Iterator[Entry]:
        began = self._requests_began()
        for logical_id, latest in sorted(self.latest.items()):
            if latest.type in KINDS:
                owner, held = Owner(self.stack_id, logical_id), self._listed.get(logical_id, latest)
                yield Entry(owner, self.prefix + logical_id, held, latest, began.get(logical_id))

    def refresh(self) -> None:
        was_complete, beginning = self._is_read and not self.lacks, self.beginning
        self.lacks, news = [], []
        with noting(self.lacks, "the events and past failures", self.name):
            news = self._read_events()
        if self.lacks or not was_complete or any(_may_alter_what_is_shown(event) for event in news):
            with noting(self.lacks, "the list of resources", self.name):
                self._read_resources()
        self._is_read = True
        if self.beginning != beginning and not self.prefix:
            self._children = {}
        self._refresh_children({event.logical_id for event in news})

    def _read_events(self) -> list[Event]:
        known = self._events[0].id if self._events else None
        described = paginate(self._client, "describe_stack_events", StackName=self.stack_id)
        unknown = takewhile(lambda event: event.id != known, map(Event.of, described))
        self._events = list(self._of_this_operation(chain(unknown, self._events)))
        return list(takewhile(lambda event: event.id != known, self._events))

    def _of_this_operation(self, events: Iterable[Event]) -> Iterator[Event]:
        if (since := self._since) is not None:
            yield from takewhile(lambda event: event.time >= since, events)
            return
        has_begun = False
        for event in events:
            if self._is_own(event):
                # A stack can report more than once that it is being deployed, so only its last rest is the limit.
                if has_begun and not is_under_way(event.status):
                    self.status_before = event.status
                    return
                has_begun = has_begun or event.status in _BEGINNINGS
            yield event

    def _read_resources(self) -> None:
        found = paginate(self._client, "list_stack_resources", StackName=self.stack_id)
        self._listed = {one["LogicalResourceId"]: Event.of(one) for one in found}

    def _refresh_children(self, mentioned: set[str]) -> None:
        since = self._since or self.began
        for logical_id, event in self.latest.items():
            if event.type != NESTED_STACK or not event.physical_id.startswith("arn:"):
                continue
            child = self._children.get(logical_id)
            if child is None or child.stack_id != event.physical_id:
                child = Ledger(self._account, event.physical_id, f"{self.prefix}{logical_id}/", since)
                self._children[logical_id] = child
            if logical_id in mentioned or is_under_way(event.status) or not child._is_at_rest:
                child.refresh()

    @property
    def _is_at_rest(self) -> bool:
        is_busy = any(is_under_way(event.status) for event in self.own_events[-1:])
        return self._is_read and not self.lacks and not is_busy

    def _requests_began(self) -> dict[str, datetime]:
        began: dict[str, datetime] = {}
        statuses: dict[str, str] = {}
        for event in self.resource_events:
            # CloudFormation repeats the status when it learns a physical id.
            if is_under_way(event.status) and statuses.get(event.logical_id) != event.status:
                began[event.logical_id] = event.time
            statuses[event.logical_id] = event.status
        return began

    def _is_own(self, event: Event) -> bool:
        return event.physical_id == self.stack_id and event.type == NESTED_STACK

    @property
    def _client(self) -> Any:
        return self._account.aws.client("cloudformation")


def _may_alter_what_is_shown(event: Event) -> bool:
    return event.type in KINDS or event.type == NESTED_STACK
