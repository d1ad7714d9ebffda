"""Builds a snapshot of a stack from CloudFormation, the provider's state machine and the resources' services."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from cdk_settle_handlers.cloudformation.stack_reader import StackDescription
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import NESTED_STACK_RESOURCE_TYPE, is_in_progress_status
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.runtime.ownership import ResourceOwner

from . import failures, waiters
from .read_failures import merge_read_failures, recording_read_failure
from .readings import ResourceReadings, ResourceToRead
from .snapshot import ReadFailure, ResourceStatus, RetiringResource, Snapshot
from .stack_history import ManagedResource, StackHistory, is_served_by_provider
from .waiters import RequestProgress


class SnapshotBuilder:
    """Builds snapshots of one stack. It caches what it has read, so that later snapshots need few calls."""

    def __init__(self, account: Account, stack_id: str) -> None:
        self._account = account
        self.history = StackHistory(account, stack_id)
        self._readings = ResourceReadings(account)
        self._in_progress: dict[ResourceOwner, tuple[ManagedResource, RequestProgress]] = {}
        self._retiring: dict[ResourceOwner, list[RetiringResource]] = {}
        self._stacks_without_waiters: set[str] = set()
        """The ids of the stacks that had no running waiter at the last snapshot."""

    def take_snapshot(self, stack: StackDescription, seconds: float = math.inf) -> Snapshot:
        """A resource that cannot be read within these seconds keeps its last reading, and is read first next time."""
        self.history.refresh()
        histories = list(self.history.with_nested_stacks())
        read_failures = [read_failure for history in histories for read_failure in history.read_failures]
        self._retiring = {}
        self._in_progress = {
            resource.owner: (resource, work)
            for one in histories
            for resource, work in self._requests_in_progress(one, read_failures)
        }
        resources = [resource for history in histories for resource in history.resources()]
        subjects = [target for resource in resources if (target := self._resource_to_read(resource))]
        self._readings.refresh(subjects, seconds)
        readings = [reading for target in subjects if (reading := self._readings.of(target))]

        status, start_event, own = stack["StackStatus"], self.history.start_event, self.history.stack_events
        return Snapshot(
            stack=stack["StackName"],
            stack_id=stack["StackId"],
            stack_status=status,
            stack_reason=stack.get("StackStatusReason", "").strip() or None,
            operation=start_event.status.partition("_")[0].lower() if start_event else None,
            began=self.history.began,
            ended=own[-1].time if start_event and not is_in_progress_status(status) else None,
            resources=[self._status_of(resource) for resource in resources],
            others_in_progress=[
                address
                for one in histories
                if is_in_progress_status(status)
                for address in _native_resources_in_progress(one)
            ],
            failures=failures.find_failures(self.history, readings),
            read_failures=merge_read_failures(
                [*read_failures, *(read_failure for reading in readings for read_failure in reading.read_failures)]
            ),
        )

    def with_unread_resources(self, snapshot: Snapshot) -> Snapshot:
        """Add a read failure for the resources that were not read in time for the final snapshot."""
        subjects = (
            self._resource_to_read(resource)
            for history in self.history.with_nested_stacks()
            for resource in history.resources()
        )
        unread: defaultdict[str, list[str]] = defaultdict(list)
        for target in (one for one in subjects if one and not self._readings.of(one)):
            unread[KINDS[target.type].service_name].append(target.resource.address)
        notes = (
            ReadFailure(
                "the last state", addresses, f"{service}'s rate limits left no time for it. Run `cdk-settle status`."
            )
            for service, addresses in unread.items()
        )
        return replace(snapshot, read_failures=[*snapshot.read_failures, *notes])

    def _requests_in_progress(
        self, history: StackHistory, read_failures: list[ReadFailure]
    ) -> Iterator[tuple[ManagedResource, RequestProgress]]:
        """Find the requests in progress. A waiter may run on after its resource's status is complete."""
        running = waiters.RunningWaiters({}, {})
        has_requests = any(
            is_served_by_provider(event) and is_in_progress_status(event.status) for event in history.latest.values()
        )
        if has_requests or history.stack_id not in self._stacks_without_waiters:
            self._stacks_without_waiters.discard(history.stack_id)
            with recording_read_failure(read_failures, "what is awaited", history.name):
                if not any(running := waiters.read_running_waiters(self._account, history)):
                    self._stacks_without_waiters.add(history.stack_id)
        for resource in history.resources():
            self._retiring[resource.owner] = running.retirements.get(resource.owner.logical_id, [])
            if progress := running.requests.get(resource.owner.logical_id) or self._progress_without_waiter(resource):
                yield resource, progress

    def _progress_without_waiter(self, resource: ManagedResource) -> RequestProgress | None:
        """The progress of a request before its waiter is listed, or between its response and the stack event."""
        from_status = waiters.progress_from_status(resource)
        earlier, progress = self._in_progress.get(resource.owner, (None, None))
        is_same_request = earlier and (earlier.began, earlier.latest.status) == (resource.began, resource.latest.status)
        return progress if from_status and is_same_request else from_status

    def _resource_to_read(self, resource: ManagedResource) -> ResourceToRead | None:
        in_progress = self._in_progress.get(resource.owner)
        physical_id = in_progress[1].physical_id if in_progress else resource.listed.physical_id
        # A create that failed or was cancelled can leave a physical id that identifies no resource.
        if physical_id and KINDS[resource.listed.type].model.is_id(physical_id):
            return ResourceToRead(resource, physical_id, has_request_in_progress=in_progress is not None)
        return None

    def _status_of(self, resource: ManagedResource) -> ResourceStatus:
        target = self._resource_to_read(resource)
        id, retiring = target.id if target else None, self._retiring.get(resource.owner, ())
        status = ResourceStatus(resource.address, resource.listed.type, resource.listed.status, id, retiring=retiring)
        if reading := target and self._readings.of(target):
            capacity, work = reading.activity.capacity, reading.activity.work
            status = replace(status, state=reading.state, reason=reading.reason, capacity=capacity, work=work)
        if in_progress := self._in_progress.get(resource.owner):
            status = replace(
                status, phase=in_progress[1].phase, awaiting=in_progress[1].awaiting, since=resource.began, reason=None
            )
        return status


def _native_resources_in_progress(history: StackHistory) -> Iterator[str]:
    for logical_id, event in history.latest.items():
        if (
            is_in_progress_status(event.status)
            and not is_served_by_provider(event)
            and event.type != NESTED_STACK_RESOURCE_TYPE
        ):
            yield history.prefix + logical_id
