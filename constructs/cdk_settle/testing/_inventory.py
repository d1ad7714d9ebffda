"""A stack's resources at one moment, nested ones included, and what differs between two moments."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cdk_settle_handlers.deployed import bookkeeping
from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE, Resource
from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.placeholders.generator import Placeholders
from cdk_settle_testing.placeholders.schemas import may_replace

from ._construct_paths import ConstructPaths
from ._results import Action, Change, Placeholder

Address = tuple[str, ...]
"""The logical ids of the nested stacks that lead to a resource, and then its own."""


@dataclass(frozen=True)
class Entry:
    path: str
    resource: Resource

    @property
    def identity(self) -> tuple[str, str]:
        return self.resource.type, self.resource.physical_id

    def change(self, action: Action) -> Change:
        return Change(path=self.path, type=self.resource.type, action=action)


Inventory = Mapping[Address, Entry]


def take(stack: Stack, paths: ConstructPaths, earlier: Inventory) -> Inventory:
    """After a rollback the stack can hold resources that only an earlier app knew the paths of."""
    return {
        address: Entry(paths.of_address(address) or _path_in(earlier, address, stack), replace(resource))
        for address, resource in _resources(stack)
        if resource.physical_id and not bookkeeping.includes(resource.logical_id, resource.type)
    }


def changes(before: Inventory, after: Inventory, retained: Sequence[Resource], region: str) -> Iterator[Change]:
    for address, entry in after.items():
        if address not in before:
            yield entry.change("create")
        elif action := _edit(before[address].resource, entry.resource, region):
            yield entry.change(action)
    let_go = {(one.type, one.physical_id) for one in retained}
    for address, entry in before.items():
        if address not in after:
            yield entry.change("retain" if entry.identity in let_go else "delete")


def placeholders(entries: Collection[Entry], ledger: Placeholders) -> Iterator[Placeholder]:
    for entry in entries:
        resource, gap = entry.resource, ledger.not_emulated_reasons.get(entry.resource.physical_id)
        if gap or resource.is_stub:
            yield Placeholder(name=entry.path, type=resource.type, reason=gap or "The type is not modelled.")
    for invention in ledger.entries_used_in([entry.resource.properties for entry in entries]):
        yield Placeholder(name=invention.name, type=invention.type, reason=invention.reason)


def _edit(old: Resource, new: Resource, region: str) -> Action | None:
    if old.physical_id != new.physical_id:
        return "replace"
    if old.properties == new.properties:
        return None
    is_uncertain = new.is_stub and may_replace(region, new.type, old.properties, new.properties)
    return "may-replace" if is_uncertain else "update"


def _resources(stack: Stack, parents: Address = ()) -> Iterator[tuple[Address, Resource]]:
    for logical_id, resource in stack.resources.items():
        yield (*parents, logical_id), resource
        if resource.type == NESTED_STACK_TYPE and (child := stack.world.find_stack(resource.physical_id)):
            yield from _resources(child, (*parents, logical_id))


def _path_in(earlier: Inventory, address: Address, stack: Stack) -> str:
    return earlier[address].path if address in earlier else "/".join([stack.name, *address])
