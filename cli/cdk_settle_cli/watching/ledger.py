"""CloudFormation's side: a stack's resources, and the events of its latest operation. Both outlast a rollback."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, takewhile

from cdk_settle_handlers.cloudformation.protocol import CONTINUATION_TYPE
from cdk_settle_handlers.cloudformation.stack_reader import DELETED, ResourceState
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import NESTED_STACK, is_under_way
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.runtime.ownership import Owner

from .lacks import noting
from .snapshot import Lack

_BEGINNINGS = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "IMPORT_IN_PROGRESS", "DELETE_IN_PROGRESS")


@dataclass(frozen=True)
class Entry:
    """One of our resources, as CloudFormation has it."""

    owner: Owner
    address: str
    held: ResourceState
    latest: ResourceState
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
        self._events: list[ResourceState] = []
        """Newest first, as CloudFormation lists them."""
        self._listed: dict[str, ResourceState] = {}
        self._children: dict[str, Ledger] = {}
        self._is_read = False

    @property
    def name(self) -> str:
        return f"stack {self.prefix.rstrip('/') or Owner(self.stack_id, '').stack_name}"

    @property
    def own_events(self) -> list[ResourceState]:
        """Those about the stack itself, oldest first."""
        return [event for event in reversed(self._events) if event.is_stack_itself]

    @property
    def beginning(self) -> ResourceState | None:
        return next((event for event in self.own_events if event.status in _BEGINNINGS), None)

    @property
    def began(self) -> datetime | None:
        return self.beginning.time if self.beginning else None

    @property
    def resource_events(self) -> list[ResourceState]:
        """Oldest first. If they may not be read, the list of resources is second best."""
        events = [event for event in reversed(self._events) if not event.is_stack_itself]
        return events if self._events or not self.lacks else list(self._listed.values())

    @property
    def latest(self) -> dict[str, ResourceState]:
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

    def _read_events(self) -> list[ResourceState]:
        newest_id = self._events[0].event_id if self._events else None
        unseen = takewhile(lambda event: event.event_id != newest_id, self._account.stacks.events(self.stack_id))
        self._events = list(self._of_this_operation(chain(unseen, self._events)))
        return list(takewhile(lambda event: event.event_id != newest_id, self._events))

    def _of_this_operation(self, events: Iterable[ResourceState]) -> Iterator[ResourceState]:
        if (since := self._since) is not None:
            yield from takewhile(lambda event: event.time >= since, events)
            return
        has_begun = False
        for event in events:
            if event.is_stack_itself:
                # A stack can report more than once that it is being deployed, so only its last rest is the limit.
                if has_begun and not is_under_way(event.status):
                    self.status_before = event.status
                    return
                has_begun = has_begun or event.status in _BEGINNINGS
            yield event

    def _read_resources(self) -> None:
        self._listed = {one.logical_id: one for one in self._account.stacks.list_resources(self.stack_id)}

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


def _may_alter_what_is_shown(event: ResourceState) -> bool:
    return event.type in KINDS or event.type == NESTED_STACK


def is_served_by_provider(resource: ResourceState) -> bool:
    return resource.type in KINDS or resource.type == CONTINUATION_TYPE
