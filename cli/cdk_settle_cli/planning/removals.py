"""Plans what happens to a cdk-settle resource that is removed from its stack or replaced."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from cdk_settle_handlers.deployed.findings import ResourceDrift
from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.runtime.decision import WriteSituation, name_losses
from cdk_settle_handlers.runtime.live import Live
from cdk_settle_handlers.runtime.manager import AnyManager
from cdk_settle_handlers.runtime.removal_rules import (
    LossesByVerdict,
    decide_on_future_delete,
    max_wait_for_work,
    removal_refusal,
    still_retiring_message,
)
from cdk_settle_handlers.runtime.teardown import DeleteAction, delete_action_for, not_owned_reason

from . import change_reasons
from .model import Action, PlanEntry


def plan_removal(
    deployed: ResourceDrift, *, retained: bool, successor: ResourceModel | None = None, staying: Collection[str] = ()
) -> PlanEntry:
    """`staying` has the physical ids of the stack's resources that use this resource and remain after the deploy."""
    manager = deployed.manager.for_request(replace(deployed.manager.request, successor=successor))
    action, reason = _delete_action(manager, deployed.live, retained)
    to_delete = [deployed.live] if action is Action.DELETE and deployed.live else []
    if successor:
        forecasts = (
            _describe_losses(manager, one, decide_on_future_delete(manager, one, WriteSituation.REPLACEMENT))
            for one in to_delete
        )
        reason = change_reasons.join_sentences(reason, *forecasts)
    elif not retained:
        for live in [*to_delete, *deployed.retiring]:
            judgement = decide_on_future_delete(manager, live, WriteSituation.REMOVAL, staying)
            if judgement.refused:
                refusal = removal_refusal(manager, live, judgement.objections, deployed.declaration.construct_path)
                action, reason = Action.REFUSE, str(refusal)
                break
            reason = change_reasons.join_sentences(reason, _describe_losses(manager, live, judgement))
    elif deployed.retiring:
        why = still_retiring_message(manager, deployed.retiring[0])
        reason = f"{reason} The deploy {describe_wait(manager)}, and is then refused: {why}"
    existing = deployed.declaration.resource
    return PlanEntry(deployed.declaration.address, existing.type, action, existing.physical_id, reason=reason)


def describe_wait(manager: AnyManager) -> str:
    return f"waits {max_wait_for_work(manager.desired) // 60} minutes"


def _delete_action(manager: AnyManager, live: Live | None, retained: bool) -> tuple[Action, str | None]:
    """A Delete request has the deployed properties, so those decide what happens to the resource."""
    if live is None or live.is_deleting_or_deleted:
        return Action.FORGET, f"{live.name if live else 'it'} is already gone."
    if retained:
        return Action.RETAIN, f"{live.name} stays, as an orphan."
    match delete_action_for(manager, live):
        case DeleteAction.LEAVE_ALONE:
            return Action.FORGET, f"{live.name} is left alone: {not_owned_reason(manager, live)}."
        case DeleteAction.RELEASE:
            return Action.RELEASE, f"{live.name} was only adopted, so it stays and loses its markers."
        case DeleteAction.DELETE:
            return Action.DELETE, None


def _describe_losses(manager: AnyManager, live: Live, judgement: LossesByVerdict) -> str | None:
    then = f"The deploy {describe_wait(manager)} for that, and is then refused."
    if manager.request.successor:
        then = "It retires, and is deleted once that has ended."
    return change_reasons.join_sentences(
        f"Deleting {live.name} ends or removes {name_losses(judgement.allowed)}." if judgement.allowed else None,
        f"{live.name} has {name_losses(judgement.awaited)}. {then}" if judgement.awaited else None,
    )
