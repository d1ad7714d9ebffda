"""Finds a delete and a create that together look like a renamed construct."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cdk_settle_handlers.deployed.findings import ResourceDrift
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.runtime.errors import TerminalError
from cdk_settle_handlers.runtime.removal_rules import advice_for_renamed_construct, refuse_rename_of_protected_resource
from cdk_settle_handlers.runtime.teardown import DeleteAction, delete_action_for

from .change_reasons import join_sentences
from .model import PlanAction, PlanEntry


def add_hints_for_renamed_constructs(
    entries: Sequence[PlanEntry], added: Mapping[str, ValuesByName], removed: Sequence[ResourceDrift]
) -> list[PlanEntry]:
    """Point out likely construct renames. `added` has the properties of the stack's new resources, by address."""
    similarity = {
        (entry.address, index): sum(
            value == old.declaration.template_properties.get(key) for key, value in added[entry.address].items()
        )
        for entry in entries
        for index, old in enumerate(removed)
        if _is_new_resource(entry, added)
        and old.declaration.resource.type == entry.type
        and old.live
        and old.live.exists
    }
    pairs: dict[str, int] = {}
    for address, index in sorted(similarity, key=lambda pair: -similarity[pair]):
        if address not in pairs and index not in pairs.values():
            pairs[address] = index

    retained = {entry.address for entry in entries if entry.action is PlanAction.RETAIN}

    def with_hint(entry: PlanEntry) -> PlanEntry:
        try:
            for old in (removed[index] for address, index in similarity if address == entry.address):
                if (
                    old.live
                    and old.declaration.address in retained
                    and delete_action_for(old.manager, old.live) is DeleteAction.DELETE
                ):
                    refuse_rename_of_protected_resource(old.manager, old.live, old.declaration.construct_path)
        except TerminalError as refusal:
            return replace(entry, action=PlanAction.REFUSE_DEPLOY, reason=str(refusal))
        if entry.address not in pairs:
            return entry
        original = removed[pairs[entry.address]].declaration
        hint = (
            f"This looks like {original.address} renamed. To keep that one, "
            f"{advice_for_renamed_construct(original.construct_path)}."
        )
        return replace(entry, reason=join_sentences(entry.reason, hint))

    return [with_hint(entry) for entry in entries]


def _is_new_resource(entry: PlanEntry, added: Mapping[str, ValuesByName]) -> bool:
    """Whether the plan entry creates a resource. A create that is refused for a name conflict counts too."""
    return entry.address in added and entry.action in (PlanAction.CREATE, PlanAction.REFUSE_DEPLOY)
