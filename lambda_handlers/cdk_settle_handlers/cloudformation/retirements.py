"""Starts, finds and stops the executions that delete retiring resources. Each runs for a day, then starts the next."""

from __future__ import annotations

from typing import Any

from ..aws.client import Aws
from ..model.markers import short_hash
from ..runtime.checkpoint import Checkpoint, DeleteReason, LongRunningState, RequestHistory, Schedule, Stage
from ..runtime.live import Live
from ..runtime.ownership import Owner
from ..runtime.run import Request
from . import waiter
from .executions import StackExecutions
from .protocol import RETIREMENT_KEY, WAITER_KEY
from .waiter import Event

EXECUTION_SECONDS = 24 * 3600
"""With polls of 45 seconds or more, an execution of this length stays within its 25,000 history events."""


class WaitersOfStack:
    """Implements the runtime's `ProviderWaiters` with Step Functions."""

    def __init__(self, aws: Aws, event: Event, history: RequestHistory, executions: StackExecutions) -> None:
        self._aws, self._event, self._history, self._executions = aws, event, history, executions

    def undone_request(self) -> tuple[Checkpoint | None, bool]:
        arn = self._history.undone_execution
        if progress := arn and self._executions.latest_progress(arn):
            return Checkpoint.from_json(progress["Memo"]), "Answer" in progress
        return None, False

    def retire(self, request: Request[Any], live: Live, reason: DeleteReason) -> None:
        """The execution gets an event like that of a Delete, but without a response URL."""
        model, machine = type(request.desired), self._event["ResourceProperties"][WAITER_KEY]
        event = {
            "RequestType": "Delete",
            "RequestId": short_hash(request.id, live.id, length=16),
            "StackId": request.owner.stack_id,
            "LogicalResourceId": request.owner.logical_id,
            "ResourceType": model.type_name,
            "PhysicalResourceId": live.id,
            "ResourceProperties": {WAITER_KEY: machine, **model.encode(request.desired)},
            RETIREMENT_KEY: {"Number": 0, "Occasion": reason.value, "Successor": model.encode(request.latest)},
        }
        _start(self._aws, event, self._aws.deadline.clock())

    def retiring_ids(self, owner: Owner) -> list[str]:
        # The request's first step has already listed those of its own logical id.
        is_own = owner == waiter.owner_of(self._event)
        arns = self._history.retirement_executions if is_own else self._executions.unfinished_retirements(owner)
        events = (self._executions.read(arn).event for arn in arns)
        return sorted({event["PhysicalResourceId"] for event in events if event})

    def stop_retirements(self) -> None:
        if self._history.retirement_executions:
            for arn, is_running in self._executions.unfinished_retirements(waiter.owner_of(self._event)).items():
                if is_running:
                    waiter.stop(self._aws, arn)
        self._history.retirement_executions = []


def start_next(aws: Aws, event: Event, now: float) -> None:
    """Follow an execution that ran out of time, failed or was stopped."""
    following = {**event[RETIREMENT_KEY], "Number": event[RETIREMENT_KEY]["Number"] + 1}
    _start(aws, {**event, RETIREMENT_KEY: following}, now)


def _start(aws: Aws, event: Event, now: float) -> None:
    checkpoint = Checkpoint(
        Schedule(now, now + EXECUTION_SECONDS),
        Stage.DELETE,
        history=RequestHistory(delete_reason=event[RETIREMENT_KEY]["Occasion"]),
        long_running=LongRunningState(answered=True),
    )
    waiter.start(aws, event, checkpoint)
