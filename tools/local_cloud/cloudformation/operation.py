"""One create or update of one stack: apply, then either clean up, or revert and clean up."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from ministack.services import cloudformation
from ministack.services.cloudformation import engine, handlers, stacks

from local_cloud.cloudformation import nesting, providers
from local_cloud.cloudformation.custom_resources import is_custom
from local_cloud.cloudformation.deletion import RETAINING, delete_resource, delete_resources
from local_cloud.cloudformation.stack import NESTED_STACK, ResourceFailed, Stack, failure_summary
from local_cloud.server.patching import Json

CLEAN_UP_ATTEMPTS = 3
_RESTORED = ("_template", "_template_body", "_resolved_params", "_conditions", "Parameters", "Tags", "Outputs")


class OperationFailed(Exception):
    """Carries the stack's status reason."""


@dataclass
class Change:
    """What an operation did to one resource."""

    new: Json
    old: Json | None
    needs_revert: bool = False
    nested: "Operation | None" = None
    deferred: list[providers.DeferredDelete] = field(default_factory=list)
    # What must go if the operation is rolled back.
    made: list[Json] = field(default_factory=list)


class Operation:
    def __init__(self, stack: Stack, snapshot: Json | None, imports: Json | None = None) -> None:
        self.stack = stack
        self.before = Stack(stack.name, stack.id, snapshot) if snapshot else None
        # The view that this operation applied, which outlives a revert.
        self._applied = Stack(stack.name, stack.id, dict(stack.record))
        self._imports = imports or {}
        self._changes: dict[str, Change] = {}
        self._exports: Json = {}

    @property
    def verb(self) -> str:
        return "UPDATE" if self.before else "CREATE"

    async def apply(self) -> None:
        stack = self.stack
        try:
            for logical_id in stack.creation_order():
                await asyncio.sleep(0)
                await self._apply_resource(logical_id)
                if stack.record.pop("_cancel_requested", False):
                    raise OperationFailed("User Initiated")
            self._resolve_outputs()
        except Exception as error:
            raise OperationFailed(str(error)) from error
        if self.before:
            stack.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
        else:
            stack.publish_exports(self._exports)
            stack.set_status("CREATE_COMPLETE")

    async def clean_up(self) -> None:
        """Deletes what an update replaced or removed, dependents first."""
        if not self.before:
            return
        declared = self.stack.creation_order()
        for logical_id in self.before.deletion_order():
            old, change = self.before.resources[logical_id], self._changes.get(logical_id)
            if logical_id not in declared:
                await self._discard(old, self.before.policy(logical_id, "DeletionPolicy") in RETAINING)
                del self.stack.resources[logical_id]
            elif change and change.nested and change.old:
                await change.nested.clean_up()
            elif change:
                retain = self.stack.policy(logical_id, "UpdateReplacePolicy") in RETAINING
                if old["PhysicalResourceId"] not in ("", change.new["PhysicalResourceId"]):
                    await self._discard(old, retain)
                elif not retain:
                    for delete, args, kwargs in change.deferred:
                        delete(*args, **kwargs)
        self.stack.publish_exports(self._exports)
        self.stack.set_status("UPDATE_COMPLETE")

    async def roll_back(self, reason: str, *, retaining: Collection[str], skip: Collection[str] = ()) -> None:
        """Undoes the operation. After UPDATE_ROLLBACK_FAILED it may be called again."""
        if not self.before:
            self.stack.set_status("ROLLBACK_IN_PROGRESS", reason)
            failure = await delete_resources(self.stack, retaining=retaining, keep=self._imports)
            self.stack.set_status("ROLLBACK_FAILED" if failure else "ROLLBACK_COMPLETE", failure)
        elif await self._revert(self.before, reason, skip):
            await self._discard_what_was_made(retaining)

    async def _apply_resource(self, logical_id: str) -> None:
        stack, definition = self.stack, self.stack.definitions[logical_id]
        old = self.before.resources.get(logical_id) if self.before else None
        if old and old["ResourceStatus"] == "CREATE_FAILED":
            old = None  # Left by an operation without rollback.
        blank = {"LogicalResourceId": logical_id, "PhysicalResourceId": "", "Properties": {}, "Attributes": {}}
        new = stack.resources[logical_id] = (old or blank) | {"ResourceType": definition["Type"]}
        change = Change(new, old)
        verb = "UPDATE" if old else "CREATE"
        try:
            self._resolve_properties(new, definition)
            if old and self.before and self._is_unchanged(new, self.before, old):
                if definition.get("Metadata") != self.before.definitions.get(logical_id, {}).get("Metadata"):
                    stack.report(new, "UPDATE_COMPLETE")
                return
            self._changes[logical_id] = change
            stack.report(new, f"{verb}_IN_PROGRESS")
            await self._provision(change)
        except Exception as error:
            if isinstance(error, ResourceFailed):
                self._note_if_made(change, error.physical_id)
                new["PhysicalResourceId"] = new["PhysicalResourceId"] or error.physical_id
            stack.report(new, f"{verb}_FAILED", str(error))
            raise OperationFailed(failure_summary(verb.lower(), [logical_id])) from error
        stack.report(new, f"{verb}_COMPLETE")

    def _resolve_properties(self, resource: Json, definition: Json) -> None:
        resolved = self.stack.resolve(definition.get("Properties") or {})
        given = {name: value for name, value in resolved.items() if value is not engine._NO_VALUE}
        resource["Properties"], _ = engine._resolve_dynamic_references(
            given, None, reuse_ssm=False, reuse_secrets=False
        )

    def _is_unchanged(self, new: Json, before: Stack, old: Json) -> bool:
        if new["ResourceType"] != old["ResourceType"]:
            raise ValueError("Update of resource type is not permitted.")
        if is_custom(new) and new["Properties"].get("ServiceToken") != old["Properties"].get("ServiceToken"):
            raise ValueError("Modifying service token is not allowed.")
        same = self.stack.tagged_properties(new) == before.tagged_properties(old)
        return same and old["ResourceStatus"] != "UPDATE_FAILED"

    async def _provision(self, change: Change) -> None:
        stack, new, old = self.stack, change.new, change.old
        logical_id = new["LogicalResourceId"]
        if new["ResourceType"] == NESTED_STACK:
            await self._provision_nested(change)
        elif old and self.before:
            # A provider that fails may have changed something first; a native handler has not.
            change.needs_revert = is_custom(new)
            change.deferred = await providers.update(stack, new, self.before, old)
            change.needs_revert = new["PhysicalResourceId"] == old["PhysicalResourceId"]
        elif logical_id in self._imports:
            adoption = stack.id, stack.name, logical_id, new["ResourceType"], self._imports[logical_id]
            new["PhysicalResourceId"], new["Attributes"] = stacks._adopt_resource(*adoption)
            return
        else:
            await providers.create(stack, new)
        self._note_if_made(change, new["PhysicalResourceId"])

    async def _provision_nested(self, change: Change) -> None:
        child, snapshot = nesting.prepare(self.stack, change.new)
        change.nested, change.needs_revert = Operation(child, snapshot), snapshot is not None
        change.new["PhysicalResourceId"] = child.id
        try:
            await change.nested.apply()
        except OperationFailed as failure:
            child.set_status(f"{change.nested.verb}_FAILED", str(failure))
            reason = f"Embedded stack {child.id} was not successfully {change.nested.verb.lower()}d: {failure}"
            raise ResourceFailed(reason, child.id) from failure
        outputs = child.record["Outputs"]
        change.new["Attributes"] = {f"Outputs.{output['OutputKey']}": output["OutputValue"] for output in outputs}

    @staticmethod
    def _note_if_made(change: Change, physical_id: str) -> None:
        if not change.old or change.old["PhysicalResourceId"] != physical_id:
            change.made.append(change.new | {"PhysicalResourceId": physical_id})

    def _resolve_outputs(self) -> None:
        stack, record = self.stack, self.stack.record
        template = record["_template"]
        scope = stack.resources, record["_resolved_params"], template.get("Mappings", {}), stack.name, stack.id
        outputs, self._exports = stacks._resolve_stack_outputs(
            template.get("Outputs", {}), record["_conditions"], *scope
        )
        for name, export in cloudformation._exports.items():
            if export["StackId"] != stack.id and name in self._exports:
                raise ValueError(f"Export with name {name} is already exported by stack {export['StackId']}")
            if export["StackId"] == stack.id and self._exports.get(name) != export and (users := _importers(name)):
                raise ValueError(f"Cannot update or delete export {name} as it is in use by {', '.join(users)}")
        record["Outputs"] = outputs

    async def _revert(self, before: Stack, reason: str, skip: Collection[str]) -> bool:
        """Sends what was changed in place back to its old properties. Returns whether all of it went back."""
        stack = self.stack
        stack.set_status("UPDATE_ROLLBACK_IN_PROGRESS", reason)
        stack.record.update({key: before.record[key] for key in _RESTORED})
        for logical_id in before.creation_order():
            change = self._changes.get(logical_id)
            if logical_id in before.resources:
                old = stack.resources[logical_id] = before.resources[logical_id]
            if not change or not change.old:
                continue
            try:
                if change.needs_revert and logical_id not in skip:
                    stack.report(old, "UPDATE_IN_PROGRESS")
                    await self._revert_resource(change, old)
            except Exception as error:
                stack.report(old, "UPDATE_FAILED", str(error))
                stack.record["_rollback_failed"] = {logical_id: {}}
                stack.set_status("UPDATE_ROLLBACK_FAILED", failure_summary("update", [logical_id]))
                return False
            change.needs_revert = False
            stack.report(old, "UPDATE_COMPLETE")
        stack.set_status("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
        return True

    async def _revert_resource(self, change: Change, old: Json) -> None:
        if (nested := change.nested) and nested.before:
            if not await nested._revert(nested.before, "Initiated by parent stack", ()):
                raise RuntimeError(f"Embedded stack {nested.stack.id} was not successfully updated.")
            return
        applied = change.new | {"PhysicalResourceId": old["PhysicalResourceId"]}
        deferred = await providers.update(self.stack, old, self._applied, applied)
        if old["PhysicalResourceId"] != applied["PhysicalResourceId"]:
            change.made.append(applied)
        else:
            for delete, args, kwargs in deferred:
                delete(*args, **kwargs)

    async def _discard_what_was_made(self, retaining: Collection[str]) -> None:
        for logical_id, change in reversed(self._changes.items()):
            if change.nested and change.old:
                await change.nested._discard_what_was_made(retaining)
            retain = not change.old and self._applied.policy(logical_id, "DeletionPolicy") in retaining
            for resource in change.made:
                await self._discard(resource, retain, retaining)
        if self.before:
            self.stack.record["_resources"] = self.before.resources
        self.stack.set_status("UPDATE_ROLLBACK_COMPLETE")

    async def _discard(self, resource: Json, retain: bool, retaining: Collection[str] = RETAINING) -> None:
        """A clean-up that keeps failing abandons the resource, and the stack's operation still succeeds."""
        for _ in range(CLEAN_UP_ATTEMPTS):
            if await delete_resource(self.stack, dict(resource), retain=retain, retaining=retaining):
                return


def _importers(export_name: str) -> list[str]:
    return [
        record["StackName"]
        for record in cloudformation._stacks.values()
        if record["StackStatus"] not in ("DELETE_COMPLETE", "ROLLBACK_COMPLETE")
        and export_name in handlers._imported_export_names(record, record["StackName"])
    ]
