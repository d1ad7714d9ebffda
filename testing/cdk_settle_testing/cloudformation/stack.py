"""A CloudFormation stack, with the methods through which a test deploys, destroys and inspects it."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cdk_settle_testing.cloudformation.deletion import ResourceDeletion, is_retained
from cdk_settle_testing.cloudformation.operation import Operation
from cdk_settle_testing.cloudformation.records import DeployOptions, Json, Resource, Result
from cdk_settle_testing.cloudformation.sources import download, parse
from cdk_settle_testing.cloudformation.stack_state import RetainPredicate, StackState
from cdk_settle_testing.cloudformation.template import Template, stringify
from cdk_settle_testing.core.scheduler import Process, Signal
from cdk_settle_testing.core.tags import tag_map
from cdk_settle_testing.errors import ResourceFailed, UsageError
from cdk_settle_testing.world_services import WorldServices

UPDATABLE_STATES = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "CREATE_FAILED", "UPDATE_FAILED")
STATES_THAT_CAN_ROLL_BACK = ("CREATE_FAILED", "UPDATE_FAILED", "UPDATE_ROLLBACK_FAILED")


class WorldWithStacks(WorldServices, ABC):
    """The part of `World` that holds its stacks."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stacks: dict[str, Stack] = {}
        self.deleted_stacks: dict[str, Stack] = {}
        self.peers: Sequence[WorldWithStacks] = []
        """A template can read the stack outputs of these worlds, which are in other accounts and Regions."""

    def stack(self, name: str) -> Stack:
        if name not in self.stacks:
            self.stacks[name] = Stack(self, name)
        return self.stacks[name]

    def find_stack(self, name_or_id: str) -> Stack | None:
        """Return the stack with this name or id, unless it has been deleted or was never created."""
        return next(
            (one for one in self.stacks.values() if one.status and name_or_id in (one.name, one.stack_id)), None
        )

    @abstractmethod
    def wait(self, result: Result, *, strict: bool = True) -> Result: ...


class Stack(StackState):
    world: WorldWithStacks
    parent: Stack | None
    nested_updates: dict[str, Operation]
    """These updates of nested stacks, by logical id, are waiting for this stack's clean-up or rollback."""

    def __init__(self, world: WorldWithStacks, name: str) -> None:
        self.world = world
        self.name = name
        self._running: Result | None = None
        self._operation: Operation | None = None
        self.reset_after_deletion()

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
        """Create or update the stack, and wait until the operation ends. The options are those of `start_deploy`."""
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
        """Start to create or update the stack. `World.wait` runs the operation to its end."""
        if self.status == "ROLLBACK_COMPLETE":
            # A stack in ROLLBACK_COMPLETE cannot be updated, so delete it first, as the CDK CLI does.
            self.reset_after_deletion()
        parsed = Template(self, template, parameters or {}, tags)
        if fail is not None and fail_after is None and fail not in parsed.resources:
            raise UsageError(f"fail={fail!r} is not in the template; fail_after= and fail_last= need no resource")
        if cancel_after is not None and self.status is None:
            raise UsageError("Only an update can be cancelled; use fail_after= to interrupt a create")
        return self.start(parsed, DeployOptions(rollback, fail, fail_after, fail_last, cancel_after))

    def start_destroy(self, *, retain: Collection[str] = (), force: bool = False) -> Result:
        """Start to delete the stack. A create that is in progress is cancelled first."""
        creation = self._running if self.status == "CREATE_IN_PROGRESS" else None
        if self.busy and not creation:
            raise UsageError(f"Stack {self.name} cannot be deleted while in status {self.status}")
        result = Result(self.stack_id, "DELETE_IN_PROGRESS", self.world.now())
        if creation and self._operation:
            self._operation.cancel("User Initiated", without_rollback=True)
        return self._run(result, self.delete(result, retain, force=force), after=creation)

    def start_rollback(self, *, skip: Collection[str] = ()) -> Result:
        """Roll back an operation that stopped at its failure, or go on with a rollback that failed."""
        if self.busy or not self._operation or self.status not in STATES_THAT_CAN_ROLL_BACK:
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

    # The remaining methods are for the emulation of CloudFormation, not for tests.

    def start(self, template: Template, options: DeployOptions) -> Result:
        if self.status not in (None, "REVIEW_IN_PROGRESS"):
            self.check_updatable()
        self.check_types(template)
        result = Result(self.stack_id, "", self.world.now())
        return self._run(result, self.begin_operation(result, template, options).run())

    def check_updatable(self) -> None:
        if self.busy or self.status not in UPDATABLE_STATES:
            raise UsageError(f"Stack:{self.stack_id} is in {self.status} state and can not be updated.")

    def check_types(self, template: Template) -> None:
        for name, definition in template.resources.items():
            if name in self.resources and self.resources[name].type != definition["Type"]:
                raise UsageError(f"Update of resource type is not permitted. The new template modifies [{name}]")

    def begin_operation(self, result: Result, template: Template, options: DeployOptions) -> Operation:
        self.updated_at = self.world.now() if self.template else None
        self.latest_template, self.change_sets = template, {}
        self._operation = Operation(self, result, template, options)
        return self._operation

    def delete(
        self,
        result: Result,
        retain: Collection[str] = (),
        *,
        force: bool = False,
        retains: RetainPredicate = is_retained,
    ) -> Process[None]:
        """Set the status to DELETE_IN_PROGRESS now, and return the process that deletes the resources."""
        deletion = ResourceDeletion(self, result, retains)
        try:
            self._check_exports_unused({})
        except ResourceFailed as failure:
            deletion.phase.fail(self.name, str(failure))
            # CloudFormation cancels the deletion, and the stack stays usable.
            self.set_status(str(self.status), str(failure))
        else:
            self.set_status("DELETE_IN_PROGRESS", "User Initiated")

        def delete_resources() -> Process[None]:
            if not deletion.phase.failed.fired:
                yield from deletion.delete_all(retain, force=force)
                self.set_status("DELETE_FAILED" if self.resources else "DELETE_COMPLETE", deletion.phase.reason)
            result.status = "DELETE_COMPLETE" if self.status == "DELETE_COMPLETE" else "DELETE_FAILED"

        return delete_resources()

    def publish_outputs(self, template: Template) -> None:
        resolved = stringify(template.resolve(template.outputs))
        names = {name: output["Export"]["Name"] for name, output in resolved.items() if "Export" in output}
        exports = {export: resolved[name]["Value"] for name, export in names.items()}
        for other in self.world.stacks.values():
            if other is not self and (taken := sorted(exports.keys() & other.exports.keys())):
                raise ResourceFailed(f"Export with name {taken[0]} is already exported by stack {other.name}")
        self._check_exports_unused(exports)
        self.outputs = {name: output["Value"] for name, output in resolved.items()}
        self.exports, self.export_names = exports, names

    def resources_of_all_stacks(self) -> list[Resource]:
        return [resource for stack in self.world.stacks.values() for resource in stack.resources.values()]

    def exports_of_all_stacks(self) -> Json:
        return {name: value for stack in self.world.stacks.values() for name, value in stack.exports.items()}

    def outputs_of(self, stack_name: str, account: str, region: str) -> Json:
        world = next((one for one in self.world.peers if (one.account, one.region) == (account, region)), self.world)
        return world.stacks[stack_name].outputs if stack_name in world.stacks else {}

    def deploy_nested(
        self, result: Result, resource: Resource, options: DeployOptions, cancel: Signal
    ) -> Process[None]:
        world, properties = self.world, resource.properties
        existing = world.find_stack(resource.physical_id)
        child = existing or world.stack(self.generate_name(resource.logical_id, 128))
        try:
            body = parse(download(world.cloud, properties["TemplateURL"]))
            template = Template(child, body, properties.get("Parameters", {}), tag_map(properties.get("Tags")))
            child.check_types(template)
        except UsageError as error:
            raise ResourceFailed(str(error)) from None
        child.parent, resource.physical_id = self, child.stack_id
        # A nested stack does not inherit the failures that the test injects into the root stack.
        inherited = DeployOptions(options.rollback, retain_except_on_create=options.retain_except_on_create)
        operation = child.begin_operation(_nested_result(result, child), template, inherited)
        if existing:
            self.nested_updates[resource.logical_id] = operation
        self.record_resource_event(
            resource, resource.status
        )  # With its id, by which `cdk` finds the nested stack's events.
        cancel.then(lambda: operation.cancel("Initiated by parent stack"))
        if not (yield from operation.apply_template()):
            operation.stop_without_rollback()
            raise _nested_stack_failure(child, "updated" if existing else "created")
        _expose_outputs(child, resource)

    def roll_back_nested(self, resource: Resource, skip: Collection[str]) -> Process[None]:
        if operation := self.nested_updates.get(resource.logical_id):
            if not (yield from operation.restore_previous_template(skip)):
                raise _nested_stack_failure(operation.stack, "updated")
            _expose_outputs(operation.stack, resource)

    def delete_nested(self, result: Result, resource: Resource, retains: RetainPredicate) -> Process[None]:
        if child := self.world.find_stack(resource.physical_id):
            yield from child.delete(_nested_result(result, child), retains=retains)
            if child.status != "DELETE_COMPLETE":
                raise _nested_stack_failure(child, "deleted")
            child.reset_after_deletion()

    def clean_up_nested(self, logical_id: str) -> Process[None]:
        if operation := self.nested_updates.pop(logical_id, None):
            yield from operation.clean_up()

    def reset_after_deletion(self) -> None:
        """Reset this object for a new stack with the same name. The deleted stack can still be described by its id."""
        if getattr(self, "status", None):
            self.status = "DELETE_COMPLETE"
            self.world.deleted_stacks[self.stack_id] = copy.copy(self)
        self.stack_id = self.world.arn("cloudformation", f"stack/{self.name}/{self.world.new_uuid()}")
        self.status = self.template = self.latest_template = self.parent = self.updated_at = None
        self.resources, self.deleted_resources, self.pending_cleanup = {}, {}, []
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
        first_call, first_point = len(world.functions.calls), len(world.functions.interrupter.interruption_points)

        def finish() -> None:
            result.ended_at = world.now()
            result.calls = world.functions.calls[first_call:]
            result.interruption_points = world.functions.interrupter.interruption_points[first_point:]
            result.losses = world.cloud.losses()[first_loss:]
            if self._running is result:
                self._running = None
            if self.status == "DELETE_COMPLETE":
                self.reset_after_deletion()
            result.ended.fire()

        def spawn() -> None:
            world.scheduler.spawn(process).then(finish)

        self._running = result
        if after:
            after.ended.then(spawn)
        else:
            spawn()
        return result


def _nested_result(result: Result, child: StackState) -> Result:
    """Return a result for the nested stack, which shares its lists of failures and requests with the root's result."""
    return replace(result, stack_id=child.stack_id)


def _expose_outputs(child: StackState, resource: Resource) -> None:
    resource.attributes = {f"Outputs.{name}": value for name, value in child.outputs.items()}


def _nested_stack_failure(child: StackState, participle: str) -> ResourceFailed:
    return ResourceFailed(f"Embedded stack {child.stack_id} was not successfully {participle}: {child.reason}")
