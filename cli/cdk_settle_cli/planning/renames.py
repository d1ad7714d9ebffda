"""Finds a delete and a create that together look like a renamed construct."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cdk_settle_handlers.deployed.drift import Examined
from cdk_settle_handlers.model.types import Values
from cdk_settle_handlers.runtime.errors import TerminalError
from cdk_settle_handlers.runtime.removal_rules import check_rename, rename_advice
from cdk_settle_handlers.runtime.teardown import DeleteAction, delete_action_for

from .causes import sentences
from .model import Action, Entry


def point_out(entries: Sequence[Entry], arriving: Mapping[str, Values], leaving: Sequence[Examined]) -> list[Entry]:
    """`arriving` has the properties of our resources that are new to the stack, by address."""
    likeness = {
        (entry.address, index): sum(
            value == old.declaration.wire.get(key) for key, value in arriving[entry.address].items()
        )
        for entry in entries
        for index, old in enumerate(leaving)
        if _is_made(entry, arriving) and old.declaration.resource.type == entry.type and old.live and old.live.exists
    }
    pairs: dict[str, int] = {}
    for address, index in sorted(likeness, key=lambda pair: -likeness[pair]):
        if address not in pairs and index not in pairs.values():
            pairs[address] = index

    retained = {entry.address for entry in entries if entry.action is Action.RETAIN}

    def judged(entry: Entry) -> Entry:
        try:
            for old in (leaving[index] for address, index in likeness if address == entry.address):
                if (
                    old.live
                    and old.declaration.address in retained
                    and delete_action_for(old.manager, old.live) is DeleteAction.DELETE
                ):
                    check_rename(old.manager, old.live, old.declaration.construct_path)
        except TerminalError as refusal:
            return replace(entry, action=Action.REFUSE, reason=str(refusal))
        if entry.address not in pairs:
            return entry
        old_one = leaving[pairs[entry.address]].declaration
        hint = f"This looks like {old_one.address} renamed. To keep that one, {rename_advice(old_one.construct_path)}."
        return replace(entry, reason=sentences(entry.reason, hint))

    return [judged(entry) for entry in entries]


def _is_made(entry: Entry, arriving: Mapping[str, Values]) -> bool:
    """With a fixed name, the create is refused, since the old one still has that name."""
    return entry.address in arriving and entry.action in (Action.CREATE, Action.REFUSE)
