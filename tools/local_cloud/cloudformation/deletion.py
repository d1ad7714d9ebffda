"""Deletes resources and stacks, honouring their retention policies."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

from collections.abc import Collection

from ministack.core.responses import now_iso
from ministack.services import cloudformation

from local_cloud.cloudformation import providers
from local_cloud.cloudformation.stack import NESTED_STACK, Stack, failure_summary
from local_cloud.server.patching import Json

RETAINING = ("Retain", "RetainExceptOnCreate")
_GONE = ("DELETE_COMPLETE", "DELETE_SKIPPED")


async def delete_resource(
    stack: Stack, resource: Json, *, retain: bool, retaining: Collection[str] = RETAINING
) -> bool:
    """Returns whether the stack is rid of the resource. `retaining` is for the resources of a nested stack."""
    if retain:
        stack.report(resource, "DELETE_SKIPPED")
        return True
    stack.report(resource, "DELETE_IN_PROGRESS")
    try:
        if resource["PhysicalResourceId"] and resource["ResourceType"] == NESTED_STACK:
            if reason := await delete_stack(Stack.find(resource["PhysicalResourceId"]), retaining=retaining):
                raise RuntimeError(f"Embedded stack was not successfully deleted: {reason}")
        elif resource["PhysicalResourceId"]:
            await providers.delete(stack, resource)
    except Exception as error:
        stack.report(resource, "DELETE_FAILED", str(error))
        return False
    stack.report(resource, "DELETE_COMPLETE")
    return True


async def delete_resources(
    stack: Stack, *, retaining: Collection[str], keep: Collection[str] = (), force: bool = False
) -> str:
    """Deletes dependents first, and nothing that a surviving resource depends on. Returns the reason of a failure."""
    failed: list[str] = []
    needed: set[str] = set()
    for logical_id in stack.deletion_order():
        resource = stack.resources[logical_id]
        if resource["ResourceStatus"] in _GONE:
            continue
        if logical_id not in needed:
            retain = logical_id in keep or stack.policy(logical_id, "DeletionPolicy") in retaining
            if await delete_resource(stack, resource, retain=retain, retaining=retaining):
                continue
            failed.append(logical_id)
        needed |= stack.dependencies(logical_id)
        if force:
            stack.report(resource, "DELETE_SKIPPED")
    return failure_summary("delete", failed) if failed and not force else ""


async def delete_stack(
    stack: Stack, *, retaining: Collection[str] = RETAINING, keep: Collection[str] = (), force: bool = False
) -> str:
    """Returns the reason of a failure."""
    if stack.record["StackStatus"] == "DELETE_COMPLETE":
        return ""
    stack.set_status("DELETE_IN_PROGRESS", "User Initiated")
    if reason := await delete_resources(stack, retaining=retaining, keep=keep, force=force):
        stack.set_status("DELETE_FAILED", reason)
        return reason
    stack.publish_exports({})
    stack.record["DeletionTime"] = now_iso()
    stack.set_status("DELETE_COMPLETE")
    # The name is free again, and the deleted stack answers to its id for good.
    cloudformation._stacks[stack.id] = cloudformation._stacks.pop(stack.name)
    return ""
