"""What a test can look at: resources, requests and the result of an operation."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cdk_settle_testing.api.call import Call
from cdk_settle_testing.core.losses import Loss
from cdk_settle_testing.core.scheduler import Signal

Json = dict[str, Any]
NESTED_STACK_TYPE = "AWS::CloudFormation::Stack"


class AnyAttributes(dict[str, Any]):
    """A record has whichever attribute is asked for."""

    def __init__(self, name: str, arn: str) -> None:
        super().__init__(Arn=arn)
        self._name = name

    def __missing__(self, attribute: str) -> str:
        return str(self["Arn"]) if attribute.endswith("Arn") else self._name


@dataclass
class Resource:
    logical_id: str
    type: str
    properties: Json
    """Resolved; for a custom resource, also stringified."""
    physical_id: str = ""
    attributes: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    depends_on: frozenset[str] = frozenset()
    deletion_policy: str = "Delete"
    status: str = "CREATE_IN_PROGRESS"
    reason: str = ""
    updated_at: float = 0.0

    @property
    def is_record(self) -> bool:
        """Whether it has only an id and attributes, with nothing behind them."""
        return isinstance(self.attributes, AnyAttributes)


@dataclass(frozen=True)
class Event:
    time: float
    logical_id: str
    physical_id: str
    type: str
    status: str
    reason: str
    cloud_time: float
    """The same moment on the clock that functions go by, which `World.event_time` need not be."""
    properties: Json | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Options:
    rollback: bool = True
    fail: str | None = None
    fail_after: float | None = None
    fail_last: bool = False
    cancel_after: float | None = None
    retain_except_on_create: bool = False


@dataclass
class Request:
    event: Json
    sent_at: float
    response: Json | None = None
    answered_at: float | None = None
    body: bytes | None = field(default=None, repr=False)
    deliveries: int = 0
    """How many times the first response arrived, byte for byte."""
    rejection: str | None = None
    """Why CloudFormation does not accept the response, or the lack of one."""
    crash: str | None = None
    """How the function's last attempt at the event failed."""
    cancelled: bool = False
    """CloudFormation stopped waiting, because a sibling failed or the update was cancelled."""
    answered: Signal = field(default_factory=Signal, repr=False)

    @property
    def type(self) -> str:
        return str(self.event["RequestType"])

    @property
    def logical_id(self) -> str:
        return str(self.event["LogicalResourceId"])

    @property
    def status(self) -> str | None:
        return self.response.get("Status") if self.response else None


@dataclass
class Result:
    stack_id: str
    status: str
    started_at: float
    ended_at: float | None = None
    failures: list[tuple[str, str]] = field(default_factory=list)
    """Logical id and reason of each failure, in order; those of the rollback and the clean-up too."""
    requests: list[Request] = field(default_factory=list, repr=False)
    abandoned: list[Resource] = field(default_factory=list)
    retained: list[Resource] = field(default_factory=list, repr=False)
    calls: list[Call] = field(default_factory=list, repr=False)
    points: list[str] = field(default_factory=list, repr=False)
    """The handler's calls and PUTs meanwhile: what `World.sabotage` counts."""
    losses: list[Loss] = field(default_factory=list, repr=False)
    ended: Signal = field(default_factory=Signal, repr=False)

    @property
    def ok(self) -> bool:
        return self.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "DELETE_COMPLETE")

    @property
    def reason(self) -> str:
        """The first failure's reason; empty if nothing failed."""
        return self.failures[0][1] if self.failures else ""

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.is_write and call.service != "stepfunctions"]

    @property
    def duration(self) -> float:
        return (self.ended_at or self.started_at) - self.started_at
