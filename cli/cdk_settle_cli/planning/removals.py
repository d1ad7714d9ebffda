"""What becomes of one of our resources when its stack lets go of it: it is removed, replaced or superseded."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from cdk_settle_handlers.deployed.drift import Examined
from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.runtime.decision import Situation, named
from cdk_settle_handlers.runtime.leaving import (
    Judgement,
    judge_in_advance,
    removal_refusal,
    seconds_to_wait,
    why_not_while_retiring,
)
from cdk_settle_handlers.runtime.live import Live
from cdk_settle_handlers.runtime.manager import AnyManager
from cdk_settle_handlers.runtime.teardown import Fate, fate_of, why_left_alone

from .model import Action, Entry


def removal(
    deployed: Examined, *, retained: bool, successor: ResourceModel | None = None, staying: Collection[str] = ()
) -> Entry:
    """`staying` has the physical ids of the stack's services and queues that the deploy leaves as they are."""
    manager = deployed.manager.serving(replace(deployed.manager.request, successor=successor))
    action, reason = _fate(manager, deployed.live, retained)
    if not retained and (action is Action.DELETE or not successor):
        doomed = [*([deployed.live] if action is Action.DELETE and deployed.live else [])]
        situation = Situation.REPLACEMENT if successor else Situation.REMOVAL
        for live in doomed if successor else [*doomed, *deployed.retiring]:
            judgement = judge_in_advance(manager, live, situation, staying)
            if judgement.refused and not successor:
                refusal = removal_refusal(manager, live, judgement.objections, deployed.declaration.construct_path)
                action, reason = Action.REFUSE, str(refusal)
                break
            reason = " ".join(filter(None, (reason, *_forecast(manager, live, judgement)))) or None
    if retained and deployed.retiring and not successor:
        minutes = seconds_to_wait(manager.desired) // 60
        why = why_not_while_retiring(manager, deployed.retiring[0])
        reason = f"{reason} The deploy waits {minutes} minutes, and is then refused: {why}"
    held = deployed.declaration.resource
    return Entry(deployed.declaration.address, held.type, action, held.physical_id, reason=reason)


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


def _forecast(manager: AnyManager, live: Live, judgement: Judgement) -> Iterator[str]:
    if judgement.allowed:
        yield f"Deleting {live.name} ends or removes {named(judgement.allowed)}."
    if judgement.awaited and manager.request.successor:
        yield f"{live.name} has {named(judgement.awaited)}. It retires, and is deleted once that has ended."
    elif judgement.awaited:
        minutes = seconds_to_wait(manager.desired) // 60
        waits = f"The deploy waits {minutes} minutes for that, and is then refused."
        yield f"{live.name} has {named(judgement.awaited)}. {waits}"
