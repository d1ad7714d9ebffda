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
from ._results import Action, Change, Placeholder

Address = tuple[str, ...]
"""The logical ids of the enclosing nested stacks, and then the resource's own logical id."""


@dataclass(frozen=True)
class RecordedResource:
    path: str
    resource: StackResource

    @property
    def type_and_id(self) -> tuple[str, str]:
        return self.resource.type, self.resource.physical_id

    def change(self, action: Action) -> Change:
        return Change(path=self.path, type=self.resource.type, action=action)


Inventory = Mapping[Address, RecordedResource]


def record_resources(stack: Stack, paths: ConstructPaths, earlier: Inventory) -> Inventory:
    """Record the stack's resources. After a rollback, some construct paths are known only from `earlier`."""
    return {
        address: RecordedResource(
            paths.of_address(address) or _earlier_path(earlier, address, stack), replace(resource)
        )
        for address, resource in _resources_with_nested(stack)
        if resource.physical_id and not helper_resources.is_helper_resource(resource.logical_id, resource.type)
    }


def changes(before: Inventory, after: Inventory, retained: Sequence[StackResource], region: str) -> Iterator[Change]:
    for address, entry in after.items():
        if address not in before:
            yield entry.change("create")
        elif action := _action_between(before[address].resource, entry.resource, region):
            yield entry.change(action)
    retained_ids = {(one.type, one.physical_id) for one in retained}
    for address, entry in before.items():
        if address not in after:
            yield entry.change("retain" if entry.type_and_id in retained_ids else "delete")


def placeholders(entries: Collection[RecordedResource], ledger: Placeholders) -> Iterator[Placeholder]:
    for entry in entries:
        resource, gap = entry.resource, ledger.not_emulated_reasons.get(entry.resource.physical_id)
        if gap or resource.is_stub:
            yield Placeholder(name=entry.path, type=resource.type, reason=gap or "The type is not modelled.")
    for invention in ledger.find_in_properties([entry.resource.properties for entry in entries]):
        yield Placeholder(name=invention.name, type=invention.type, reason=invention.reason)


def _action_between(old: StackResource, new: StackResource, region: str) -> Action | None:
    if old.physical_id != new.physical_id:
        return "replace"
    if old.properties == new.properties:
        return None
    is_uncertain = new.is_stub and change_may_require_replacement(region, new.type, old.properties, new.properties)
    return "may-replace" if is_uncertain else "update"


def _resources_with_nested(stack: Stack, parents: Address = ()) -> Iterator[tuple[Address, StackResource]]:
    for logical_id, resource in stack.resources.items():
        yield (*parents, logical_id), resource
        if resource.type == NESTED_STACK_TYPE and (child := stack.emulator.find_stack(resource.physical_id)):
            yield from _resources_with_nested(child, (*parents, logical_id))


def _earlier_path(earlier: Inventory, address: Address, stack: Stack) -> str:
    return earlier[address].path if address in earlier else "/".join([stack.name, *address])
