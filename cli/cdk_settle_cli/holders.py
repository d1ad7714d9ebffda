"""Finds the stack that holds a live resource, with one listing for each stack."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model import markers
from cdk_settle_handlers.model.markers import CLOUDFORMATION_STACK_TAG
from cdk_settle_handlers.runtime.live import Live
from cdk_settle_handlers.runtime.ownership import Owner


@dataclass(frozen=True)
class Holder:
    stack: DeployedStack
    logical_id: str
    failed_to_delete: bool = False

    def __str__(self) -> str:
        return str(Owner(self.stack.id, self.logical_id))


class Holders:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._stacks: dict[str, DeployedStack | None] = {}

    def of(self, live: Live, *, ask_every_stack: bool = False) -> Holder | None:
        """Only the stacks that its tags name are asked, unless the marker that names one is missing."""
        marked = self._tagged_stack(live, markers.STACK)
        if holder := _listing(live, filter(None, (marked, self._tagged_stack(live, CLOUDFORMATION_STACK_TAG)))):
            return holder
        if marked and self._is_changing(marked):
            # It may be a new one whose id the stack does not know yet, or an old one that a rollback needs.
            return Holder(marked, live.tags.get(markers.LOGICAL_ID, ""))
        return _listing(live, self._every_stack) if ask_every_stack or markers.STACK not in live.tags else None

    def has_address(self, live: Live) -> bool:
        """Whether the stack that its markers name still has a resource of that logical id."""
        stack = self._tagged_stack(live, markers.STACK)
        return bool(stack and live.tags.get(markers.LOGICAL_ID) in stack.resources)

    def why_orphaned(self, live: Live) -> str:
        if markers.STACK not in live.tags:
            return "no stack lists it"
        stack = self._tagged_stack(live, markers.STACK)
        if stack is None:
            return "its stack is deleted"
        if live.tags.get(markers.LOGICAL_ID) in stack.resources:
            return "its stack holds another at this address"
        return "it was removed from its stack"

    @cached_property
    def _every_stack(self) -> list[DeployedStack]:
        return [self._stacks.get(stack.id) or stack for stack in DeployedStack.all(self._account)]

    def _is_changing(self, stack: DeployedStack) -> bool:
        root = self._stack(stack.root_id)
        return stack.is_busy or bool(root and root.is_busy)

    def _tagged_stack(self, live: Live, key: str) -> DeployedStack | None:
        # Anyone can write a tag, and CloudFormation rejects what is no stack id of this Region and account.
        _, partition, _, region, account = live.arn.split(":")[:5]
        stack_id = live.tags.get(key, "")
        here = stack_id.startswith(f"arn:{partition}:cloudformation:{region}:{account}:stack/")
        return self._stack(stack_id) if here else None

    def _stack(self, stack_id: str) -> DeployedStack | None:
        if stack_id not in self._stacks:
            self._stacks[stack_id] = DeployedStack.find(self._account, stack_id)
        return self._stacks[stack_id]


def _listing(live: Live, stacks: Iterable[DeployedStack]) -> Holder | None:
    model = next(kind.model for kind in KINDS.values() if kind.model.is_id(live.id))
    # The type too: a native physical id can be a name, which a resource of another service may share.
    types = (model.type_name, model.native_type_name)
    for stack in stacks:
        for physical_id in (live.id, live.name if model.native_id_is_name else live.id):
            if (resource := stack.by_physical_id.get(physical_id)) and resource.type in types:
                return Holder(stack, resource.logical_id, resource.status == "DELETE_FAILED" and not stack.is_busy)
    return None
