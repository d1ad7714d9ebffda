"""What is known of a stack at one moment. The names of the fields are the keys of the commands' JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from cdk_settle_handlers.cloudformation.stack_reader import DELETED
from cdk_settle_handlers.deployed.stacks import is_under_way
from cdk_settle_handlers.runtime.activity import Capacity

AS_DEPLOYED = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE")


@dataclass(frozen=True)
class RetiringResource:
    """A resource that was replaced, and is deleted once its work has ended."""

    id: str
    awaiting: str | None


@dataclass(frozen=True)
class ResourceStatus:
    address: str
    type: str
    status: str
    """In CloudFormation."""
    id: str | None = None
    """While a request is at work, of the resource that it makes, changes or removes."""
    state: str | None = None
    """In its own service. None if that was not read."""
    reason: str | None = None
    capacity: Sequence[Capacity] = ()
    work: Sequence[str] = ()
    phase: str | None = None
    """None unless a request is at work."""
    awaiting: str | None = None
    since: datetime | None = None
    retiring: Sequence[RetiringResource] = ()


@dataclass(frozen=True)
class Failure:
    address: str
    type: str
    reason: str
    status: str | None = None
    """Of the stack event that reported it. None for a failure that only the resource itself tells of."""
    time: datetime | None = None
    log: str | None = None


@dataclass(frozen=True)
class Lack:
    """A part that could not be read."""

    what: str
    of: Sequence[str]
    reason: str


@dataclass(frozen=True)
class Snapshot:
    stack: str
    stack_id: str
    stack_status: str
    stack_reason: str | None
    operation: str | None
    """The latest: create, update, import or delete."""
    began: datetime | None
    ended: datetime | None
    resources: Sequence[ResourceStatus]
    others_in_progress: Sequence[str]
    """The addresses of the native resources that CloudFormation is working on."""
    failures: Sequence[Failure]
    lacks: Sequence[Lack]

    @property
    def is_busy(self) -> bool:
        return is_under_way(self.stack_status)

    @property
    def succeeded(self) -> bool:
        # CloudFormation calls off the delete of a stack whose export is in use, and puts the old status back.
        return self.stack_status == DELETED or (self.stack_status in AS_DEPLOYED and self.operation != "delete")


def document(record: Any) -> dict[str, Any]:
    """One of these records as JSON."""
    return asdict(record, dict_factory=lambda pairs: {key: _plain(value) for key, value in pairs})


def iso_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _plain(value: Any) -> Any:
    return iso_time(value) if isinstance(value, datetime) else value
