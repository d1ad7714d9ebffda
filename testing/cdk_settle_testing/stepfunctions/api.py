"""The Step Functions API for Standard state machines."""

from __future__ import annotations

import json
import re
from datetime import UTC, datetime
from typing import Any

from cdk_settle_testing.api.throttle import RateLimits, TokenBucketRate
from cdk_settle_testing.emulator_state import EmulatorState
from cdk_settle_testing.errors import AwsError
from cdk_settle_testing.iam.access import IamAuthorizer
from cdk_settle_testing.lambda_.functions import LambdaInvoker
from cdk_settle_testing.stepfunctions.execution import (
    MAX_PAYLOAD_BYTES,
    ExecutionHistoryEvent,
    StateMachineDefinition,
    StateMachineExecution,
)
from cdk_settle_testing.stepfunctions.language import Json

EXECUTION_NAME_PATTERN = re.compile(r"""[^\s<>{}\[\]?*"#%\\^|~`$&,;:/\x00-\x1f\x7f-\x9f]{1,80}""")
PAGE_SIZE = 100
# These rates are the quotas of Step Functions in the smaller Regions.
RATE_LIMITS = RateLimits(
    by_operation={
        "ListExecutions": TokenBucketRate(100, 2.0),
        "DescribeExecution": TokenBucketRate(250, 10.0),
        "StopExecution": TokenBucketRate(500, 25.0),
    }
)


class StepFunctionsApi:
    def __init__(self, emulator: EmulatorState, access: IamAuthorizer, functions: LambdaInvoker) -> None:
        self.machines: dict[str, StateMachineDefinition] = {}
        self.executions: list[StateMachineExecution] = []
        self._by_arn: dict[str, StateMachineExecution] = {}
        self._emulator, self._access, self._functions = emulator, access, functions

    def remove_state_machine(self, arn: str) -> None:
        del self.machines[arn]
        for execution in self._executions_of_state_machine(arn):
            execution.end_with_status("ABORTED", cause="The state machine was deleted")
            del self._by_arn[execution.arn]

    def start_execution(self, **params: Any) -> Json:
        machine = self._get_state_machine(params["stateMachineArn"])
        name, raw_input = params.get("name") or self._emulator.new_uuid(), params.get("input", "{}")
        if not EXECUTION_NAME_PATTERN.fullmatch(name):
            raise AwsError("InvalidName", f"Invalid Name: '{name}'", 400)
        if len(raw_input.encode()) > MAX_PAYLOAD_BYTES:
            raise AwsError("ValidationException", f"Value at 'input' must be at most {MAX_PAYLOAD_BYTES} bytes", 400)
        try:
            new_execution = StateMachineExecution(
                self._emulator, self._access, self._functions, machine, name, raw_input
            )
        except ValueError as error:
            raise AwsError("InvalidExecutionInput", f"Invalid State Machine Execution Input: '{error}'", 400) from None
        execution = self._by_arn.setdefault(new_execution.arn, new_execution)
        if execution is new_execution:
            self.executions.append(execution)
            execution.start()
        elif execution.status != "RUNNING" or execution.raw_input != raw_input:
            raise AwsError("ExecutionAlreadyExists", f"Execution Already Exists: '{execution.arn}'", 400)
        return {"executionArn": execution.arn, "startDate": _epoch_to_datetime(execution.started_at)}

    def stop_execution(self, **params: Any) -> Json:
        execution = self._get_execution(params["executionArn"])
        execution.end_with_status("ABORTED", params.get("error"), params.get("cause"))
        return {"stopDate": _summarize_execution(execution)["stopDate"]}

    def describe_execution(self, **params: Any) -> Json:
        execution = self._get_execution(params["executionArn"])
        output = json.dumps(execution.output) if execution.status == "SUCCEEDED" else None
        details = {"input": execution.raw_input, "output": output, "error": execution.error, "cause": execution.cause}
        return _summarize_execution(execution) | {key: value for key, value in details.items() if value is not None}

    def list_executions(self, **params: Any) -> Json:
        """List a state machine's executions, newest first.

        The paging token is an index into all executions, so that stopping some does not shift the pages.
        """
        everything = self._executions_of_state_machine(self._get_state_machine(params["stateMachineArn"]).arn)
        visible_until = self._emulator.now() - self._emulator.listing_lag
        listed = [
            (position, execution)
            for position, execution in enumerate(everything[: int(params.get("nextToken", len(everything)))])
            if execution.started_at <= visible_until and params.get("statusFilter") in (None, execution.status)
        ][::-1]
        page = listed[: params.get("maxResults") or PAGE_SIZE]
        reply: Json = {"executions": [_summarize_execution(execution) for _, execution in page]}
        return reply | ({"nextToken": str(page[-1][0])} if len(page) < len(listed) else {})

    def get_execution_history(self, **params: Any) -> Json:
        """List an execution's events.

        The token is the id of the next event, so that new events do not shift the pages.
        """
        history = self._get_execution(params["executionArn"]).history
        if params.get("reverseOrder"):
            ids = range(int(params.get("nextToken", len(history))), 0, -1)
        else:
            ids = range(int(params.get("nextToken", 1)), len(history) + 1)
        size = params.get("maxResults") or PAGE_SIZE
        reply: Json = {"events": [_describe_history_event(number, history[number - 1]) for number in ids[:size]]}
        return reply | ({"nextToken": str(ids[size])} if size < len(ids) else {})

    def list_state_machines(self, **_: Any) -> Json:
        listed = [
            {
                "stateMachineArn": arn,
                "name": machine.name,
                "type": "STANDARD",
                "creationDate": _epoch_to_datetime(machine.creation_time),
            }
            for arn, machine in self.machines.items()
        ]
        return {"stateMachines": listed}

    def _executions_of_state_machine(self, machine_arn: str) -> list[StateMachineExecution]:
        return [execution for execution in self._by_arn.values() if execution.machine.arn == machine_arn]

    def _get_state_machine(self, arn: str) -> StateMachineDefinition:
        if arn not in self.machines:
            raise AwsError("StateMachineDoesNotExist", f"State Machine Does Not Exist: '{arn}'", 400)
        return self.machines[arn]

    def _get_execution(self, arn: str) -> StateMachineExecution:
        if arn not in self._by_arn:
            raise AwsError("ExecutionDoesNotExist", f"Execution Does Not Exist: '{arn}'", 400)
        return self._by_arn[arn]


def _epoch_to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _describe_history_event(number: int, event: ExecutionHistoryEvent) -> Json:
    listed: Json = {
        "id": number,
        "previousEventId": number - 1,
        "type": event.type,
        "timestamp": _epoch_to_datetime(event.time),
    }
    if event.type == "LambdaFunctionFailed":
        listed["lambdaFunctionFailedEventDetails"] = {"error": event.error, "cause": event.data}
    elif event.type == "ExecutionStarted":
        listed["executionStartedEventDetails"] = {"input": json.dumps(event.data)}
    elif event.type.endswith("StateEntered"):
        listed["stateEnteredEventDetails"] = {"name": event.state, "input": json.dumps(event.data)}
    elif event.type.endswith("StateExited"):
        listed["stateExitedEventDetails"] = {"name": event.state, "output": json.dumps(event.data)}
    return listed


def _summarize_execution(execution: StateMachineExecution) -> Json:
    summary = {
        "executionArn": execution.arn,
        "stateMachineArn": execution.machine.arn,
        "name": execution.name,
        "status": execution.status,
        "startDate": _epoch_to_datetime(execution.started_at),
    }
    return summary if execution.stopped_at is None else summary | {"stopDate": _epoch_to_datetime(execution.stopped_at)}
