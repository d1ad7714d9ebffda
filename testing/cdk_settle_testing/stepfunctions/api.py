"""The Step Functions API for Standard state machines."""

from __future__ import annotations

import json
import re
from datetime import UTC, datetime
from typing import Any

from cdk_settle_testing.api.throttle import Rate, RateLimits
from cdk_settle_testing.errors import AwsError
from cdk_settle_testing.iam.access import AccessControl
from cdk_settle_testing.lambda_.functions import Functions
from cdk_settle_testing.stepfunctions.execution import (
    MAX_PAYLOAD_BYTES,
    Execution,
    HistoryEvent,
    StateMachineDefinition,
)
from cdk_settle_testing.stepfunctions.language import Json
from cdk_settle_testing.world_state import WorldState

VALID_NAME = re.compile(r"""[^\s<>{}\[\]?*"#%\\^|~`$&,;:/\x00-\x1f\x7f-\x9f]{1,80}""")
PAGE_SIZE = 100
# These rates are the quotas of Step Functions in the smaller Regions.
RATE_LIMITS = RateLimits(
    by_operation={
        "ListExecutions": Rate(100, 2.0),
        "DescribeExecution": Rate(250, 10.0),
        "StopExecution": Rate(500, 25.0),
    }
)


class StepFunctionsApi:
    def __init__(self, world: WorldState, access: AccessControl, functions: Functions) -> None:
        self.machines: dict[str, StateMachineDefinition] = {}
        self.executions: list[Execution] = []
        self._by_arn: dict[str, Execution] = {}
        self._world, self._access, self._functions = world, access, functions

    def remove_machine(self, arn: str) -> None:
        del self.machines[arn]
        for execution in self._executions_of(arn):
            execution.close("ABORTED", cause="The state machine was deleted")
            del self._by_arn[execution.arn]

    def start_execution(self, **params: Any) -> Json:
        machine = self._machine(params["stateMachineArn"])
        name, raw_input = params.get("name") or self._world.new_uuid(), params.get("input", "{}")
        if not VALID_NAME.fullmatch(name):
            raise AwsError("InvalidName", f"Invalid Name: '{name}'", 400)
        if len(raw_input.encode()) > MAX_PAYLOAD_BYTES:
            raise AwsError("ValidationException", f"Value at 'input' must be at most {MAX_PAYLOAD_BYTES} bytes", 400)
        try:
            new_execution = Execution(self._world, self._access, self._functions, machine, name, raw_input)
        except ValueError as error:
            raise AwsError("InvalidExecutionInput", f"Invalid State Machine Execution Input: '{error}'", 400) from None
        execution = self._by_arn.setdefault(new_execution.arn, new_execution)
        if execution is new_execution:
            self.executions.append(execution)
            execution.start()
        elif execution.status != "RUNNING" or execution.raw_input != raw_input:
            raise AwsError("ExecutionAlreadyExists", f"Execution Already Exists: '{execution.arn}'", 400)
        return {"executionArn": execution.arn, "startDate": _time(execution.started_at)}

    def stop_execution(self, **params: Any) -> Json:
        execution = self._execution(params["executionArn"])
        execution.close("ABORTED", params.get("error"), params.get("cause"))
        return {"stopDate": _summarize(execution)["stopDate"]}

    def describe_execution(self, **params: Any) -> Json:
        execution = self._execution(params["executionArn"])
        output = json.dumps(execution.output) if execution.status == "SUCCEEDED" else None
        details = {"input": execution.raw_input, "output": output, "error": execution.error, "cause": execution.cause}
        return _summarize(execution) | {key: value for key, value in details.items() if value is not None}

    def list_executions(self, **params: Any) -> Json:
        """List executions, newest first.

        The token indexes all executions, so that stopping some does not shift the pages.
        """
        everything = self._executions_of(self._machine(params["stateMachineArn"]).arn)
        visible_until = self._world.now() - self._world.listing_lag
        listed = [
            (position, execution)
            for position, execution in enumerate(everything[: int(params.get("nextToken", len(everything)))])
            if execution.started_at <= visible_until and params.get("statusFilter") in (None, execution.status)
        ][::-1]
        page = listed[: params.get("maxResults") or PAGE_SIZE]
        reply: Json = {"executions": [_summarize(execution) for _, execution in page]}
        return reply | ({"nextToken": str(page[-1][0])} if len(page) < len(listed) else {})

    def get_execution_history(self, **params: Any) -> Json:
        """List an execution's events.

        The token is the id of the next event, so that new events do not shift the pages.
        """
        history = self._execution(params["executionArn"]).history
        if params.get("reverseOrder"):
            ids = range(int(params.get("nextToken", len(history))), 0, -1)
        else:
            ids = range(int(params.get("nextToken", 1)), len(history) + 1)
        size = params.get("maxResults") or PAGE_SIZE
        reply: Json = {"events": [_history_event(number, history[number - 1]) for number in ids[:size]]}
        return reply | ({"nextToken": str(ids[size])} if size < len(ids) else {})

    def list_state_machines(self, **_: Any) -> Json:
        listed = [
            {
                "stateMachineArn": arn,
                "name": machine.name,
                "type": "STANDARD",
                "creationDate": _time(machine.creation_time),
            }
            for arn, machine in self.machines.items()
        ]
        return {"stateMachines": listed}

    def _executions_of(self, machine_arn: str) -> list[Execution]:
        return [execution for execution in self._by_arn.values() if execution.machine.arn == machine_arn]

    def _machine(self, arn: str) -> StateMachineDefinition:
        if arn not in self.machines:
            raise AwsError("StateMachineDoesNotExist", f"State Machine Does Not Exist: '{arn}'", 400)
        return self.machines[arn]

    def _execution(self, arn: str) -> Execution:
        if arn not in self._by_arn:
            raise AwsError("ExecutionDoesNotExist", f"Execution Does Not Exist: '{arn}'", 400)
        return self._by_arn[arn]


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _history_event(number: int, event: HistoryEvent) -> Json:
    listed: Json = {"id": number, "previousEventId": number - 1, "type": event.type, "timestamp": _time(event.time)}
    if event.type == "LambdaFunctionFailed":
        listed["lambdaFunctionFailedEventDetails"] = {"error": event.error, "cause": event.data}
    elif event.type == "ExecutionStarted":
        listed["executionStartedEventDetails"] = {"input": json.dumps(event.data)}
    elif event.type.endswith("StateEntered"):
        listed["stateEnteredEventDetails"] = {"name": event.state, "input": json.dumps(event.data)}
    elif event.type.endswith("StateExited"):
        listed["stateExitedEventDetails"] = {"name": event.state, "output": json.dumps(event.data)}
    return listed


def _summarize(execution: Execution) -> Json:
    summary = {
        "executionArn": execution.arn,
        "stateMachineArn": execution.machine.arn,
        "name": execution.name,
        "status": execution.status,
        "startDate": _time(execution.started_at),
    }
    return summary if execution.stopped_at is None else summary | {"stopDate": _time(execution.stopped_at)}
