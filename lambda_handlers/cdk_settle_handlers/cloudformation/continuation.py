"""Handles the extra custom resources that keep a deploy waiting beyond CloudFormation's one-hour limit."""

from __future__ import annotations

import json

from ..kinds import KINDS
from ..model.timeouts import TIMEOUT_CONTINUATION_MARGIN_SECONDS
from ..runtime.checkpoint import RequestStage
from ..runtime.errors import TerminalError
from ..runtime.journal_keys import JournalTimerKey, UserNoticeKey
from ..runtime.kind import Kind
from ..runtime.manager import AnyResourceManager
from ..runtime.outcomes import PollAgain, RequestSucceeded
from .answers import ROLLBACK_EXECUTION_PREFIX, CfnResponse, final_cfn_response
from .executions import StateMachineExecution
from .protocol import NO_RUNNING_EXECUTION, RUNNING_EXECUTION_ATTRIBUTE
from .request_handler import CfnRequestHandler

TIMEOUT_CONTINUATION_PHYSICAL_ID = "settle:continuation"
_EXECUTION_POLL_SECONDS = 30
_HOW_TO_RETRY_MESSAGE = "To try again with the same properties, deploy with -c settle:reconcile=ANY-NEW-VALUE."

_EXECUTION_LOOKUP_TIMER = JournalTimerKey("execution")
_TIMEOUT_CONTINUATION_NOTICE = UserNoticeKey("continued")


class TimeoutContinuationHandler(CfnRequestHandler):
    @property
    def resource_type(self) -> Kind:
        return KINDS[self.properties["Continues"]["Type"]]

    @property
    def logical_id_for_error_messages(self) -> str:
        """A failure is reported under the logical id of the resource that this custom resource waits for."""
        return str(self.properties["Continues"]["LogicalId"])

    def immediate_response(self) -> RequestSucceeded | None:
        """Respond without starting an execution if the awaited resource has already finished, as it usually has."""
        if self.event["RequestType"] == "Delete":
            return RequestSucceeded()
        is_idle = self.properties[RUNNING_EXECUTION_ATTRIBUTE] == NO_RUNNING_EXECUTION
        return (
            RequestSucceeded(TIMEOUT_CONTINUATION_PHYSICAL_ID, self.properties.get("Attributes", {}))
            if is_idle
            else None
        )

    def response_if_execution_cannot_start(self, manager: AnyResourceManager) -> RequestSucceeded | None:
        return self._success_with_attributes(manager) if self._is_rolling_back() else None

    def run_step(self, manager: AnyResourceManager) -> PollAgain | RequestSucceeded:
        run, name, logical_id = (
            manager.run,
            self.properties[RUNNING_EXECUTION_ATTRIBUTE],
            self.logical_id_for_error_messages,
        )
        is_last = "Last" in self.properties
        # This check makes no AWS call, so that a failing call cannot delay the response past CloudFormation's hour.
        if (
            not is_last or run.rolling_back
        ) and run.now >= run.checkpoint.deadline - TIMEOUT_CONTINUATION_MARGIN_SECONDS:
            return self._success_with_attributes(manager, "Not finished after another hour.")
        if run.checkpoint.stage is RequestStage.FIND_EARLIER_REQUESTS:
            run.checkpoint.stage, run.checkpoint.history.rolling_back = (
                RequestStage.AWAIT_WORKLOADS,
                self._is_rolling_back(),
            )
        if run.rolling_back and not name.startswith(ROLLBACK_EXECUTION_PREFIX):
            return self._success_with_attributes(manager)
        execution = self.executions.find_by_name(name.removeprefix(ROLLBACK_EXECUTION_PREFIX))
        if run.rolling_back and not (execution and self._is_execution_of_this_deploy(execution)):
            return self._success_with_attributes(manager)
        if execution is None:
            if run.has_waited_less_than(_EXECUTION_LOOKUP_TIMER, manager.read_lag_seconds):
                return PollAgain(f"looking for the waiter of {logical_id}")
            raise TerminalError(f"its waiter {name} can no longer be read. {_HOW_TO_RETRY_MESSAGE}")
        if execution["status"] == "RUNNING":
            return PollAgain(f"{logical_id} is still at work", _EXECUTION_POLL_SECONDS)
        answer = _cfn_response_of_execution(execution, logical_id)
        if "Reason" not in answer:
            return self._success_with_attributes(manager, answer.get("Notice", "") if is_last else "")
        reason = answer["Reason"].removeprefix(f"{logical_id}: ")
        if not self._is_execution_of_this_deploy(execution):
            reason = f"an earlier deploy failed, and was not rolled back. {_HOW_TO_RETRY_MESSAGE} It said: {reason}"
        raise TerminalError(reason)

    def _is_rolling_back(self) -> bool:
        return "ROLLBACK" in (self.stacks.describe(self.event["StackId"]) or {}).get("StackStatus", "")

    def _is_execution_of_this_deploy(self, execution: StateMachineExecution) -> bool:
        if execution["status"] == "RUNNING":
            return True
        began = self.stacks.deploy_start_time(self.stacks.describe(self.event["StackId"]) or {})
        return began is None or execution["stopDate"] >= began

    def _success_with_attributes(self, manager: AnyResourceManager, notice: str = "") -> RequestSucceeded:
        """Return success with the current Fn::GetAtt attributes of the resource that was waited for."""
        attributes = self.properties.get("Attributes", {})
        if attributes and (live := manager.describe_one(self.properties["Continues"]["PhysicalId"])):
            attributes = {name: manager.attributes(live)[name] for name in attributes}
        if notice:
            manager.run.add_user_notice(_TIMEOUT_CONTINUATION_NOTICE, notice)
        return RequestSucceeded(TIMEOUT_CONTINUATION_PHYSICAL_ID, attributes)


def _cfn_response_of_execution(execution: StateMachineExecution, logical_id: str) -> CfnResponse:
    if execution["status"] != "SUCCEEDED":
        return {"Reason": f"its waiter is {execution['status']}. See the execution {execution['name']}."}
    output = json.loads(execution["output"])
    return final_cfn_response(output["Request"], output["Progress"], logical_id)
