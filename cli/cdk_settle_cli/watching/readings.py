"""Reads each resource's state, capacity, running work and diagnosis from its own service."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cdk_settle_handlers.cloudformation.stack_reader import DELETE_COMPLETE_STATUS
from cdk_settle_handlers.deployed import values
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.resource import PROPERTIES_METADATA_KEY, ResourceModel
from cdk_settle_handlers.runtime.activity import CapacityAndWorkloads
from cdk_settle_handlers.runtime.capabilities import ReportsCapacityAndWorkloads
from cdk_settle_handlers.runtime.live import LifecyclePhase, LiveResource
from cdk_settle_handlers.runtime.manager import AnyResourceManager
from cdk_settle_handlers.runtime.ownership import ResourceOwner
from cdk_settle_handlers.runtime.redaction import redact_secrets
from cdk_settle_handlers.runtime.sync import diagnose_failure

from .read_failures import recording_read_failure
from .snapshot import Failure, ReadFailure
from .stack_history import ManagedResource

ABSENT_STATE = "ABSENT"
"""The state of a resource that its service does not know."""
_IDLE_POLL_SECONDS = 120
"""How often a resource is read while the deploy is not changing it."""
_THROTTLE_PAUSE_SECONDS = 30


class RateLimitReached(Exception):
    """Other callers have used up a rate limit that the deploy needs too."""


@dataclass(frozen=True)
class ResourceToRead:
    resource: ManagedResource
    id: str
    has_request_in_progress: bool

    @property
    def type(self) -> str:
        return self.resource.listed.type


@dataclass
class ResourceReading:
    target: ResourceToRead
    time: float
    state: str | None = None
    reason: str | None = None
    activity: CapacityAndWorkloads = field(default_factory=CapacityAndWorkloads)
    failure: Failure | None = None
    advice: str = ""
    """The part of the failure's reason that a stack event would repeat word for word."""
    read_failures: list[ReadFailure] = field(default_factory=list)


class ResourceReadings:
    """Keeps the latest reading of each resource. Each is read by its id, so the Region is never listed."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._latest: dict[ResourceOwner, ResourceReading] = {}
        self._paused_until: defaultdict[str, float] = defaultdict(float)
        """By resource type: the time until which polling is paused after a throttled call."""
        self._declarations: dict[ManagedResource, ResourceModel | None] = {}

    def of(self, target: ResourceToRead) -> ResourceReading | None:
        """The latest reading, or None if there is none or it was taken during a request that has since ended."""
        reading = self._latest.get(target.resource.owner)
        if reading and (
            reading.target == target or (target.has_request_in_progress and reading.target.id == target.id)
        ):
            return reading
        return None

    def refresh(self, subjects: Sequence[ResourceToRead], seconds: float) -> None:
        """Read the resources that are due, oldest reading first. Each type has its own time budget of `seconds`."""
        queues = defaultdict(list)
        for target in sorted(subjects, key=lambda one: (not one.has_request_in_progress, self._next_read_time(one))):
            if self._next_read_time(target) <= self._account.clock():
                queues[target.type, target.has_request_in_progress].append(target)
        for (type_name, has_request_in_progress), queue in queues.items():
            if not has_request_in_progress or self._account.clock() >= self._paused_until[type_name]:
                self._read_until(self._account.clock() + seconds, queue)

    def _read_until(self, deadline: float, queue: Sequence[ResourceToRead]) -> None:
        for target in queue:
            try:
                self._latest[target.resource.owner] = self._read(target)
            except RateLimitReached:
                self._paused_until[target.type] = self._account.clock() + _THROTTLE_PAUSE_SECONDS
                return
            if self._account.clock() >= deadline:
                return

    def _next_read_time(self, target: ResourceToRead) -> float:
        if not (reading := self.of(target)):
            return 0
        return reading.time + (
            KINDS[target.type].manager.poll_seconds if target.has_request_in_progress else _IDLE_POLL_SECONDS
        )

    def _read(self, target: ResourceToRead) -> ResourceReading:
        reading, address = ResourceReading(target, self._account.clock()), target.resource.address
        manager, live = self._account.create_resource_manager(target.type, target.resource.owner), None
        with recording_read_failure(reading.read_failures, "the state", address):
            live = _describe_if_same_resource(manager, target)
            reading.state = live.state if live else ABSENT_STATE
        if live and live.exists and isinstance(manager, ReportsCapacityAndWorkloads):
            with recording_read_failure(reading.read_failures, "the capacity and running work", address):
                reading.activity = manager.capacity_and_workloads(live)
        # During a request, its checkpoint and then its response report any failure.
        if live and not target.has_request_in_progress:
            with recording_read_failure(reading.read_failures, "the diagnosis", address):
                self._diagnose(reading, manager, live)
        return reading

    def _diagnose(self, reading: ResourceReading, manager: AnyResourceManager, live: LiveResource) -> None:
        resource, diagnosis = reading.target.resource, diagnose_failure(manager, live)
        # AWS's message can quote a secret, and the declaration is needed to know what to mask.
        if not (diagnosis or live.reason) or not (declared := self._declaration(resource)):
            return
        reading.reason = redact_secrets(live.reason, [declared]) or None
        if diagnosis:
            reading.advice = redact_secrets(diagnosis.text, [declared])
            is_work_failure = live.phase is LifecyclePhase.STEADY and diagnosis.what
            reason = reading.advice if is_work_failure else f"{redact_secrets(str(live), [declared])}. {reading.advice}"
            reading.failure = Failure(
                resource.address, resource.listed.type, reason, time=diagnosis.when, log=diagnosis.log
            )

    def _declaration(self, resource: ManagedResource) -> ResourceModel | None:
        if resource not in self._declarations:
            wire = self._account.stacks.metadata(resource.owner).get(PROPERTIES_METADATA_KEY)
            model = KINDS[resource.listed.type].model
            self._declarations[resource] = (
                values.decode_declaration(model, values.stringify_scalars(wire)) if wire else None
            )
        return self._declarations[resource]


def _describe_if_same_resource(manager: AnyResourceManager, target: ResourceToRead) -> LiveResource | None:
    live = manager.describe_one(target.id)
    # A name, and an ARN made from it, can be reused by another resource after a delete.
    is_other_resource = (
        live
        and target.resource.listed.status == DELETE_COMPLETE_STATUS
        and ResourceOwner.of(live.tags) not in (None, target.resource.owner)
    )
    return None if is_other_resource else live
