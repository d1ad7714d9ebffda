"""Deletes a resource if that destroys nothing forbidden. Otherwise the delete waits, is postponed, or fails."""

from __future__ import annotations

from ..model import markers
from ..model.timeouts import request_time_limit
from .checkpoint import DeleteReason
from .decision import WriteSituation, explain_refused_delete, name_losses
from .errors import TerminalError
from .journal_keys import EventKey, NoticeKey, TimerKey
from .live import Live, Phase
from .manager import AnyManager
from .outcomes import Done, Pending, Wait
from .removal_rules import (
    POLL_SECONDS,
    LossesByVerdict,
    is_retiring,
    losses_of,
    max_wait_for_work,
    needed_props_to_be_deleted,
    obstacles_of,
)
from .run import MAX_READ_LAG_SECONDS

RETIRE_AFTER_SECONDS = 600
"""How long a deploy waits for the work of a replaced resource. Longer work goes on without the deploy."""
RETIRING_POLL_SECONDS = 120

_DELETE_REFUSED = TimerKey("refusal of {}")

_RETIRING_TAG_WRITTEN = EventKey("retire {}")
_IS_RETIRING = NoticeKey("retire {}")


def delete(manager: AnyManager, live: Live) -> Pending | Done:
    """Take the next step in deleting a resource that this stack owns. Done means that it will be deleted later."""
    if live.phase is Phase.DELETING:
        return Wait(str(live))
    run = manager.run
    is_early = run.elapsed < _retire_after(manager)
    if live.phase is Phase.SETTLING and not manager.deletes_while_settling and is_early:
        return Wait(str(live))
    obstacles, situation = obstacles_of(manager, live), _situation(manager)
    verdicts = LossesByVerdict.of(losses_of(obstacles, situation), situation)
    if (
        verdicts.objections
        and situation is WriteSituation.ROLLBACK
        and run.stacks.is_being_created_or_deleted(manager.request.owner.stack_id)
    ):
        situation = WriteSituation.FAILED_CREATE
        verdicts = LossesByVerdict.of(losses_of(obstacles, situation), situation)
    if verdicts.objections:
        waiting = _postpone_or_refuse(manager, live, verdicts, situation)
        for obstacle in obstacles if not verdicts.refused or run.is_retirement else ():
            obstacle.stop_accepting_work()
        return waiting
    with run.aws.permitting(call for loss in verdicts.allowed for call in loss.calls):
        for obstacle in obstacles:
            if clearing := obstacle.clear():
                return clearing
    if live.phase is Phase.SETTLING and not manager.deletes_while_settling:
        return Wait(str(live))
    with run.aws.permitting([manager.delete_call]):
        return manager.delete(live)


def _situation(manager: AnyManager) -> WriteSituation:
    match manager.run.delete_reason:
        case DeleteReason.DESTROY:
            return WriteSituation.DESTROY
        case DeleteReason.ROLLBACK:
            return WriteSituation.ROLLBACK
        case DeleteReason.CLEAN_UP:
            return WriteSituation.REPLACEMENT if manager.request.successor else WriteSituation.REMOVAL


def _postpone_or_refuse(
    manager: AnyManager, live: Live, verdicts: LossesByVerdict, situation: WriteSituation
) -> Pending | Done:
    run, successor = manager.run, manager.request.successor
    busy = f"{live.name} ({live.id}) still has {name_losses(verdicts.objections)}"
    if run.is_retirement:
        return Wait(busy, RETIRING_POLL_SECONDS)
    if successor and run.waiters:
        # The clean-up of a failed request has little time, and CloudFormation deletes nothing after it.
        is_due = run.deletes_leftover or run.elapsed >= _retire_after(manager)
        # Until this Delete is answered, CloudFormation keeps the resources that this one depends on.
        has_time = (
            run.elapsed < request_time_limit(manager.desired.timeout) - 4 * MAX_READ_LAG_SECONDS
            and not run.deletes_leftover
        )
        if is_due and not (has_time and needed_props_to_be_deleted(manager, manager.desired, successor)):
            return _retire(manager, live, busy)
    elif refused := verdicts.refused:
        # AWS may still list a service or queue that the stack has just deleted or moved.
        lag = min(one.lag for one in refused)
        if not run.has_waited_less_than(_DELETE_REFUSED.of(live.id), lag):
            why = explain_refused_delete(refused, situation, live.arn)
            raise TerminalError(f"{manager.model.noun} {live.name} was left as it is: {why}")
    elif situation is WriteSituation.ROLLBACK and run.waiters and run.elapsed >= _retire_after(manager):
        # CloudFormation deletes the resource's roles after this Delete, so the Delete keeps waiting too.
        _retire(manager, live, busy)
    return Wait(busy, 5 if verdicts.refused and run.elapsed < MAX_READ_LAG_SECONDS else POLL_SECONDS)


def _retire_after(manager: AnyManager) -> int:
    return min(RETIRE_AFTER_SECONDS, max_wait_for_work(manager.desired))


def _retire(manager: AnyManager, live: Live, busy: str) -> Wait | Done:
    """Tag the resource as retiring. Its waiter starts first, so that no tagged resource lacks one."""
    run, marking = manager.run, _RETIRING_TAG_WRITTEN.of(live.id)
    run.notify(_IS_RETIRING.of(live.id), f"{busy}. It is retiring, and is deleted once that has ended.")
    if is_retiring(manager, live):
        return Done(note=f"{live.name} is retiring")
    if run.waiters and not run.happened_within(marking, MAX_READ_LAG_SECONDS):
        run.waiters.retire(manager.request, live, run.delete_reason)
        manager.tag(live, {markers.REQUEST: markers.retiring_tag_value(run.now)})
        run.record(marking)
    return Wait(f"{busy}, and is marked as retiring", 3)
