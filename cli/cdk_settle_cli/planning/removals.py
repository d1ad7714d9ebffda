"""What becomes of one of our resources when its stack lets go of it: it is removed, replaced or superseded."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from cdk_settle_handlers.deployed.drift import Examined
from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.runtime.decision import WriteSituation, named
from cdk_settle_handlers.runtime.leaving import (
    LossesByVerdict,
    judge_in_advance,
    removal_refusal,
    seconds_to_wait,
    why_not_while_retiring,
)
from cdk_settle_handlers.runtime.live import Live
from cdk_settle_handlers.runtime.manager import AnyManager
from cdk_settle_handlers.runtime.teardown import Fate, fate_of, why_left_alone

from . import causes
from .model import Action, Entry


def removal(
    deployed: Examined, *, retained: bool, successor: ResourceModel | None = None, staying: Collection[str] = ()
) -> Entry:
    """`staying` has the physical ids of the stack's services and queues that the deploy leaves as they are."""
    manager = deployed.manager.for_request(replace(deployed.manager.request, successor=successor))
    action, reason = _fate(manager, deployed.live, retained)
    doomed = [deployed.live] if action is Action.DELETE and deployed.live else []
    if successor:
        forecasts = (
            _forecast(manager, one, judge_in_advance(manager, one, WriteSituation.REPLACEMENT)) for one in doomed
        )
        reason = causes.sentences(reason, *forecasts)
    elif not retained:
        for live in [*doomed, *deployed.retiring]:
            judgement = judge_in_advance(manager, live, WriteSituation.REMOVAL, staying)
            if judgement.refused:
                refusal = removal_refusal(manager, live, judgement.objections, deployed.declaration.construct_path)
                action, reason = Action.REFUSE, str(refusal)
                break
            reason = causes.sentences(reason, _forecast(manager, live, judgement))
    elif deployed.retiring:
        why = why_not_while_retiring(manager, deployed.retiring[0])
        reason = f"{reason} The deploy {waits(manager)}, and is then refused: {why}"
    held = deployed.declaration.resource
    return Entry(deployed.declaration.address, held.type, action, held.physical_id, reason=reason)


def waits(manager: AnyManager) -> str:
    return f"waits {seconds_to_wait(manager.desired) // 60} minutes"


def _fate(manager: AnyManager, live: Live | None, retained: bool) -> tuple[Action, str | None]:
    """The Delete carries the deployed declaration, so that one says what it may do."""
    if live is None or live.is_leaving:
        return Action.FORGET, f"{live.name if live else 'it'} is already gone."
    if retained:
        return Action.RETAIN, f"{live.name} stays, as an orphan."
    match fate_of(manager, live):
        case Fate.LEAVE_ALONE:
            return Action.FORGET, f"{live.name} is left alone: {why_left_alone(manager, live)}."
        case Fate.RELEASE:
            return Action.RELEASE, f"{live.name} was only adopted, so it stays and loses its markers."
        case Fate.DELETE:
            return Action.DELETE, None


def _forecast(manager: AnyManager, live: Live, judgement: LossesByVerdict) -> str | None:
    then = f"The deploy {waits(manager)} for that, and is then refused."
    if manager.request.successor:
        then = "It retires, and is deleted once that has ended."
    return causes.sentences(
        f"Deleting {live.name} ends or removes {named(judgement.allowed)}." if judgement.allowed else None,
        f"{live.name} has {named(judgement.awaited)}. {then}" if judgement.awaited else None,
    )
