"""Step Functions: waiting moves the test cloud's clock, and StartExecution is idempotent."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable
from typing import Any

from ministack.core.responses import json_response
from ministack.services import stepfunctions

from local_cloud.server import connection
from local_cloud.server.patching import Json, replace, wrap


def install() -> None:
    replace(stepfunctions, "_scaled_sleep", lambda seconds: connection().advance(seconds))
    wrap(stepfunctions, "_start_execution", _start_execution)


def _start_execution(original: Callable[[Json], Any], request: Json) -> Any:
    """The same name and input while the execution runs gives the first answer again."""
    machine = request.get("stateMachineArn", "").replace(":stateMachine:", ":execution:")
    execution = stepfunctions._executions.get(f"{machine}:{request.get('name')}")
    if execution and execution["status"] == "RUNNING" and execution["input"] == request.get("input", "{}"):
        return json_response({"executionArn": execution["executionArn"], "startDate": execution["startDate"]})
    return original(request)
