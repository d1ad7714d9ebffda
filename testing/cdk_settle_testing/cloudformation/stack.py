"""A stack, as a test drives and inspects it."""

from __future__ import annotations

import copy
import string
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from cdk_settle_testing.cloudformation import nesting
from cdk_settle_testing.cloudformation.operation import Operation
from cdk_settle_testing.cloudformation.records import ChangeSet, Event, Json, Options, Resource, Result
from cdk_settle_testing.cloudformation.removal import Keeps, Removal, is_retained
from cdk_settle_testing.cloudformation.template import Template, stringify
from cdk_settle_testing.core.scheduler import Process, Signal
from cdk_settle_testing.errors import ResourceFailed, UsageError

if TYPE_CHECKING:
    from cdk_settle_testing.world import World

UPDATABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "CREATE_FAILED", "UPDATE_FAILED")
RESUMABLE = ("CREATE_FAILED", "UPDATE_FAILED", "UPDATE_ROLLBACK_FAILED")


class Stack:
    stack_id: str
    status: str | None
    """None while the stack does not exist."""
    reason: str
    template: Template | None
    """The one that a rollback returns to."""
    latest_template: Template | None
    """The one that the API shows: also while it is being applied, and after it failed."""
    resources: dict[str, Resource]
    deleted_resources: dict[str, Resource]
    """What the deletion of the stack, or the rollback of its creation, has dealt with so far."""
    leftovers: list[Resource]
    """Replaced or failed resources that the next clean-up deletes."""
    outputs: Json
    exports: Json
    export_names: dict[str, str]
    events: list[Event]
    change_sets: dict[str, ChangeSet]
    parent: Stack | None
    nested_updates: dict[str, Operation]
    """By logical id: the updates of nested stacks that wait for this stack's clean-up or rollback."""
    protected: bool
    created_at: float
    updated_at: float | None

    def __init__(self, world: World, name: str) -> None:
        self.world = world
        self.name = name
        self._running: Result | None = None
        self._operation: Operation | None = None
        self.start_afresh()

    @property
    def root(self) -> Stack:
        return self.parent.root if self.parent else self

    @property
    def busy(self) -> bool:
        return self.root._running is not None

    def deploy(
        self,
        template: Mapping[str, Any],
        *,
        parameters: Mapping[str, Any] | None = None,
        strict: bool = True,
        **options: Any,
    ) -> Result:
        """Create or update, and run to the end. The options are those of `start_deploy`."""
        return self.world.wait(self.start_deploy(template, parameters=parameters, **options), strict=strict)

    def destroy(self, *, retain: Collection[str] = (), strict: bool = True) -> Result:
        return self.world.wait(self.start_destroy(retain=retain), strict=strict)

    def start_deploy(
        self,
        template: Mapping[str, Any],
        *,
        parameters: Mapping[str, Any] | None = None,
        tags: Mapping[str, str] | None = None,
        rollback: bool = True,
        fail: str | None = None,
        fail_after: float | None = None,
        fail_last: bool = False,
        cancel_after: float | None = None,
    ) -> Result:
        """Begin a deployment, for `World.wait` to finish."""
        if self.status == "ROLLBACK_COMPLETE":
            # As the CDK CLI does: such a stack can only be deleted.
            self.start_afresh()
        parsed = Template(self, template, parameters or {}, tags)
        if fail is not None and fail_after is None and fail not in parsed.resources:
            raise UsageError(f"fail={fail!r} is not in the template; fail_after= and fail_last= need no resource")
        if cancel_after is not None and self.status is None:
            raise UsageError("Only an update can be cancelled; use fail_after= to interrupt a create")
        return self.start(parsed, Options(rollback, fail, fail_after, fail_last, cancel_after))

    def start_destroy(self, *, retain: Collection[str] = (), force: bool = False) -> Result:
        """A creation that is under way is cancelled first."""
        creation = self._running if self.status == "CREATE_IN_PROGRESS" else None
        if self.busy and not creation:
            raise UsageError(f"Stack {self.name} cannot be deleted while in status {self.status}")
        result = Result(self.stack_id, "DELETE_IN_PROGRESS", self.world.now())
        if creation and self._operation:
            self._operation.cancel("User Initiated", for_good=True)
        return self._run(result, self.delete(result, retain, force=force), after=creation)

    def start_rollback(self, *, skip: Collection[str] = ()) -> Result:
        """Roll back an operation that stopped at its failure, or go on with a rollback that failed."""
        if self.busy or not self._operation or self.status not in RESUMABLE:
            raise UsageError(f"Stack {self.name} cannot be rolled back while in status {self.status}")
        self._operation.result.ended = Signal()
        self.status = "UPDATE_ROLLBACK_IN_PROGRESS" if str(self.status).startswith("UPDATE") else "ROLLBACK_IN_PROGRESS"
        return self._run(self._operation.result, self._operation.roll_back(skip))

    def cancel(self) -> None:
        if self._operation:
            self._operation.cancel("User Initiated")

    def physical_id(self, logical_id: str) -> str:
        return self.resources[logical_id].physical_id

    def attributes(self, logical_id: str) -> Json:
        return self.resources[logical_id].attributes

    def metadata(self, logical_id: str) -> Json:
        return self.resources[logical_id].metadata

    # The rest is for the engine and its API.

    def start(self, template: Template, options: Options) -> Result:
        if self.status not in (None, "REVIEW_IN_PROGRESS"):
            self.check_updatable()
        self.check_types(template)
        result = Result(self.stack_id, "", self.world.now())
        return self._run(result, self.begin(result, template, options).run())

    def check_updatable(self) -> None:
        if self.busy or self.status not in UPDATABLE:
            raise UsageError(f"Stack:{self.stack_id} is in {self.status} state and can not be updated.")

    def check_types(self, template: Template) -> None:
        for name, definition in template.resources.items():
            if name in self.resources and self.resources[name].type != definition["Type"]:
                raise UsageError(f"Update of resource type is not permitted. The new template modifies [{name}]")

    def begin(self, result: Result, template: Template, options: Options) -> Operation:
        self.updated_at = self.world.now() if self.template else None
        self.latest_template, self.change_sets = template, {}
        self._operation = Operation(self, result, template, options)
        return self._operation

    def delete(
        self, result: Result, retain: Collection[str] = (), *, force: bool = False, keeps: Keeps = is_retained
    ) -> Process[None]:
        """The status changes at once. The process that is returned does the rest."""
        removal = Removal(self, result, keeps)
        try:
            self._check_exports_unused({})
        except ResourceFailed as failure:
            removal.phase.fail(self.name, str(failure))
            self.enter(str(self.status), str(failure))  # The delete is called off, and the stack stays usable.
        else:
            self.enter("DELETE_IN_PROGRESS", "User Initiated")

        def rest() -> Process[None]:
            if not removal.phase.failed.fired:
                yield from removal.delete_all(retain, force=force)
                self.enter("DELETE_FAILED" if self.resources else "DELETE_COMPLETE", removal.phase.reason)
            result.status = "DELETE_COMPLETE" if self.status == "DELETE_COMPLETE" else "DELETE_FAILED"

        return rest()

    def enter(self, status: str, reason: str = "") -> None:
        if self.status is None:
            self.created_at = self.world.now()
        self.status, self.reason = status, reason
        stamp = self.world.event_time()
        self.events.append(Event(stamp, self.name, self.stack_id, nesting.TYPE, status, reason, self.world.now()))

    def hold(self, resource: Resource) -> Resource:
        self.resources[resource.logical_id] = resource
        return resource

    def report(self, resource: Resource, status: str, reason: str = "") -> None:
        now = self.world.event_time()
        resource.status, resource.reason, resource.updated_at = status, reason, now
        subject = (resource.logical_id, resource.physical_id, resource.type)
        self.events.append(Event(now, *subject, status, reason, self.world.now(), resource.properties))

    def invent_name(self, logical_id: str, limit: int = 255) -> str:
        """A name of the form that CloudFormation gives to what has none."""
        suffix = "".join(self.world.random.choices(string.ascii_uppercase + string.digits, k=12))
        return f"{self.name}-{logical_id}"[: limit - 13] + f"-{suffix}"

    def publish(self, template: Template) -> None:
        """Resolve the outputs and exports."""
        resolved = stringify(template.resolve(template.outputs))
        names = {name: output["Export"]["Name"] for name, output in resolved.items() if "Export" in output}
        exports = {export: resolved[name]["Value"] for name, export in names.items()}
        for other in self.world.stacks.values():
            if other is not self and (taken := sorted(exports.keys() & other.exports.keys())):
                raise ResourceFailed(f"Export with name {taken[0]} is already exported by stack {other.name}")
        self._check_exports_unused(exports)
        self.outputs = {name: output["Value"] for name, output in resolved.items()}
        self.exports, self.export_names = exports, names

    def start_afresh(self) -> None:
        """Free the name. The stack that had it can still be described, by its id."""
        if getattr(self, "status", None):
            self.status = "DELETE_COMPLETE"
            self.world.deleted_stacks[self.stack_id] = copy.copy(self)
        self.stack_id = self.world.arn("cloudformation", f"stack/{self.name}/{self.world.new_uuid()}")
        self.status = self.template = self.latest_template = self.parent = self.updated_at = None
        self.resources, self.deleted_resources, self.leftovers = {}, {}, []
        self.outputs, self.exports, self.export_names = {}, {}, {}
        self.events, self.change_sets, self.nested_updates = [], {}, {}
        self.reason, self.protected = "", False

    def _check_exports_unused(self, exports: Json) -> None:
        """Refuse to change or drop an export that another stack imports."""
        for other in self.world.stacks.values():
            for name in sorted(other.template.imports if other.template else ()):
                if name in self.exports and exports.get(name) != self.exports[name]:
                    raise ResourceFailed(f"Export {name} cannot be changed or deleted as it is in use by {other.name}")

    def _run(self, result: Result, process: Process[None], after: Result | None = None) -> Result:
        world = self.world
        world.cloud.begin_deploy()
        first_loss = len(world.cloud.losses())
        first_call, first_point = len(world.functions.calls), len(world.points)

        def finish() -> None:
            result.ended_at = world.now()
            result.calls, result.points = world.functions.calls[first_call:], world.points[first_point:]
            result.losses = world.cloud.losses()[first_loss:]
            if self._running is result:
                self._running = None
            if self.status == "DELETE_COMPLETE":
                self.start_afresh()
            result.ended.fire()

        def spawn() -> None:
            world.scheduler.spawn(process).then(finish)

        self._running = result
        if after:
            after.ended.then(spawn)
        else:
            spawn()
        return result
