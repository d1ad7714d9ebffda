"""Handles a continuation: a custom resource that keeps a deploy waiting for another resource's long request."""

from __future__ import annotations

import json

from ..kinds import KINDS
from ..model.timeouts import CONTINUATION_MARGIN_SECONDS
from ..runtime.checkpoint import Stage
from ..runtime.errors import TerminalError
from ..runtime.journal_keys import NoticeKey, TimerKey
from ..runtime.kind import Kind
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Wait
from .answers import ROLLBACK, Answer, final_answer
from .executions import Execution
from .protocol import NO_WAITER, WAITER_ATTRIBUTE
from .request_handler import RequestHandler

PHYSICAL_ID = "settle:continuation"
_POLL_SECONDS = 30
_RETRY_ADVICE = "To try again with the same properties, deploy with -c settle:reconcile=ANY-NEW-VALUE."

_EXECUTION_LISTING = TimerKey("execution")
_CONTINUED = NoticeKey("continued")


class ContinuationHandler(RequestHandler):
    @property
    def kind(self) -> Kind:
        return KINDS[self.properties["Continues"]["Type"]]

    @property
    def logical_id_in_failures(self) -> str:
        """A continuation reports the failure of the resource that it waits for."""
        return str(self.properties["Continues"]["LogicalId"])

    def answer_at_once(self) -> Done | None:
        """Answer without a waiter if the other resource has already finished, as it usually has."""
        if self.event["RequestType"] == "Delete":
            return Done()
        is_idle = self.properties[WAITER_ATTRIBUTE] == NO_WAITER
        return Done(PHYSICAL_ID, self.properties.get("Attributes", {})) if is_idle else None

    def answer_without_waiter(self, manager: AnyManager) -> Done | None:
        return self._done(manager) if self._is_rolling_back() else None

    def step(self, manager: AnyManager) -> Wait | Done:
        run, name, logical_id = manager.run, self.properties[WAITER_ATTRIBUTE], self.logical_id_in_failures
        is_last = "Last" in self.properties
        # This needs no AWS call, so that no failing call can make the continuation miss its hour.
        if (not is_last or run.rolling_back) and run.now >= run.checkpoint.deadline - CONTINUATION_MARGIN_SECONDS:
            return self._done(manager, "Not finished after another hour.")
        if run.checkpoint.stage is Stage.FIND_EARLIER_REQUESTS:
            run.checkpoint.stage, run.checkpoint.history.rolling_back = Stage.AWAIT_WORK, self._is_rolling_back()
        if run.rolling_back and not name.startswith(ROLLBACK):
            return self._done(manager)
        execution = self.executions.find(name.removeprefix(ROLLBACK))
        if run.rolling_back and not (execution and self._is_of_this_deploy(execution)):
            return self._done(manager)
        if execution is None:
            if run.has_waited_less_than(_EXECUTION_LISTING, manager.read_lag):
                return Wait(f"looking for the waiter of {logical_id}")
            raise TerminalError(f"its waiter {name} can no longer be read. {_RETRY_ADVICE}")
        if execution["status"] == "RUNNING":
            return Wait(f"{logical_id} is still at work", _POLL_SECONDS)
        answer = _answer_of(execution, logical_id)
        if "Reason" not in answer:
            return self._done(manager, answer.get("Notice", "") if is_last else "")
        reason = answer["Reason"].removeprefix(f"{logical_id}: ")
        if not self._is_of_this_deploy(execution):
            reason = f"an earlier deploy failed, and was not rolled back. {_RETRY_ADVICE} It said: {reason}"
        raise TerminalError(reason)

    def _is_rolling_back(self) -> bool:
        return "ROLLBACK" in (self.stacks.describe(self.event["StackId"]) or {}).get("StackStatus", "")

    def _is_of_this_deploy(self, execution: Execution) -> bool:
        if execution["status"] == "RUNNING":
            return True
        began = self.stacks.deploy_began(self.stacks.describe(self.event["StackId"]) or {})
        return began is None or execution["stopDate"] >= began

    def _done(self, manager: AnyManager, notice: str = "") -> Done:
        """The last continuation gives the attributes that the resource may not have had when it answered."""
        attributes = self.properties.get("Attributes", {})
        if attributes and (live := manager.observe(self.properties["Continues"]["PhysicalId"])):
            attributes = {name: manager.attributes(live)[name] for name in attributes}
        if notice:
            manager.run.notify(_CONTINUED, notice)
        return Done(PHYSICAL_ID, attributes)


def _answer_of(execution: Execution, logical_id: str) -> Answer:
    if execution["status"] != "SUCCEEDED":
        return {"Reason": f"its waiter is {execution['status']}. See the execution {execution['name']}."}
    output = json.loads(execution["output"])
    return final_answer(output["Request"], output["Progress"], logical_id)
