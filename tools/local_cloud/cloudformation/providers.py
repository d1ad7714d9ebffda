"""Creates, updates or deletes one resource through its provider: a Lambda, or the handler of a native type."""

import contextvars
import secrets
from collections.abc import Callable
from typing import Any

from ministack.core.concurrency import run_reentrant
from ministack.services.cloudformation import provisioners, stacks

from local_cloud.cloudformation import custom_resources
from local_cloud.cloudformation.custom_resources import is_custom
from local_cloud.cloudformation.stack import Stack
from local_cloud.server.patching import Json

# Types whose handlers call an API over the network, and so must leave the event loop free.
BLOCKING_TYPES: set[str] = set()

# MiniStack's way to say that a replacement kept its id: the function that removes the old one, and its arguments.
DeferredDelete = tuple[Callable[..., None], tuple[Any, ...], Json]


async def create(stack: Stack, resource: Json) -> None:
    if is_custom(resource):
        outcome = await custom_resources.send(stack, "Create", resource)
    else:
        # MiniStack derives generated names from this seed. AWS never gives the same name twice.
        resource["_name_seed"] = secrets.token_hex(4)
        arguments = resource["LogicalResourceId"], stack.tagged_properties(resource), stack.name
        outcome = await _native(resource, [], provisioners._provision_resource, *arguments)
    resource["PhysicalResourceId"], resource["Attributes"] = outcome


async def update(stack: Stack, resource: Json, old_stack: Stack, old: Json) -> list[DeferredDelete]:
    deferred: list[DeferredDelete] = []
    if is_custom(resource):
        outcome = await custom_resources.send(stack, "Update", resource, old)
    else:
        change = old_stack.tagged_properties(old), stack.tagged_properties(resource)
        arguments = old["PhysicalResourceId"], *change, stack.name, old["LogicalResourceId"], old["Attributes"]
        outcome = await _native(resource, deferred, provisioners._update_resource, *arguments)
    resource["PhysicalResourceId"], resource["Attributes"] = outcome
    return deferred


async def delete(stack: Stack, resource: Json) -> None:
    if is_custom(resource):
        await custom_resources.send(stack, "Delete", resource)
    else:
        arguments = resource["PhysicalResourceId"], resource["Properties"], stack.name, resource["LogicalResourceId"]
        await _native(resource, [], provisioners._delete_resource, *arguments)


async def _native(resource: Json, deferred: list[DeferredDelete], action: Callable[..., Any], *arguments: Any) -> Any:
    kind = resource["ResourceType"]

    def call() -> Any:
        provisioners._NAME_SEED.set(resource.get("_name_seed", ""))
        deferred_deletes: contextvars.ContextVar[Any] = provisioners._DEFERRED_PREDECESSOR_DELETES
        deferred_deletes.set(deferred)
        outcome = action(kind, *arguments)
        resource["_name_seed"] = provisioners._NAME_SEED.get()
        return outcome

    if kind in BLOCKING_TYPES or stacks._runs_on_worker_thread(kind):
        return await run_reentrant(call)
    return contextvars.copy_context().run(call)
