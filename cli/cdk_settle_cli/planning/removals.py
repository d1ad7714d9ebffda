"""Plans what happens to a cdk-settle resource that is removed from its stack or replaced."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from cdk_settle_handlers.deployed.findings import ResourceDrift
from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.runtime.decision import WriteTrigger, list_destroyed_items
from cdk_settle_handlers.runtime.live import LiveResource
from cdk_settle_handlers.runtime.manager import AnyResourceManager
from cdk_settle_handlers.runtime.removal_rules import (
    DestructiveEffectsByVerdict,
    decide_on_cleanup_phase_delete,
    max_wait_for_workloads,
    removal_refused_error,
    still_awaiting_deletion_message,
)
from cdk_settle_handlers.runtime.teardown import DeleteAction, delete_action_for, not_owned_reason

from . import change_reasons
from .model import PlanAction, PlanEntry


def plan_resource_removal(
    deployed: ResourceDrift, *, retained: bool, successor: ResourceModel | None = None, staying: Collection[str] = ()
) -> PlanEntry:
    """Plan a resource's removal. `staying` has the physical ids of the remaining resources that use the resource."""
    manager = deployed.manager.for_request(replace(deployed.manager.request, replacement_declaration=successor))
    action, reason = _plan_action_for_delete_request(manager, deployed.live, retained)
    to_delete = [deployed.live] if action is PlanAction.DELETE and deployed.live else []
    if successor:
        forecasts = (
            _describe_what_deletion_destroys(
                manager, one, decide_on_cleanup_phase_delete(manager, one, WriteTrigger.REPLACEMENT)
            )
            for one in to_delete
        )
        reason = change_reasons.join_sentences(reason, *forecasts)
    elif not retained:
        for live in [*to_delete, *deployed.awaiting_deletion]:
            judgement = decide_on_cleanup_phase_delete(manager, live, WriteTrigger.REMOVAL, staying)
            if judgement.refused:
                refusal = removal_refused_error(
                    manager, live, judgement.refused_or_awaited, deployed.declaration.construct_path
                )
                action, reason = PlanAction.REFUSE_DEPLOY, str(refusal)
                break
            reason = change_reasons.join_sentences(reason, _describe_what_deletion_destroys(manager, live, judgement))
    elif deployed.awaiting_deletion:
        why = still_awaiting_deletion_message(manager, deployed.awaiting_deletion[0])
        reason = f"{reason} The deploy {describe_max_wait_for_workloads(manager)}, and is then refused: {why}"
    existing = deployed.declaration.resource
    return PlanEntry(deployed.declaration.address, existing.type, action, existing.physical_id, reason=reason)


def describe_max_wait_for_workloads(manager: AnyResourceManager) -> str:
    return f"waits {max_wait_for_workloads(manager.desired) // 60} minutes"


def _plan_action_for_delete_request(
    manager: AnyResourceManager, live: LiveResource | None, retained: bool
) -> tuple[PlanAction, str | None]:
    """A Delete request has the deployed properties, so those decide what happens to the resource."""
    if live is None or live.is_deleting_or_deleted:
        return PlanAction.STOP_TRACKING, f"{live.name if live else 'it'} is already gone."
    if retained:
        return PlanAction.RETAIN, f"{live.name} stays, as an orphan."
    match delete_action_for(manager, live):
        case DeleteAction.LEAVE_ALONE:
            return PlanAction.STOP_TRACKING, f"{live.name} is left alone: {not_owned_reason(manager, live)}."
        case DeleteAction.REMOVE_MARKER_TAGS:
            return PlanAction.RELEASE_OWNERSHIP, f"{live.name} was only adopted, so it stays and loses its markers."
        case DeleteAction.DELETE:
            return PlanAction.DELETE, None


def _describe_what_deletion_destroys(
    manager: AnyResourceManager, live: LiveResource, judgement: DestructiveEffectsByVerdict
) -> str | None:
    then = f"The deploy {describe_max_wait_for_workloads(manager)} for that, and is then refused."
    if manager.request.replacement_declaration:
        then = "It retires, and is deleted once that has ended."
    return change_reasons.join_sentences(
        f"Deleting {live.name} ends or removes {list_destroyed_items(judgement.allowed)}."
        if judgement.allowed
        else None,
        f"{live.name} has {list_destroyed_items(judgement.awaited)}. {then}" if judgement.awaited else None,
    )
