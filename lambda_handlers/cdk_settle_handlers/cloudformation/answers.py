"""Builds the responses that CloudFormation gets for a request's outcome."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..runtime.checkpoint import Checkpoint
from ..runtime.outcomes import Done, Failed
from ..runtime.plan import Action
from . import waiter
from .protocol import CONTINUATIONS_KEY, NO_WAITER, NOTHING_CREATED_ID, UNFINISHED, WAITER_ATTRIBUTE
from .waiter import Event

Answer = Mapping[str, Any]
Progress = Mapping[str, Any]
ROLLBACK = "rollback:"
"""The prefix of an execution's name in an early answer, if that execution is a rollback."""


def answer(event: Event, checkpoint: Checkpoint, outcome: Done | Failed, logical_id: str) -> Answer:
    """The response for a finished request. The reason of a failure starts with `logical_id`."""
    if isinstance(outcome, Done):
        return _success(event, outcome)
    physical_id = event.get("PhysicalResourceId")
    # CloudFormation sends a Delete for a new id in a failed response, so only this request's resource is named.
    if checkpoint.target and checkpoint.action in (Action.CREATE, Action.REPLACE, Action.ADOPT):
        physical_id = checkpoint.target
    elif physical_id is None:
        physical_id = UNFINISHED + event["RequestId"] if checkpoint.faults.may_have_written else NOTHING_CREATED_ID
    return {"PhysicalResourceId": physical_id, "Reason": f"{logical_id}: {outcome.reason}"}


def early_answer(event: Event, checkpoint: Checkpoint) -> Answer:
    """A success sent before the work is done. It gives CloudFormation the resource's id, for a later rollback."""
    if checkpoint.long_running.in_background:
        notice = f"{checkpoint.last_seen}. The remaining changes are sent then; `cdk-settle status` shows it."
        return _success(event, Done(checkpoint.target, checkpoint.long_running.attributes, notice=notice))
    rolling_back = checkpoint.history.rolling_back
    name = (ROLLBACK if rolling_back else "") + waiter.execution_name(event)
    sequel = "The rollback goes on, even if the stack no longer waits" if rolling_back else "The deploy goes on waiting"
    notice = f"Not finished: {checkpoint.last_seen}. {sequel}; `cdk-settle watch` shows it."
    attributes = {**checkpoint.long_running.attributes, WAITER_ATTRIBUTE: name}
    return _success(event, Done(checkpoint.target, attributes, notice=notice))


def final_answer(event: Event, progress: Progress, logical_id: str) -> Answer:
    """The response that an execution ended with, or a failure if the function crashed too often to produce one."""
    if "Answer" in progress:
        return dict(progress["Answer"])
    checkpoint = Checkpoint.from_json(progress["Memo"])
    checkpoint.faults.may_have_written = True
    reason = f"the handler keeps dying. Last seen: {checkpoint.last_seen}. See the provider's log group."
    return answer(event, checkpoint, Failed(checkpoint.faults.failure or reason), logical_id)


def _success(event: Event, outcome: Done) -> Answer:
    data = {WAITER_ATTRIBUTE: NO_WAITER} if CONTINUATIONS_KEY in event["ResourceProperties"] else {}
    physical_id = outcome.physical_id or event.get("PhysicalResourceId")
    success = {"PhysicalResourceId": physical_id, "Data": {**data, **outcome.attributes}}
    return success | ({"Notice": outcome.notice} if outcome.notice else {})
