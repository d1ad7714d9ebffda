"""The base of the classes that each handle one type of request to the provider."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

from ..aws.client import Aws
from ..kinds import KINDS
from ..model.resource import ResourceModel
from ..runtime.checkpoint import Checkpoint
from ..runtime.kind import Kind
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending
from ..runtime.run import Request, Run
from .executions import StackExecutions
from .protocol import KIND_KEY
from .retirements import WaitersOfStack
from .stacks import CloudFormationStacks
from .waiter import Event, owner_of


class RequestHandler(ABC):
    """One is made for each invocation of the function."""

    is_retirement: ClassVar[bool] = False

    def __init__(self, aws: Aws, event: Event) -> None:
        self.aws, self.event = aws, event
        self.properties = event["ResourceProperties"]
        self.stacks = CloudFormationStacks(aws)

    @property
    def kind(self) -> Kind:
        """The kind of the resource that the request is about."""
        return KINDS[self.event["ResourceType"]]

    @property
    def logical_id_in_failures(self) -> str:
        return str(self.event["LogicalResourceId"])

    @cached_property
    def executions(self) -> StackExecutions:
        return StackExecutions(self.aws, self.event)

    def answer_at_once(self) -> Done | None:
        """The answer to a request that needs no waiter."""
        return None

    @abstractmethod
    def step(self, manager: AnyManager) -> Pending | Done: ...

    def answer_without_waiter(self, manager: AnyManager) -> Done | None:
        """The answer if the waiter cannot start. A rollback should then succeed where it can, or its stack is stuck."""
        return None

    def manager(self, checkpoint: Checkpoint) -> AnyManager:
        waiters = WaitersOfStack(self.aws, self.event, checkpoint.history, self.executions)
        run = Run(
            self.request(),
            checkpoint,
            self.aws,
            self.stacks,
            self.aws.deadline.clock,
            self.kind.rate_limits,
            self.request_counter(),
            waiters,
            self.is_retirement,
        )
        return self.kind.manager(run)

    def request(self) -> Request[ResourceModel]:
        decode, previous = self.kind.model.decode_leniently, self.event.get("OldResourceProperties")
        return Request(
            id=self.event["RequestId"],
            owner=owner_of(self.event),
            desired=decode(self.properties),
            physical_id=self.event.get("PhysicalResourceId"),
            previous=None if previous is None else decode(previous),
        )

    def request_counter(self) -> Callable[[], tuple[int, int]] | None:
        """A request without one does not wait for the stack's other requests, which suits one that makes few calls."""
        return None


class UpdateCheckHandler(RequestHandler):
    """For a custom resource that creates nothing, and only reads ahead of a stack's update."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.properties[KIND_KEY]]

    @abstractmethod
    def nothing_to_check(self) -> Done: ...

    def answer_at_once(self) -> Done | None:
        """Any request in an update gets a waiter, so that a second delivery of its event has the same answer."""
        request_type = self.event["RequestType"]
        is_in_an_update = request_type == "Update" or (
            request_type == "Create" and not self.stacks.is_being_created_or_deleted(self.event["StackId"])
        )
        return None if is_in_an_update else self.nothing_to_check()

    def answer_without_waiter(self, manager: AnyManager) -> Done | None:
        return None if self.stacks.is_updating(self.event["StackId"]) else self.nothing_to_check()
