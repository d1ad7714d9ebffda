"""The provider's one function. CloudFormation calls it with an event, and the waiter with an action."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from ..aws.client import ApiCall, Aws
from ..aws.errors import describe_error, had_no_effect, is_throttled
from ..aws.retries import NO_RETRIES, Deadline, RetryPolicy
from ..model.timeouts import request_time_limit
from ..runtime import pacing
from ..runtime.checkpoint import Checkpoint, Schedule, Stage
from ..runtime.outcomes import Done, Failed, Outcome, Pending
from ..runtime.run import Run
from ..runtime.step import after_crash, log, step
from . import retirements, waiter
from .answers import Answer, Progress, answer, early_answer, final_answer
from .protocol import CONTINUATION_TYPE, EARLIER_ACCESS_TYPE, REMOVAL_CHECK_TYPE, RETIREMENT_KEY
from .request_handler import RequestHandler
from .resource_requests import ResourceHandler, RetirementHandler
from .responder import PUT_SECONDS, Put, Responder
from .waiter import Event

_HANDLER_PATHS = {
    CONTINUATION_TYPE: "continuation:ContinuationHandler",
    REMOVAL_CHECK_TYPE: "removal_check:RemovalCheckHandler",
    EARLIER_ACCESS_TYPE: "earlier_access:EarlierAccessHandler",
}
"""Like a kind, each of these is imported on first use, which keeps cold starts short."""
_RETRY_THROTTLING = RetryPolicy(lambda error, attempts: is_throttled(error) and attempts < 3)
_POLICY_DELAY_SECONDS = 58
"""For how long IAM may still deny what a new policy allows."""


class Handler:
    def __init__(self, session: Any, now: Callable[[], float], sleep: Callable[[float], None], put: Put) -> None:
        self.aws = Aws(session, Deadline(now, sleep), lambda _: _RETRY_THROTTLING)
        self._put = put

    def __call__(self, payload: Mapping[str, Any], context: Any) -> Progress | None:
        end = self.aws.deadline.of_invocation(context)
        # AWS calls end early enough to leave time for the answer.
        aws = replace(self.aws, deadline=end.earlier_by(PUT_SECONDS + 1))
        if "RequestType" in payload:
            self._respond(payload, _start_request(aws, payload), end)
            return None
        event, progress = payload["Request"], payload["Progress"]
        checkpoint = Checkpoint.from_json(progress["Memo"])
        if payload["Action"] in ("step", "recover"):
            return _run_step(aws, event, checkpoint, payload.get("Error"))
        request = _handler_for(aws, event)
        if payload["Action"] == "respond-early":
            self._respond(event, progress["EarlyAnswer"], end)
        elif not checkpoint.long_running.answered:
            self._respond(event, final_answer(event, progress, request.logical_id_in_failures), end)
        elif request.is_retirement and "Reason" in final_answer(event, progress, request.logical_id_in_failures):
            retirements.start_next(aws, event, end.clock())
        return None

    def _respond(self, event: Event, reply: Answer | None, end: Deadline) -> None:
        if reply:
            Responder(self._put, end).respond(event, reply)
            why = reply.get("Reason") or reply.get("Notice", "succeeded")
            line = {"resource": event["LogicalResourceId"], "request": event["RequestId"], "action": "respond"}
            log.info(json.dumps({**line, "id": reply["PhysicalResourceId"], "why": why}))


def _handler_for(aws: Aws, event: Event) -> RequestHandler:
    handler: type[RequestHandler] = RetirementHandler if RETIREMENT_KEY in event else ResourceHandler
    if path := _HANDLER_PATHS.get(event["ResourceType"]):
        handler = resolve_name(f"{__package__}.{path}")
    return handler(aws, event)


def _start_request(aws: Aws, event: Event) -> Answer | None:
    """Start the request's waiter, or else return the answer."""
    now, request = aws.deadline.clock(), _handler_for(aws, event)
    checkpoint = Checkpoint(Schedule(started=now, deadline=now))

    def retry_start(error: BaseException, _attempts: int = 0) -> bool:
        # If the execution did start, the Delete or rollback that follows a failure stops it.
        checkpoint.faults.may_have_written |= not had_no_effect(error)
        return True

    outcome: Done | Failed | None = None
    with suppress(Exception):  # The waiter can ask again, and has more time.
        outcome = request.answer_at_once()
    try:
        if not outcome:
            timeout = request.kind.model.decode_leniently(request.properties).timeout
            # CloudFormation's clock started when it sent the event, however long Lambda then kept it.
            checkpoint.schedule.deadline = min(waiter.issued_at(event) or now, now) + request_time_limit(timeout)
            waiter.start(aws.using(RetryPolicy(retry_start, _POLICY_DELAY_SECONDS, 5, 5)), event, checkpoint)
            return None
    except Exception as error:
        with suppress(Exception):  # The failure to start is the one to report.
            outcome = request.answer_without_waiter(request.manager(checkpoint))
        advice = "Check the provider's role and its route to Step Functions, then try again."
        outcome = outcome or Failed(f"the waiter could not be started: {describe_error(error)}. {advice}")
    return answer(event, checkpoint, outcome, request.logical_id_in_failures)


def _run_step(aws: Aws, event: Event, checkpoint: Checkpoint, crash: str | None) -> Progress:
    def retries(call: ApiCall) -> RetryPolicy:
        # Ending the step in the middle of a listing would lose the pages that were read.
        return NO_RETRIES if pacing.ends_step_when_throttled(checkpoint) and not call.is_repeated else _RETRY_THROTTLING

    request = _handler_for(replace(aws, retries=retries), event)
    manager = request.manager(checkpoint)
    if crash is None:
        outcome = step(manager, request.step, deleting=event["RequestType"] == "Delete")
    else:
        outcome = after_crash(manager, crash)
    return _progress(request, manager.run, outcome)


def _progress(request: RequestHandler, run: Run[Any], outcome: Outcome) -> Progress:
    event, checkpoint, long_running = request.event, run.checkpoint, run.checkpoint.long_running
    if not isinstance(outcome, Pending):
        reply = answer(event, checkpoint, outcome, request.logical_id_in_failures)
        return {"Memo": checkpoint.to_json(), "Answer": reply}
    early = {}
    is_due = long_running.answer_by and run.now >= long_running.answer_by and not long_running.answered
    if is_due and checkpoint.can_answer_early and checkpoint.stage is not Stage.UNDO:
        long_running.answered, early = True, {"EarlyAnswer": early_answer(event, checkpoint)}
    return {"Memo": checkpoint.to_json(), "Seconds": outcome.seconds, **early}
