"""Keeps a stack's resources and the events of its latest operation, as CloudFormation reports them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, takewhile

from cdk_settle_handlers.cloudformation.protocol import TIMEOUT_CONTINUATION_RESOURCE_TYPE
from cdk_settle_handlers.cloudformation.stack_reader import DELETE_COMPLETE_STATUS, StackResourceState
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import NESTED_STACK_RESOURCE_TYPE, is_in_progress_status
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.runtime.ownership import ResourceOwner

from .read_failures import catch_and_record_read_failure
from .snapshot import StatusReadFailure

_STACK_OPERATION_START_STATUSES = (
    "CREATE_IN_PROGRESS",
    "UPDATE_IN_PROGRESS",
    "IMPORT_IN_PROGRESS",
    "DELETE_IN_PROGRESS",
)


@dataclass(frozen=True)
class CustomResourceInStack:
    """A cdk-settle resource, as CloudFormation reports it."""

    stack_and_logical_id: ResourceOwner
    logical_id_path: str
    state_from_list_stack_resources: StackResourceState
    latest_event: StackResourceState
    """In an update's clean-up, the latest event is about the old resource, but ListStackResources shows the new one."""
    request_start_time: datetime | None
    """When CloudFormation sent the latest request for this resource."""


class StackHistory:
    """The resources and events of one stack and its nested stacks. A refresh reads only what can have changed."""

    def __init__(self, account: Account, stack_id: str, prefix: str = "", since: datetime | None = None) -> None:
        self._account = account
        self.stack_id, self.prefix, self._root_start_time = stack_id, prefix, since
        self.read_failures: list[StatusReadFailure] = []
        self.status_before: str | None = None
        """The stack's status before this operation."""
        self._events: list[StackResourceState] = []
        """The stack's events, newest first, as CloudFormation lists them."""
        self._listed: dict[str, StackResourceState] = {}
        self._children: dict[str, StackHistory] = {}
        self._has_been_read = False

    @property
    def stack_display_name(self) -> str:
        return f"stack {self.prefix.rstrip('/') or ResourceOwner(self.stack_id, '').stack_name}"

    @property
    def stack_events(self) -> list[StackResourceState]:
        """The events about the stack itself, oldest first."""
        return [event for event in reversed(self._events) if event.is_stack_itself]

    @property
    def operation_start_event(self) -> StackResourceState | None:
        return next((event for event in self.stack_events if event.status in _STACK_OPERATION_START_STATUSES), None)

    @property
    def operation_start_time(self) -> datetime | None:
        return self.operation_start_event.time if self.operation_start_event else None

    @property
    def resource_events(self) -> list[StackResourceState]:
        """The events about resources, oldest first. If events cannot be read, the list of resources is used."""
        events = [event for event in reversed(self._events) if not event.is_stack_itself]
        return events if self._events or not self.read_failures else list(self._listed.values())

    @property
    def latest_state_by_logical_id(self) -> dict[str, StackResourceState]:
        """The latest state by logical id. A resource that a rollback removed is known only from its events."""
        return self._listed | {event.logical_id: event for event in self.resource_events}

    def with_nested_stacks(self) -> Iterator[StackHistory]:
        yield self
        for child in self._children.values():
            yield from child.with_nested_stacks()

    def arn_of_resource(self, logical_id: str) -> str | None:
        """The ARN of a native resource, or None if the resource does not exist."""
        event = self.latest_state_by_logical_id.get(logical_id)
        return (
            event.physical_id
            if event and event.physical_id.startswith("arn:") and event.status != DELETE_COMPLETE_STATUS
            else None
        )

    def custom_resources(self) -> Iterator[CustomResourceInStack]:
        began = self._request_start_time_by_logical_id()
        for logical_id, latest in sorted(self.latest_state_by_logical_id.items()):
            if latest.type in KINDS:
                owner, listed = ResourceOwner(self.stack_id, logical_id), self._listed.get(logical_id, latest)
                yield CustomResourceInStack(owner, self.prefix + logical_id, listed, latest, began.get(logical_id))

    def refresh(self) -> None:
        was_complete, start_event = self._has_been_read and not self.read_failures, self.operation_start_event
        self.read_failures, new_events = [], []
        with catch_and_record_read_failure(self.read_failures, "the events and past failures", self.stack_display_name):
            new_events = self._read_events()
        if (
            self.read_failures
            or not was_complete
            or any(_is_custom_resource_or_nested_stack(event) for event in new_events)
        ):
            with catch_and_record_read_failure(self.read_failures, "the list of resources", self.stack_display_name):
                self._read_resources()
        self._has_been_read = True
        if self.operation_start_event != start_event and not self.prefix:
            self._children = {}
        self._refresh_nested_stacks({event.logical_id for event in new_events})

    def _read_events(self) -> list[StackResourceState]:
        newest_id = self._events[0].event_id if self._events else None
        unseen = takewhile(lambda event: event.event_id != newest_id, self._account.stacks.events(self.stack_id))
        self._events = list(self._events_of_latest_operation(chain(unseen, self._events)))
        return list(takewhile(lambda event: event.event_id != newest_id, self._events))

    def _events_of_latest_operation(self, events: Iterable[StackResourceState]) -> Iterator[StackResourceState]:
        if (since := self._root_start_time) is not None:
            yield from takewhile(lambda event: event.time >= since, events)
            return
        has_begun = False
        for event in events:
            if event.is_stack_itself:
                # A stack can report more than once that it is being deployed, so read back to its last completed
                # status.
                if has_begun and not is_in_progress_status(event.status):
                    self.status_before = event.status
                    return
                has_begun = has_begun or event.status in _STACK_OPERATION_START_STATUSES
            yield event

    def _read_resources(self) -> None:
        self._listed = {one.logical_id: one for one in self._account.stacks.list_resources(self.stack_id)}

    def _refresh_nested_stacks(self, mentioned: set[str]) -> None:
        since = self._root_start_time or self.operation_start_time
        for logical_id, event in self.latest_state_by_logical_id.items():
            if event.type != NESTED_STACK_RESOURCE_TYPE or not event.physical_id.startswith("arn:"):
                continue
            child = self._children.get(logical_id)
            if child is None or child.stack_id != event.physical_id:
                child = StackHistory(self._account, event.physical_id, f"{self.prefix}{logical_id}/", since)
                self._children[logical_id] = child
            if logical_id in mentioned or is_in_progress_status(event.status) or not child._is_up_to_date:
                child.refresh()

    @property
    def _is_up_to_date(self) -> bool:
        is_busy = any(is_in_progress_status(event.status) for event in self.stack_events[-1:])
        return self._has_been_read and not self.read_failures and not is_busy

    def _request_start_time_by_logical_id(self) -> dict[str, datetime]:
        began: dict[str, datetime] = {}
        statuses: dict[str, str] = {}
        for event in self.resource_events:
            # CloudFormation repeats the status when it learns a physical id.
            if is_in_progress_status(event.status) and statuses.get(event.logical_id) != event.status:
                began[event.logical_id] = event.time
            statuses[event.logical_id] = event.status
        return began


def _is_custom_resource_or_nested_stack(event: StackResourceState) -> bool:
    return event.type in KINDS or event.type == NESTED_STACK_RESOURCE_TYPE


def is_handled_by_provider_function(resource: StackResourceState) -> bool:
    return resource.type in KINDS or resource.type == TIMEOUT_CONTINUATION_RESOURCE_TYPE
