"""The provider's one function. CloudFormation calls it with an event, and the waiter with an action."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from ..engine.aws import Aws, describe_error
from ..engine.common import working_time
from ..engine.converge import converge
from ..engine.kind import Kind
from ..engine.markers import Owner
from ..engine.memo import Memo
from ..engine.outcomes import Done, Failed, Refused, Wait
from ..engine.run import Request, Run
from ..engine.schema import Invalid
from ..engine.step import after_crash, log, step
from ..engine.teardown import teardown
from ..engine.verdict import Action
from ..kinds import kind_for
from . import waiter
from .protocol import NOTHING_MADE, UNFINISHED
from .responder import Put, Responder
from .stacks import CloudFormationStacks
from .takeover import take_over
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
        kind = self._kind(event, Memo.from_json(progress["Memo"]))
        if payload["Action"] == "recover":
            outcome = after_crash(kind, payload["Error"])
        else:
            outcome = step(kind, lambda _: _work(kind, event), deleting=event["RequestType"] == "Delete")
        memo = kind.run.memo
        if isinstance(outcome, Wait):
            return {"Memo": memo.to_json(), "Seconds": outcome.seconds}
        return {"Memo": memo.to_json(), "Answer": _answer(event, memo, outcome)}

    def _on_event(self, event: Event) -> None:
        now = self._now()
        memo = Memo(started=now, deadline=now)
        try:
            timeout = kind_for(event["ResourceType"]).spec.salvage(event["ResourceProperties"])["timeout"]
            # CloudFormation's clock started when it sent the event, however long Lambda then kept it.
            memo.deadline = min(waiter.issued_at(event) or now, now) + working_time(timeout)
            waiter.start(self._aws, event, {"Memo": memo.to_json()}, self._sleep)
        except Exception as error:
            memo.unsure = True  # It may have started after all. The Delete or rollback that follows stops it.
            reason = (
                f"the waiter could not be started: {describe_error(error)}. Check the provider's role, then try again."
            )
            self._respond(event, {"Answer": _answer(event, memo, Failed(reason))})

    def _respond(self, event: Event, progress: Progress) -> None:
        answer = progress.get("Answer")
        if answer is None:
            memo = Memo.from_json({**progress["Memo"], "unsure": True})
            reason = f"the handler keeps dying. Last seen: {memo.last_seen}. See the provider's log group."
            answer = _answer(event, memo, Failed(memo.failure or reason))
        Responder(self._put, self._sleep).respond(event, answer)
        line = {"resource": event["LogicalResourceId"], "request": event["RequestId"], "action": "respond"}
        log.info(json.dumps({**line, "id": answer["PhysicalResourceId"], "why": answer.get("Reason", "succeeded")}))

    def _kind(self, event: Event, memo: Memo) -> Kind:
        kind_class = kind_for(event["ResourceType"])
        previous = event.get("OldResourceProperties")
        request = Request(
            id=event["RequestId"],
            owner=Owner(event["StackId"], event["LogicalResourceId"]),
            values=kind_class.spec.salvage(event["ResourceProperties"]),
            physical_id=event.get("PhysicalResourceId"),
            previous=None if previous is None else kind_class.spec.salvage(previous),
        )
        return kind_class(Run(request, memo, self._aws, CloudFormationStacks(self._aws), self._now))


def _work(kind: Kind, event: Event) -> Wait | Done:
    if waiting := take_over(kind, event):
        return waiting
    if event["RequestType"] == "Delete":
        return teardown(kind)
    if not kind.run.memo.rolling_back:
        try:
            kind.spec.decode(event["ResourceProperties"])
        except Invalid as problem:
            raise Refused(f"{problem}.") from None
    return converge(kind)


def _answer(event: Event, memo: Memo, outcome: Done | Failed) -> dict[str, Any]:
    physical_id = event.get("PhysicalResourceId")
    if isinstance(outcome, Done):
        return {"PhysicalResourceId": outcome.physical_id or physical_id, "Data": dict(outcome.attributes)}
    # CloudFormation sends a Delete for any new id in a failed answer, so it may only name what this request acquired.
    if memo.target and memo.action in (Action.CREATE, Action.REPLACE, Action.ADOPT):
        physical_id = memo.target
    elif physical_id is None:
        physical_id = UNFINISHED + event["RequestId"] if memo.unsure else NOTHING_MADE
    return {"PhysicalResourceId": physical_id, "Reason": f"{event['LogicalResourceId']}: {outcome.reason}"}
