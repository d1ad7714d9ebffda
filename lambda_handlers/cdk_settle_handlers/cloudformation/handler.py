"""The provider's one function. CloudFormation calls it with an event, and the waiter with an action."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..aws.client import Aws, describe_error, matches
from ..kinds import KINDS
from ..model.timeouts import beyond_reach, continuations_for, working_time
from ..model.types import Invalid
from ..runtime import pace
from ..runtime.checkpoint import Checkpoint, Schedule, Stage
from ..runtime.converge import converge
from ..runtime.errors import TerminalError
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Failed, Outcome, Pending
from ..runtime.ownership import Owner
from ..runtime.run import Request, Run
from ..runtime.step import after_crash, log, step
from ..runtime.teardown import teardown
from . import history, retirement, waiter
from .answers import Answer, Progress, answer, early_answer, final_answer
from .auxiliaries import AUXILIARIES, auxiliary_for, kind_of
from .other_waiters import OtherWaiters
from .protocol import CONTINUATIONS_KEY, RETIREMENT_KEY
from .responder import Put, Responder
from .roster import Roster
from .stacks import CloudFormationStacks
from .takeover import take_over, was_never_begun
from .waiter import Event


class Handler:
    def __init__(self, session: Any, now: Callable[[], float], sleep: Callable[[float], None], put: Put) -> None:
        self._aws = Aws(session, sleep)
        self._now, self._sleep, self._put = now, sleep, put

    def __call__(self, payload: Mapping[str, Any], _context: object = None) -> Progress | None:
        if "RequestType" in payload:
            self._on_event(payload)
            return None
        event, progress = payload["Request"], payload["Progress"]
        if payload["Action"] == "respond-early":
            self._respond(event, progress["EarlyAnswer"])
            return None
        if payload["Action"] == "respond":
            if retirement.is_one(event) and "Reason" in final_answer(event, progress):
                retirement.start_next(self._aws, event, self._now())
            elif not progress["Memo"].get("answered"):
                self._respond(event, final_answer(event, progress))
            return None
        checkpoint = Checkpoint.from_json(progress["Memo"])
        manager = self._manager(event, checkpoint, self._aws.giving_way(lambda: pace.gives_way(checkpoint)))
        if payload["Action"] == "recover":
            outcome = after_crash(manager, payload["Error"])
        else:
            outcome = step(manager, lambda _: _work(manager, event), deleting=event["RequestType"] == "Delete")
        return _progress(event, manager.run, outcome)

    def _on_event(self, event: Event) -> None:
        now = self._now()
        checkpoint = Checkpoint(Schedule(started=now, deadline=now))
        if done := self._without_waiting(event):
            self._respond(event, answer(event, checkpoint, done))
            return
        try:
            timeout = KINDS[kind_of(event)].model.decode_leniently(event["ResourceProperties"]).timeout
            # CloudFormation's clock started when it sent the event, however long Lambda then kept it.
            checkpoint.schedule.deadline = min(waiter.issued_at(event) or now, now) + working_time(timeout)
            waiter.start(self._aws, event, {"Memo": checkpoint.to_json()}, self._sleep)
        except Exception as error:
            # Unless it was denied, it may have started after all. The Delete or rollback that follows stops it.
            checkpoint.faults.unsure = not matches(error, "^AccessDenied")
            reason = (
                f"the waiter could not be started: {describe_error(error)}. Check the provider's role, then try again."
            )
            outcome = self._without_a_waiter(event, checkpoint) or Failed(reason)
            self._respond(event, answer(event, checkpoint, outcome))

    def _without_waiting(self, event: Event) -> Done | None:
        with suppress(Exception):  # The waiter asks again, and can wait for an answer.
            if auxiliary := auxiliary_for(event):
                return auxiliary.without_waiting(self._aws.giving_way(lambda: True), event)
        return None

    def _without_a_waiter(self, event: Event, checkpoint: Checkpoint) -> Done | None:
        """What kept a deploy from starting must not wedge its rollback."""
        with suppress(Exception):  # The failure to start is the one to report.
            manager = self._manager(event, checkpoint, self._aws)
            if auxiliary := auxiliary_for(event):
                return auxiliary.in_a_rollback(manager, event)
            if not was_never_begun(manager, event):
                return None
            physical_id = event["PhysicalResourceId"]
            if event["RequestType"] == "Delete":
                return Done()
            return Done(attributes=manager.attributes(manager.observe(physical_id) or manager.remains_of(physical_id)))
        return None

    def _respond(self, event: Event, reply: Answer) -> None:
        Responder(self._put, self._sleep).respond(event, reply)
        why = reply.get("Reason") or reply.get("Notice", "succeeded")
        line = {"resource": event["LogicalResourceId"], "request": event["RequestId"], "action": "respond"}
        log.info(json.dumps({**line, "id": reply["PhysicalResourceId"], "why": why}))

    def _manager(self, event: Event, checkpoint: Checkpoint, aws: Aws) -> AnyManager:
        manager_class = KINDS[kind_of(event)].manager
        previous = event.get("OldResourceProperties")
        request = Request(
            id=event["RequestId"],
            owner=Owner(event["StackId"], event["LogicalResourceId"]),
            desired=manager_class.model.decode_leniently(event["ResourceProperties"]),
            physical_id=event.get("PhysicalResourceId"),
            previous=None if previous is None else manager_class.model.decode_leniently(previous),
        )
        if is_retirement := retirement.is_one(event):
            request = replace(
                request, successor=manager_class.model.decode_leniently(event[RETIREMENT_KEY]["Successor"])
            )
        # These hardly call their kind's service, and a continuation must hand over on time.
        is_paced = not (is_retirement or event["ResourceType"] in AUXILIARIES)
        census = Roster(aws.giving_way(lambda: True), event).census if is_paced else None
        waiters = OtherWaiters(aws, event, checkpoint, self._now)
        run = Run(request, checkpoint, aws, CloudFormationStacks(aws), self._now, census, waiters, is_retirement)
        return manager_class(run)


def _work(manager: AnyManager, event: Event) -> Pending | Done:
    if auxiliary := auxiliary_for(event):
        return auxiliary.work(manager, event)
    if retirement.is_one(event):
        return retirement.work(manager, event)
    if waiting := take_over(manager, event):
        return waiting
    history.apply(manager, event)
    if event["RequestType"] == "Delete":
        return teardown(manager)
    _allow_overtime(manager)
    if manager.run.checkpoint.stage is Stage.PLAN and not manager.run.rolling_back:
        _check_properties(manager, event["ResourceProperties"])
    return converge(manager)


def _check_properties(manager: AnyManager, properties: Mapping[str, Any]) -> None:
    try:
        manager.model.decode(properties)
    except Invalid as problem:
        raise TerminalError(f"{problem}.") from None
    if too_long := beyond_reach(manager.desired.timeout, int(properties.get(CONTINUATIONS_KEY, 0))):
        raise TerminalError(f"{too_long}.")


def _allow_overtime(manager: AnyManager) -> None:
    """Undoing an update can take as long as the update was given."""
    checkpoint, request = manager.run.checkpoint, manager.request
    declarations = request.declarations if manager.run.rolling_back else [request.desired]
    longest = max(one.timeout for one in declarations)
    if continuations_for(longest) and not checkpoint.overtime.answer_by:
        checkpoint.overtime.answer_by = checkpoint.schedule.deadline
        checkpoint.schedule.deadline += longest - working_time(request.desired.timeout)


def _progress(event: Event, run: Run[Any], outcome: Outcome) -> Progress:
    checkpoint, overtime = run.checkpoint, run.checkpoint.overtime
    if not isinstance(outcome, Pending):
        return {"Memo": checkpoint.to_json(), "Answer": answer(event, checkpoint, outcome)}
    early = {}
    is_due = overtime.answer_by and run.now >= overtime.answer_by and not overtime.answered
    if is_due and checkpoint.can_answer_early and checkpoint.stage is not Stage.UNDO:
        overtime.answered, early = True, {"EarlyAnswer": early_answer(event, checkpoint)}
    return {"Memo": checkpoint.to_json(), "Seconds": outcome.seconds, **early}
