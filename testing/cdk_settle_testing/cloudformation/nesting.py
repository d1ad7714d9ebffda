"""A nested stack as a resource of its parent. The root decides when it cleans up, and whether it rolls back."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from cdk_settle_testing.cloudformation.records import Options, Resource, Result
from cdk_settle_testing.cloudformation.sources import download, parse
from cdk_settle_testing.cloudformation.template import Template
from cdk_settle_testing.core.scheduler import Process, Signal
from cdk_settle_testing.errors import ResourceFailed, UsageError
from cdk_settle_testing.iam.live import tag_map

if TYPE_CHECKING:
    from cdk_settle_testing.cloudformation.removal import Keeps
    from cdk_settle_testing.cloudformation.stack import Stack

TYPE = "AWS::CloudFormation::Stack"


def apply(parent: Stack, result: Result, resource: Resource, options: Options, cancel: Signal) -> Process[None]:
    """Create the nested stack, or update it as far as its clean-up."""
    world, properties = parent.world, resource.properties
    existing = world.cloudformation.find(resource.physical_id)
    child = existing or world.stack(parent.invent_name(resource.logical_id, 128))
    try:
        body = parse(download(world.cloud, properties["TemplateURL"]))
        template = Template(child, body, properties.get("Parameters", {}), tag_map(properties.get("Tags")))
        child.check_types(template)
    except UsageError as error:
        raise ResourceFailed(str(error)) from None
    child.parent, resource.physical_id = parent, child.stack_id
    # The test's faults are aimed at the root.
    inherited = Options(options.rollback, retain_except_on_create=options.retain_except_on_create)
    operation = child.begin(_part_of(result, child), template, inherited)
    if existing:
        parent.nested_updates[resource.logical_id] = operation
    parent.report(resource, resource.status)  # With its id, by which `cdk` finds the nested stack's events.
    cancel.then(lambda: operation.cancel("Initiated by parent stack"))
    if not (yield from operation.go_forward()):
        operation.stop()
        raise _failure(child, "updated" if existing else "created")
    _expose_outputs(child, resource)


def revert(parent: Stack, resource: Resource, skip: Collection[str]) -> Process[None]:
    if operation := parent.nested_updates.get(resource.logical_id):
        if not (yield from operation.revert(skip)):
            raise _failure(operation.stack, "updated")
        _expose_outputs(operation.stack, resource)


def delete(parent: Stack, result: Result, resource: Resource, keeps: Keeps) -> Process[None]:
    if child := parent.world.cloudformation.find(resource.physical_id):
        yield from child.delete(_part_of(result, child), keeps=keeps)
        if child.status != "DELETE_COMPLETE":
            raise _failure(child, "deleted")
        child.start_afresh()


def _part_of(result: Result, child: Stack) -> Result:
    """It shares the lists of failures, requests and resources with the root's result."""
    return replace(result, stack_id=child.stack_id)


def _expose_outputs(child: Stack, resource: Resource) -> None:
    resource.attributes = {f"Outputs.{name}": value for name, value in child.outputs.items()}


def _failure(child: Stack, participle: str) -> ResourceFailed:
    return ResourceFailed(f"Embedded stack {child.stack_id} was not successfully {participle}: {child.reason}")
