"""A stack's status, resources and events, which the operations on the stack read and change."""

import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass

from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE, DeployOptions, Event, Json, Resource, Result
from cdk_settle_testing.cloudformation.template import Template
from cdk_settle_testing.core.scheduler import Process, Signal
from cdk_settle_testing.world_services import WorldServices

RetainPredicate = Callable[[Resource], bool]
"""This function returns whether CloudFormation retains a resource instead of deleting it."""


@dataclass(frozen=True)
class ChangeSet:
    name: str
    arn: str
    template: Template
    changes: list[Json] | None
    """The value is None if executing the change set would do nothing, and empty if only outputs would change."""
    created_at: float


class StackState(ABC):
    """`Stack` implements the abstract methods, which involve other stacks."""

    world: WorldServices
    name: str
    stack_id: str
    status: str | None
    """The status is None while the stack does not exist."""
    reason: str
    template: Template | None
    """A rollback returns the stack to this template."""
    latest_template: Template | None
    """GetTemplate returns this template, even while it is being applied or after it has failed."""
    resources: dict[str, Resource]
    deleted_resources: dict[str, Resource]
    """The deletion of the stack, or the rollback of its creation, has already deleted or retained these resources."""
    pending_cleanup: list[Resource]
    """The next clean-up phase deletes these resources, which were replaced or failed to be created."""
    outputs: Json
    exports: Json
    export_names: dict[str, str]
    events: list[Event]
    change_sets: dict[str, ChangeSet]
    protected: bool
    created_at: float
    updated_at: float | None

    def set_status(self, status: str, reason: str = "") -> None:
        if self.status is None:
            self.created_at = self.world.now()
        self.status, self.reason = status, reason
        stamp = self.world.event_time()
        self.events.append(Event(stamp, self.name, self.stack_id, NESTED_STACK_TYPE, status, reason, self.world.now()))

    def store_resource(self, resource: Resource) -> Resource:
        self.resources[resource.logical_id] = resource
        return resource

    def record_resource_event(self, resource: Resource, status: str, reason: str = "") -> None:
        now = self.world.event_time()
        resource.status, resource.reason, resource.updated_at = status, reason, now
        subject = (resource.logical_id, resource.physical_id, resource.type)
        self.events.append(Event(now, *subject, status, reason, self.world.now(), resource.properties))

    def generate_name(self, logical_id: str, limit: int = 255) -> str:
        """Generate a name in the form that CloudFormation gives to a resource that declares no name."""
        suffix = "".join(self.world.random.choices(string.ascii_uppercase + string.digits, k=12))
        return f"{self.name}-{logical_id}"[: limit - 13] + f"-{suffix}"

    @abstractmethod
    def publish_outputs(self, template: Template) -> None:
        """Resolve the template's outputs and exports, and make them available to other stacks."""

    @abstractmethod
    def resources_of_all_stacks(self) -> list[Resource]: ...

    @abstractmethod
    def deploy_nested(
        self, result: Result, resource: Resource, options: DeployOptions, cancel: Signal
    ) -> Process[None]:
        """Create a nested stack, or update it and stop before its clean-up phase."""

    @abstractmethod
    def roll_back_nested(self, resource: Resource, skip: Collection[str]) -> Process[None]: ...

    @abstractmethod
    def clean_up_nested(self, logical_id: str) -> Process[None]: ...

    @abstractmethod
    def delete_nested(self, result: Result, resource: Resource, retains: RetainPredicate) -> Process[None]: ...
