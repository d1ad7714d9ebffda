"""Lists the live resources of a Region, each with the stack that it belongs to."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model import markers
from cdk_settle_handlers.runtime.live import LiveResource
from cdk_settle_handlers.runtime.ownership import ResourceOwner

from .owning_stacks import OwningStackFinder


class ResourceOwnership(StrEnum):
    IN_STACK = "held"
    REPLACED_AWAITING_DELETION = "retiring"
    """The resource was replaced, and its stack deletes it once its running work has ended."""
    ORPHAN = "orphan"
    NO_OWNERSHIP_TAGS = "unmarked"


@dataclass(frozen=True)
class InventoryResource:
    type: str
    id: str
    arn: str
    name: str
    state: str
    ownership: ResourceOwnership
    stack: str | None = None
    stack_id: str | None = None
    logical_id: str | None = None
    adopted: bool = False
    reason: str | None = None
    """Why the resource belongs to no stack."""


def list_resources(
    account: Account, *, orphans_only: bool = False, include_unmarked: bool = False
) -> list[InventoryResource]:
    finder = OwningStackFinder(account)
    items = (
        describe_resource_with_ownership(type_name, live, finder)
        for type_name in KINDS
        for live in account.create_resource_manager(type_name).search()
        if include_unmarked or live.has_marker_tags
    )
    return sorted(
        (
            item
            for item in items
            if not (
                orphans_only
                and item.ownership in (ResourceOwnership.IN_STACK, ResourceOwnership.REPLACED_AWAITING_DELETION)
            )
        ),
        key=lambda item: (item.stack is None, item.stack or "", item.logical_id or "", item.arn),
    )


def describe_resource_with_ownership(
    type_name: str, live: LiveResource, finder: OwningStackFinder
) -> InventoryResource:
    seen = (type_name, live.id, live.arn, live.name, live.state)
    if not live.has_marker_tags:
        return InventoryResource(*seen, ResourceOwnership.NO_OWNERSHIP_TAGS)
    if (
        (since := markers.time_tagged_for_deletion(live.tags))
        and (owner := ResourceOwner.of(live.tags))
        and finder.stack_still_has_logical_id(live)
    ):
        reason = f"it was replaced at {since:%Y-%m-%d %H:%M} UTC, and is deleted once its work has ended"
        return InventoryResource(
            *seen,
            ResourceOwnership.REPLACED_AWAITING_DELETION,
            owner.stack_name,
            owner.stack_id,
            owner.logical_id,
            reason=reason,
        )
    owning_stack = finder.find(live)
    stack_id = owning_stack.stack.id if owning_stack else live.tags.get(markers.STACK_ID_TAG)
    return InventoryResource(
        *seen,
        ResourceOwnership.IN_STACK if owning_stack else ResourceOwnership.ORPHAN,
        stack=stack_id and ResourceOwner(stack_id, "").stack_name,
        stack_id=stack_id,
        logical_id=owning_stack.logical_id if owning_stack else live.tags.get(markers.LOGICAL_ID_TAG),
        adopted=markers.is_tagged_as_adopted(live.tags),
        reason=None if owning_stack else finder.why_orphaned(live),
    )
