"""Starts a request's waiter, and stops those that the request has overtaken."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from ..engine.aws import Aws, every, ignoring
from ..engine.kind import Kind
from ..engine.markers import short_hash
from ..engine.outcomes import Wait
from .protocol import NOTHING_MADE, UNFINISHED, WAITER_KEY
from .stacks import CloudFormationStacks

if TYPE_CHECKING:
    from mypy_boto3_stepfunctions import SFNClient

Event = Mapping[str, Any]
_IN_FLIGHT_SECONDS = 5
"""Stopping a waiter does not stop the step that it is running."""


def execution_name(event: Event) -> str:
    """A second delivery of the event gets the same name, which Step Functions refuses."""
    return f"{_address(event)}-{event['RequestType']}-{event['RequestId']}"


def _address(event: Event) -> str:
    readable = event["LogicalResourceId"][:20]
    return f"{readable}-{short_hash(event['StackId'], event['LogicalResourceId'], length=12)}"


def start(aws: Aws, event: Event, progress: Mapping[str, Any], sleep: Callable[[float], None]) -> None:
    """Start the waiter. It is the lock on the request, so nothing is written before this."""
    client: SFNClient = aws.client("stepfunctions")
    # The name makes this safe to repeat, and a policy that was just attached may deny it for a minute.
    patiently = Retrying(
        retry=retry_if_exception_type(), stop=stop_after_attempt(12), wait=wait_fixed(5), sleep=sleep, reraise=True
    )
    for attempt in patiently:
        with attempt, ignoring("^ExecutionAlreadyExists"):
            client.start_execution(
                stateMachineArn=event["ResourceProperties"][WAITER_KEY],
                name=execution_name(event),
                input=json.dumps({"Request": event, "Progress": progress}),
            )


def take_over(kind: Kind, event: Event) -> Wait | None:
    """Before an Update or a Delete does anything, end the earlier requests that CloudFormation gave up on."""
    memo = kind.run.memo
    if event["RequestType"] == "Create":
        return None
    if not memo.surveyed:
        _survey(kind, event)
        memo.surveyed = True
        if memo.to_stop:
            # Save what was found first: once stopped, a waiter no longer tells that it was overtaken.
            return Wait("an earlier request is still running", 0)
        if memo.abandoned:
            return Wait("letting the writes of an abandoned request show", kind.read_lag)
    if memo.to_stop:
        client: SFNClient = kind.run.aws.client("stepfunctions")
        for execution in memo.to_stop:
            with ignoring("^ExecutionDoesNotExist"):
                client.stop_execution(executionArn=execution, cause=f"Overtaken by request {kind.request.id}")
        memo.to_stop = []
        return Wait("stopped an earlier request", kind.read_lag + _IN_FLIGHT_SECONDS)
    return None


def _survey(kind: Kind, event: Event) -> None:
    memo, physical_id = kind.run.memo, event["PhysicalResourceId"]
    if physical_id == NOTHING_MADE and event["RequestType"] == "Delete":
        return
    stack = CloudFormationStacks(kind.run.aws).describe(event["StackId"]) or {}
    memo.rolling_back = event["RequestType"] == "Update" and "ROLLBACK" in stack.get("StackStatus", "")
    invented_id = not kind.recognises(physical_id) and not physical_id.startswith((NOTHING_MADE, UNFINISHED))
    # A request that CloudFormation gave up on may have ended a moment before this one arrived.
    began = stack.get("LastUpdatedTime") or stack.get("CreationTime")
    since = began if memo.rolling_back or invented_id else None

    earlier = dict(_earlier_requests(kind, event, since))
    memo.to_stop = [execution["executionArn"] for execution in earlier.values() if execution["status"] == "RUNNING"]
    # The clean-up Delete of a replaced resource can overtake the very Update that made its replacement.
    if event["RequestType"] == "Update" or invented_id:
        memo.abandoned = list(earlier)
    if physical_id.startswith(UNFINISHED):
        memo.abandoned.append(physical_id.removeprefix(UNFINISHED))


def _earlier_requests(kind: Kind, event: Event, since: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The Creates and Updates of this address that are running or, with `since`, were started from then on."""
    client: SFNClient = kind.run.aws.client("stepfunctions")
    machine = {"stateMachineArn": event["ResourceProperties"][WAITER_KEY], "maxResults": 1000}
    executions = list(every(client.list_executions, "executions", **machine, statusFilter="RUNNING"))
    if since is not None:
        for execution in every(client.list_executions, "executions", **machine):
            if execution.get("stopDate", since) < since:
                break  # Those that ended are listed by their end, the latest first.
            if execution["startDate"] >= since:
                executions.append(execution)
    for execution in executions:
        for request_type in ("Create", "Update"):
            request_id = execution["name"].removeprefix(f"{_address(event)}-{request_type}-")
            if request_id not in (execution["name"], event["RequestId"]):
                yield request_id, execution
