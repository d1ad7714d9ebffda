"""Builds the responses that CloudFormation gets for a request's outcome."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..runtime.checkpoint import RequestCheckpoint
from ..runtime.outcomes import RequestFailed, RequestSucceeded
from ..runtime.plan import PlannedAction
from . import waiter
from .protocol import (
    NO_RUNNING_EXECUTION,
    NOTHING_CREATED_PHYSICAL_ID,
    RUNNING_EXECUTION_ATTRIBUTE,
    TIMEOUT_CONTINUATION_COUNT_PROPERTY,
    UNFINISHED_CREATE_ID_PREFIX,
)
from .waiter import CustomResourceEvent

CfnResponse = Mapping[str, Any]
ExecutionProgress = Mapping[str, Any]
ROLLBACK_EXECUTION_PREFIX = "rollback:"
"""A prefix that marks an execution's name, in a response to CloudFormation, as belonging to a rollback."""


def cfn_response_for_outcome(
    event: CustomResourceEvent,
    checkpoint: RequestCheckpoint,
    outcome: RequestSucceeded | RequestFailed,
    logical_id: str,
) -> CfnResponse:
    """The response for a finished request. The reason of a failure starts with `logical_id`."""
    if isinstance(outcome, RequestSucceeded):
        return _success_response(event, outcome)
    physical_id = event.get("PhysicalResourceId")
    # A failed response names a new physical id only if this request created or adopted the resource,
    # since CloudFormation then sends a Delete for that id.
    if checkpoint.target_physical_id and checkpoint.action in (
        PlannedAction.CREATE,
        PlannedAction.REPLACE,
        PlannedAction.ADOPT,
    ):
        physical_id = checkpoint.target_physical_id
    elif physical_id is None:
        physical_id = (
            UNFINISHED_CREATE_ID_PREFIX + event["RequestId"]
            if checkpoint.faults.may_have_unrecorded_write
            else NOTHING_CREATED_PHYSICAL_ID
        )
    return {"PhysicalResourceId": physical_id, "Reason": f"{logical_id}: {outcome.reason}"}


def early_success_response(event: CustomResourceEvent, checkpoint: RequestCheckpoint) -> CfnResponse:
    """A success sent before the work is done. It gives CloudFormation the resource's id, for a later rollback."""
    if checkpoint.long_running.continues_after_deploy:
        state = checkpoint.last_observed_resource_state
        notice = f"{state}. The remaining changes are sent then; `cdk-settle status` shows it."
        return _success_response(
            event, RequestSucceeded(checkpoint.target_physical_id, checkpoint.long_running.attributes, notice=notice)
        )
    rolling_back = checkpoint.history.rolling_back
    name = (ROLLBACK_EXECUTION_PREFIX if rolling_back else "") + waiter.execution_name(event)
    sequel = "The rollback goes on, even if the stack no longer waits" if rolling_back else "The deploy goes on waiting"
    notice = f"Not finished: {checkpoint.last_observed_resource_state}. {sequel}; `cdk-settle watch` shows it."
    attributes = {**checkpoint.long_running.attributes, RUNNING_EXECUTION_ATTRIBUTE: name}
    return _success_response(event, RequestSucceeded(checkpoint.target_physical_id, attributes, notice=notice))


def final_cfn_response(event: CustomResourceEvent, progress: ExecutionProgress, logical_id: str) -> CfnResponse:
    """The response that an execution ended with, or a failure if the function crashed too often to produce one."""
    if "Answer" in progress:
        return dict(progress["Answer"])
    checkpoint = RequestCheckpoint.from_json(progress["Memo"])
    checkpoint.faults.may_have_unrecorded_write = True
    reason = (
        f"the handler keeps dying. Last seen: {checkpoint.last_observed_resource_state}. See the provider's log group."
    )
    return cfn_response_for_outcome(
        event, checkpoint, RequestFailed(checkpoint.faults.failure_reason or reason), logical_id
    )


def _success_response(event: CustomResourceEvent, outcome: RequestSucceeded) -> CfnResponse:
    data = (
        {RUNNING_EXECUTION_ATTRIBUTE: NO_RUNNING_EXECUTION}
        if TIMEOUT_CONTINUATION_COUNT_PROPERTY in event["ResourceProperties"]
        else {}
    )
    physical_id = outcome.physical_id or event.get("PhysicalResourceId")
    success = {"PhysicalResourceId": physical_id, "Data": {**data, **outcome.attributes}}
    return success | ({"Notice": outcome.notice} if outcome.notice else {})
