"""The provider's one function. CloudFormation calls it with an event, and the waiter with an action."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..kinds import manager_for
from ..model.resource import working_time
from ..model.types import Invalid
from ..runtime.aws import Aws, describe_error, matches
from ..runtime.checkpoint import Checkpoint, Schedule, Stage
from ..runtime.converge import converge
from ..runtime.errors import TerminalError
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Failed, Pending
from ..runtime.ownership import Owner
from ..runtime.plan import Action
from ..runtime.run import Request, Run
from ..runtime.step import after_crash, log, step
from ..runtime.teardown import teardown
from . import history, waiter
from .protocol import NOTHING_MADE, UNFINISHED
from .renames import check_what_leaves
from .responder import Put, Responder
from .stacks import CloudFormationStacks
from .takeover import take_over, was_never_begun
from .waiter import Event

Progress = Mapping[str, Any]


class Handler:
    def __init__(self, session: Any, now: Callable[[], float], sleep: Callable[[float], None], put: Put) -> None:
        self._aws = Aws(session, sleep)
        self._now, self._sleep, self._put = now, sleep, put

    def __call__(self, payload: Mapping[str, Any], _context: object = None) -> Progress | None:
        if "RequestType" in payload:
            self._on_event(payload)
            return None
        event, progress = payload["Request"], payload["Progress"]
        if payload["Action"] == "respond":
            self._respond(event, progress)
            return None
        manager = self._manager(event, Checkpoint.from_json(progress["Memo"]))
        if payload["Action"] == "recover":
            outcome = after_crash(manager, payload["Error"])
        else:
            outcome = step(manager, lambda _: _work(manager, event), deleting=event["RequestType"] == "Delete")
        checkpoint = manager.run.checkpoint
        if isinstance(outcome, Pending):
            return {"Memo": checkpoint.to_json(), "Seconds": outcome.seconds}
        return {"Memo": checkpoint.to_json(), "Answer": _answer(event, checkpoint, outcome)}

    def _on_event(self, event: Event) -> None:
        now = self._now()
        checkpoint = Checkpoint(Schedule(started=now, deadline=now))
        try:
            timeout = manager_for(event["ResourceType"]).model.salvage(event["ResourceProperties"]).timeout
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
            self._respond(event, {"Answer": _answer(event, checkpoint, outcome)})

    def _without_a_waiter(self, event: Event, checkpoint: Checkpoint) -> Done | None:
        """What kept a deploy from starting must not wedge its rollback."""
        with suppress(Exception):  # The failure to start is the one to report.
            manager = self._manager(event, checkpoint)
            if not was_never_begun(manager, event):
                return None
            physical_id = event["PhysicalResourceId"]
            if event["RequestType"] == "Delete":
                return Done()
            return Done(attributes=manager.attributes(manager.observe(physical_id) or manager.remains_of(physical_id)))
        return None

    def _respond(self, event: Event, progress: Progress) -> None:
        answer = progress.get("Answer")
        if answer is None:
            checkpoint = Checkpoint.from_json({**progress["Memo"], "unsure": True})
            reason = f"the handler keeps dying. Last seen: {checkpoint.last_seen}. See the provider's log group."
            answer = _answer(event, checkpoint, Failed(checkpoint.faults.failure or reason))
        Responder(self._put, self._sleep).respond(event, answer)
        why = answer.get("Reason") or answer.get("Notice", "succeeded")
        line = {"resource": event["LogicalResourceId"], "request": event["RequestId"], "action": "respond"}
        log.info(json.dumps({**line, "id": answer["PhysicalResourceId"], "why": why}))

    def _manager(self, event: Event, checkpoint: Checkpoint) -> AnyManager:
        manager_class = manager_for(event["ResourceType"])
        previous = event.get("OldResourceProperties")
        request = Request(
            id=event["RequestId"],
            owner=Owner(event["StackId"], event["LogicalResourceId"]),
            desired=manager_class.model.salvage(event["ResourceProperties"]),
            physical_id=event.get("PhysicalResourceId"),
            previous=None if previous is None else manager_class.model.salvage(previous),
        )
        return manager_class(Run(request, checkpoint, self._aws, CloudFormationStacks(self._aws), self._now))


def _work(manager: AnyManager, event: Event) -> Pending | Done:
    if waiting := take_over(manager, event):
        return waiting
    history.apply(manager, event)
    if event["RequestType"] == "Delete":
        return teardown(manager)
    if not manager.run.rolling_back:
        try:
            manager.model.decode(event["ResourceProperties"])
        except Invalid as problem:
            raise TerminalError(f"{problem}.") from None
    if event["RequestType"] == "Create" and manager.run.checkpoint.stage is Stage.PLAN:
        check_what_leaves(manager)
    return converge(manager)


def _answer(event: Event, checkpoint: Checkpoint, outcome: Done | Failed) -> dict[str, Any]:
    physical_id = event.get("PhysicalResourceId")
    if isinstance(outcome, Done):
        answer = {"PhysicalResourceId": outcome.physical_id or physical_id, "Data": dict(outcome.attributes)}
        return answer | ({"Notice": outcome.notice} if outcome.notice else {})
    # CloudFormation sends a Delete for any new id in a failed answer, so it may only name what this request acquired.
    if checkpoint.target and checkpoint.action in (Action.CREATE, Action.REPLACE, Action.ADOPT):
        physical_id = checkpoint.target
    elif physical_id is None:
        physical_id = UNFINISHED + event["RequestId"] if checkpoint.faults.unsure else NOTHING_MADE
    return {"PhysicalResourceId": physical_id, "Reason": f"{event['LogicalResourceId']}: {outcome.reason}"}
