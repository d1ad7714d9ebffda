"""A stack, as a test drives and inspects it."""

from __future__ import annotations

import string
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from cdk_settle_testing.cloudformation.operation import Operation, Options
from cdk_settle_testing.cloudformation.records import Json, Resource, Result
from cdk_settle_testing.cloudformation.template import Template, stringify
from cdk_settle_testing.core.scheduler import Process
from cdk_settle_testing.errors import ResourceFailed, UsageError

if TYPE_CHECKING:
    from cdk_settle_testing.world import World

UPDATABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "CREATE_FAILED", "UPDATE_FAILED")


class Stack:
    stack_id: str
    status: str | None
    """None while the stack does not exist."""
    template: Template | None
    resources: dict[str, Resource]
    leftovers: list[Resource]
    """Replaced or failed resources that the next clean-up deletes."""
    outputs: Json
    exports: Json
    updated_at: float | None

    def __init__(self, world: World, name: str) -> None:
        self.world = world
        self.name = name
        self._busy = False
        self._start_afresh()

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
        rollback: bool = True,
        fail: str | None = None,
        fail_after: float | None = None,
        fail_last: bool = False,
        cancel_after: float | None = None,
    ) -> Result:
        """Begin a deployment, for `World.wait` to finish."""
        if self.status == "ROLLBACK_COMPLETE":
            # As the CDK CLI does: such a stack can only be deleted.
            self._start_afresh()
        if self._busy or self.status not in (None, *UPDATABLE):
            raise UsageError(f"Stack:{self.stack_id} is in {self.status} state and can not be updated.")
        parsed = Template(self, template, parameters or {})
        if fail is not None and fail_after is None and fail not in parsed.resources:
            raise UsageError(f"fail={fail!r} is not in the template; fail_after= and fail_last= need no resource")
        if cancel_after is not None and self.status is None:
            raise UsageError("Only an update can be cancelled; use fail_after= to interrupt a create")
        for name, definition in parsed.resources.items():
            if name in self.resources and self.resources[name].type != definition["Type"]:
                raise UsageError(f"Update of resource type is not permitted. The new template modifies [{name}]")
        self.updated_at = self.world.now() if self.status else None
        self.status = "UPDATE_IN_PROGRESS" if self.status else "CREATE_IN_PROGRESS"
        result = Result(self.stack_id, self.status, self.world.now())
        options = Options(rollback, fail, fail_after, fail_last, cancel_after)
        return self._start(result, Operation(self, result).deploy(parsed, options))

    def start_destroy(self, *, retain: Collection[str] = ()) -> Result:
        if self._busy:
            raise UsageError(f"Stack {self.name} cannot be deleted while in status {self.status}")
        result = Result(self.stack_id, "DELETE_IN_PROGRESS", self.world.now())
        return self._start(result, Operation(self, result).destroy(retain))

    def physical_id(self, logical_id: str) -> str:
        return self.resources[logical_id].physical_id

    def attributes(self, logical_id: str) -> Json:
        return self.resources[logical_id].attributes

    def metadata(self, logical_id: str) -> Json:
        return self.resources[logical_id].metadata

    def invent_name(self, logical_id: str, limit: int = 255) -> str:
        """A name of the form that CloudFormation gives to what has none."""
        suffix = "".join(self.world.random.choices(string.ascii_uppercase + string.digits, k=12))
        return f"{self.name}-{logical_id}"[: limit - 13] + f"-{suffix}"

    def publish(self, template: Template) -> None:
        """Resolve the outputs and exports."""
        resolved = stringify(template.resolve(template.outputs))
        exports = {output["Export"]["Name"]: output["Value"] for output in resolved.values() if "Export" in output}
        self.check_exports_unused(exports)
        self.outputs = {name: output["Value"] for name, output in resolved.items()}
        self.exports = exports

    def check_exports_unused(self, exports: Json) -> None:
        """Refuse to change or drop an export that another stack imports."""
        for other in self.world.stacks.values():
            for name in sorted(other.template.imports if other.template else ()):
                if name in self.exports and exports.get(name) != self.exports[name]:
                    raise ResourceFailed(f"Export {name} cannot be changed or deleted as it is in use by {other.name}")

    def _start(self, result: Result, operation: Process[None]) -> Result:
        world = self.world
        first_call, first_point = len(world.functions.calls), len(world.points)

        def finish() -> None:
            result.ended_at = world.now()
            result.calls, result.points = world.functions.calls[first_call:], world.points[first_point:]
            self._busy = False
            if self.status == "DELETE_COMPLETE":
                self._start_afresh()
            result.ended.fire()

        self._busy = True
        world.scheduler.spawn(operation).then(finish)
        return result

    def _start_afresh(self) -> None:
        if previous_id := getattr(self, "stack_id", None):
            self.world.deleted_stacks[previous_id] = self.name
        self.stack_id = self.world.arn("cloudformation", f"stack/{self.name}/{self.world.new_uuid()}")
        self.status = None
        self.template = None
        self.resources = {}
        self.leftovers = []
        self.outputs = {}
        self.exports = {}
        self.created_at = self.world.now()
        self.updated_at = None
