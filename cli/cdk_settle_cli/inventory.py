"""The live resources of a Region, and who holds each."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model import markers
from cdk_settle_handlers.runtime.live import Live
from cdk_settle_handlers.runtime.ownership import Owner

from .holders import Holders


class Ownership(StrEnum):
    HELD = "held"
    RETIRING = "retiring"
    """It was replaced, and its stack deletes it once its work has ended."""
    ORPHAN = "orphan"
    UNMARKED = "unmarked"


@dataclass(frozen=True)
class Item:
    type: str
    id: str
    arn: str
    name: str
    state: str
    ownership: Ownership
    stack: str | None = None
    stack_id: str | None = None
    logical_id: str | None = None
    adopted: bool = False
    reason: str | None = None
    """Why no stack holds it."""


def take(account: Account, *, orphans_only: bool = False, unmarked_too: bool = False) -> list[Item]:
    holders = Holders(account)
    items = (
        item_for(type_name, live, holders)
        for type_name in KINDS
        for live in account.manager(type_name).search()
        if unmarked_too or live.has_marker_tags
    )
    return sorted(
        (item for item in items if not (orphans_only and item.ownership in (Ownership.HELD, Ownership.RETIRING))),
        key=lambda item: (item.stack is None, item.stack or "", item.logical_id or "", item.arn),
    )


def item_for(type_name: str, live: Live, holders: Holders) -> Item:
    seen = (type_name, live.id, live.arn, live.name, live.state)
    if not live.has_marker_tags:
        return Item(*seen, Ownership.UNMARKED)
    if (since := markers.retiring_since(live.tags)) and (owner := Owner.of(live.tags)) and holders.has_address(live):
        reason = f"it was replaced at {since:%Y-%m-%d %H:%M} UTC, and is deleted once its work has ended"
        return Item(*seen, Ownership.RETIRING, owner.stack_name, owner.stack_id, owner.logical_id, reason=reason)
    holder = holders.of(live)
    stack_id = holder.stack.id if holder else live.tags.get(markers.STACK)
    return Item(
        *seen,
        Ownership.HELD if holder else Ownership.ORPHAN,
        stack=stack_id and Owner(stack_id, "").stack_name,
        stack_id=stack_id,
        logical_id=holder.logical_id if holder else live.tags.get(markers.LOGICAL_ID),
        adopted=markers.is_adopted(live.tags),
        reason=None if holder else holders.why_orphaned(live),
    )
