"""Ends the earlier requests that CloudFormation gave up on. Cancelling a deploy does not stop their waiters."""

from __future__ import annotations

import math

from ..runtime.checkpoint import DeleteReason, Stage
from ..runtime.errors import TerminalError
from ..runtime.manager import AnyManager
from ..runtime.outcomes import NotBefore, Pending, Wait
from . import history, retirement, waiter
from .protocol import NOTHING_MADE, UNFINISHED
from .roster import Roster
from .stacks import CloudFormationStacks
from .waiter import Event

_LISTING_LAG = 5
_LATE_SECONDS = 10
_IN_FLIGHT_SECONDS = 5
"""Stopping a waiter does not stop the step that it is running."""


def take_over(manager: AnyManager, event: Event) -> Pending | None:
    """None once this request is the only one at work, and can see what the others wrote."""
    checkpoint, found = manager.run.checkpoint, manager.run.checkpoint.takeover
    if checkpoint.stage is Stage.SURVEY:
        if _may_follow_another(event) and (waiting := _survey(manager, event)):
            return waiting
        if event["RequestType"] == "Create":
            _check_it_is_of_this_deploy(manager, event)
        checkpoint.stage = Stage.TAKE_OVER if found.to_stop else Stage.PLAN
        if found.to_stop:
            # Save what was found first: once stopped, a waiter no longer tells that it was overtaken.
            return Wait("an earlier request is still running", 0)
        if found.abandoned:
            return NotBefore("letting the writes of an abandoned request show", manager.read_lag)
    if checkpoint.stage is Stage.TAKE_OVER:
        for arn in found.to_stop:
            waiter.stop(manager.run.aws, arn)
        checkpoint.stage, found.to_stop = Stage.PLAN, []
        return NotBefore("stopped an earlier request", manager.read_lag + _IN_FLIGHT_SECONDS)
    return None


def _check_it_is_of_this_deploy(manager: AnyManager, event: Event) -> None:
    """Lambda may deliver a Create after its deploy was rolled back and the next has begun."""
    issued = waiter.issued_at(event)
    if issued and manager.run.checkpoint.schedule.started - issued > _LATE_SECONDS:
        stacks = CloudFormationStacks(manager.run.aws)
        began = stacks.deploy_began(stacks.describe(event["StackId"]) or {})
        # The time of issue is in whole seconds.
        if began and issued + 1 < began.timestamp():
            raise TerminalError("this create arrived after CloudFormation had given it up, and made nothing.")


def _may_follow_another(event: Event) -> bool:
    if event["RequestType"] == "Delete":
        return bool(event["PhysicalResourceId"] != NOTHING_MADE)
    return bool(event["RequestType"] == "Update")


def _survey(manager: AnyManager, event: Event) -> Pending | None:
    checkpoint, physical_id = manager.run.checkpoint, event["PhysicalResourceId"]
    is_update = event["RequestType"] == "Update"
    stacks = CloudFormationStacks(manager.run.aws)
    stack = stacks.describe(event["StackId"]) or {}
    status = stack.get("StackStatus", "")
    checkpoint.takeover.rolling_back = is_update and "ROLLBACK" in status
    if not is_update:
        checkpoint.takeover.occasion = _occasion(stacks.root_status(stack)).value
    invented_id = not manager.recognises(physical_id) and not physical_id.startswith((NOTHING_MADE, UNFINISHED))

    # In the clean-up of a deploy that succeeded, that deploy's requests made what the stack now holds.
    overtakes_a_create = invented_id and status != "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
    follows_a_cancel = manager.run.rolling_back or overtakes_a_create
    if follows_a_cancel and manager.run.within_retry_window("listing of waiters", _LISTING_LAG):
        return NotBefore("letting earlier requests show", _LISTING_LAG)
    # A request that CloudFormation gave up on may have ended a moment before this one arrived.
    since = stacks.deploy_began(stack) if follows_a_cancel else None
    roster, crowd = Roster(manager.run.aws, event), checkpoint.crowd
    (crowd.ahead, crowd.peers), crowd.counted_at = roster.census(), manager.run.now
    others = roster.of_same_address(since)
    own = others.pop(manager.request.id, None)
    own_order = own.order if own else (waiter.place_in_time(event), math.inf, "")
    changing = [other for other in others.values() if other.request_type != "Delete"]
    if is_update and (not status.endswith("_IN_PROGRESS") or any(other.order > own_order for other in changing)):
        raise TerminalError("this update arrived after CloudFormation had given it up, and changed nothing.")

    checkpoint.takeover.to_stop = [other.arn for other in changing if other.is_running]
    earlier: dict[str, object] = {}
    # Not for a real id: the clean-up Delete of a replaced resource can overtake the Update that made its replacement.
    if is_update or overtakes_a_create:
        checkpoint.takeover.abandoned = [other.request_id for other in changing]
        checkpoint.takeover.since = min((other.started for other in changing), default=None)
        for other in changing:
            its_event = waiter.recall(manager.run.aws, other.arn)[0]
            history.note_leads(manager, its_event)
            earlier[other.arn] = its_event.get("ResourceProperties")
    if physical_id.startswith(UNFINISHED):
        checkpoint.takeover.abandoned.append(physical_id.removeprefix(UNFINISHED))
        checkpoint.takeover.since = None
    checkpoint.takeover.history = history.find(manager, event, roster)
    if follows_a_cancel and changing:
        # A rollback that is continued also follows its own earlier attempts, which have the same properties.
        undone = (other for other in changing if not is_update or earlier[other.arn] != event["ResourceProperties"])
        checkpoint.takeover.undoes = max(undone, key=lambda other: other.order, default=changing[0]).arn
    _note_retirements(manager, roster, revive=is_update)
    return None


def _note_retirements(manager: AnyManager, roster: Roster, *, revive: bool) -> None:
    run, retirements = manager.run, roster.retirements(manager.request.owner)
    run.checkpoint.takeover.retirements = list(retirements)
    for arn in (arn for arn, is_running in retirements.items() if revive and not is_running):
        if event := waiter.recall(run.aws, arn)[0]:
            retirement.start_next(run.aws, event, run.now)


def was_never_begun(manager: AnyManager, event: Event) -> bool:
    """Whether the request only undoes one for which no waiter ever started, and which so changed nothing."""
    physical_id = event.get("PhysicalResourceId")
    if physical_id in (None, NOTHING_MADE):
        return bool(physical_id) and event["RequestType"] == "Delete"
    stacks = CloudFormationStacks(manager.run.aws)
    stack = stacks.describe(event["StackId"]) or {}
    is_rollback = "ROLLBACK" in stack.get("StackStatus", "")
    undoes = is_rollback if event["RequestType"] == "Update" else not manager.recognises(str(physical_id))
    since = stacks.deploy_began(stack) if undoes else None
    return since is not None and not Roster(manager.run.aws, event).of_same_address(since)


def _occasion(status: str) -> DeleteReason:
    if "ROLLBACK" in status:
        return DeleteReason.ROLLBACK
    return DeleteReason.CLEAN_UP if status.startswith("UPDATE") else DeleteReason.DESTROY
