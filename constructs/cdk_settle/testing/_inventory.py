"""Records the resources of a stack and its nested stacks, and compares two such records."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cdk_settle_handlers.deployed import helper_resources
from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE, StackResource
from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.placeholders.generator import Placeholders
from cdk_settle_testing.placeholders.schemas import change_may_require_replacement

from ._construct_paths import ConstructPaths
from ._results import Change, Placeholder, ResourceChangeAction

LogicalIdPathThroughNestedStacks = tuple[str, ...]
"""The logical ids of the enclosing nested stacks, and then the resource's own logical id."""


@dataclass(frozen=True)
class StackResourceSnapshot:
    path: str
    resource: StackResource

    @property
    def type_and_id(self) -> tuple[str, str]:
        return self.resource.type, self.resource.physical_id

    def to_resource_change(self, action: ResourceChangeAction) -> Change:
        return Change(path=self.path, type=self.resource.type, action=action)


StackResourceSnapshots = Mapping[LogicalIdPathThroughNestedStacks, StackResourceSnapshot]


def snapshot_stack_resources(
    stack: Stack, paths: ConstructPaths, earlier: StackResourceSnapshots
) -> StackResourceSnapshots:
    """Record the stack's resources. After a rollback, some construct paths are known only from `earlier`."""
    return {
        address: StackResourceSnapshot(
            paths.path_of_resource_in_nested_stacks(address)
            or _construct_path_from_previous_deploy(earlier, address, stack),
            replace(resource),
        )
        for address, resource in _resources_including_nested_stacks(stack)
        if resource.physical_id and not helper_resources.is_helper_resource(resource.logical_id, resource.type)
    }


def resource_changes_between(
    before: StackResourceSnapshots, after: StackResourceSnapshots, retained: Sequence[StackResource], region: str
) -> Iterator[Change]:
    for address, entry in after.items():
        if address not in before:
            yield entry.to_resource_change("create")
        elif action := _classify_resource_change(before[address].resource, entry.resource, region):
            yield entry.to_resource_change(action)
    retained_ids = {(one.type, one.physical_id) for one in retained}
    for address, entry in before.items():
        if address not in after:
            yield entry.to_resource_change("retain" if entry.type_and_id in retained_ids else "delete")


def placeholders_for_unemulated_resources(
    entries: Collection[StackResourceSnapshot], ledger: Placeholders
) -> Iterator[Placeholder]:
    for entry in entries:
        resource, gap = entry.resource, ledger.not_emulated_reasons.get(entry.resource.physical_id)
        if gap or resource.is_stub:
            yield Placeholder(name=entry.path, type=resource.type, reason=gap or "The type is not modelled.")
    for invention in ledger.find_in_properties([entry.resource.properties for entry in entries]):
        yield Placeholder(name=invention.name, type=invention.type, reason=invention.reason)


def _classify_resource_change(old: StackResource, new: StackResource, region: str) -> ResourceChangeAction | None:
    if old.physical_id != new.physical_id:
        return "replace"
    if old.properties == new.properties:
        return None
    is_uncertain = new.is_stub and change_may_require_replacement(region, new.type, old.properties, new.properties)
    return "may-replace" if is_uncertain else "update"


def _resources_including_nested_stacks(
    stack: Stack, parents: LogicalIdPathThroughNestedStacks = ()
) -> Iterator[tuple[LogicalIdPathThroughNestedStacks, StackResource]]:
    for logical_id, resource in stack.resources.items():
        yield (*parents, logical_id), resource
        if resource.type == NESTED_STACK_TYPE and (child := stack.emulator.find_stack(resource.physical_id)):
            yield from _resources_including_nested_stacks(child, (*parents, logical_id))


def _construct_path_from_previous_deploy(
    earlier: StackResourceSnapshots, address: LogicalIdPathThroughNestedStacks, stack: Stack
) -> str:
    return earlier[address].path if address in earlier else "/".join([stack.name, *address])
