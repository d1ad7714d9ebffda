"""Reads the executions of a stack's state machine, which are its running and earlier requests."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from ..aws.client import AwsClients, paginate
from ..aws.errors import ignoring_aws_error
from ..runtime.ownership import ResourceOwner
from . import waiter
from .protocol import STATE_MACHINE_ARN_PROPERTY
from .waiter import CustomResourceEvent

StateMachineExecution = Mapping[str, Any]

_KMS_ERROR_PATTERN = "^Kms"
"""Matches the error from reading an execution that is encrypted with a KMS key which the stack no longer uses."""
_HISTORY_EVENTS_PER_POLL = 10
"""The page size for reading an execution's history, which is normally enough to reach its latest saved data."""
_PAYLOAD_KEY_BY_HISTORY_EVENT = {
    "stateExitedEventDetails": "output",
    "stateEnteredEventDetails": "input",
    "executionStartedEventDetails": "input",
}


class CfnRequestSummary(NamedTuple):
    """A request, as the name and status of its execution describe it."""

    arn: str
    request_type: str
    request_id: str
    is_running: bool
    issued_at: int
    started_at: float

    @property
    def sort_key(self) -> tuple[int, float, str]:
        return self.issued_at, self.started_at, self.request_id


class RecordedCfnRequest(NamedTuple):
    """A request, as the input and output of its execution describe it."""

    event: CustomResourceEvent
    """The request's CloudFormation event, which is empty if the execution can no longer be read."""
    succeeded: bool


class StateMachineExecutions:
    """Lists a stack's executions once, because Step Functions allows the whole account two listings a second."""

    def __init__(self, aws: AwsClients, event: CustomResourceEvent) -> None:
        self._aws, self._own_name = aws, waiter.execution_name(event)
        self._owner, self._machine = (
            waiter.stack_resource_of_event(event),
            event["ResourceProperties"][STATE_MACHINE_ARN_PROPERTY],
        )
        self._recorded: dict[str, RecordedCfnRequest] = {}

    def count_running(self) -> tuple[int, int]:
        """How many running executions started before this request's, and how many there are in all."""
        names = [one["name"] for one in sorted(self._running, key=lambda one: (one["startDate"], one["name"]))]
        # This request's own execution may be too new to be listed.
        names.append(self._own_name)
        return names.index(self._own_name), len(set(names))

    def of_same_resource(self, since: datetime | None) -> dict[str, CfnRequestSummary]:
        """By request id: the running requests for this logical id and, with `since`, all that started from then on."""
        found, pattern = {}, rf"{waiter.execution_name_prefix(self._owner)}-(Create|Update|Delete)-([0-9a-f]+)-(.+)"
        for execution in (*self._running, *(self._started_since(since) if since else ())):
            if parts := re.fullmatch(pattern, execution["name"]):
                arn, issued = execution["executionArn"], int(parts[2], 16)
                if not issued and (event := self.read_request(arn).event):
                    issued = waiter.event_sort_key(event)
                is_running, started = execution["status"] == "RUNNING", execution["startDate"].timestamp()
                found[parts[3]] = CfnRequestSummary(arn, parts[1], parts[3], is_running, issued, started)
        return found

    def other_creates_and_updates(self) -> Iterator[str]:
        """Yield the ARNs of this logical id's other Creates and Updates, newest first, within 1,000 executions."""
        pattern = rf"{waiter.execution_name_prefix(self._owner)}-(Create|Update)-"
        for execution in sorted(self._first_page["executions"], key=lambda one: one["startDate"], reverse=True):
            if re.match(pattern, execution["name"]) and execution["name"] != self._own_name:
                yield execution["executionArn"]

    def unfinished_deferred_deletes(self, owner: ResourceOwner) -> dict[str, bool]:
        """For each replaced resource that awaits deletion, its latest execution's ARN and whether that is running."""
        latest: dict[str, tuple[int, StateMachineExecution]] = {}
        pattern = rf"{waiter.execution_name_prefix(owner)}-{waiter.DEFERRED_DELETE_REQUEST_TYPE}-([0-9a-f]+)-(.+)"
        for execution in (*self._first_page["executions"], *self._running):
            parts = re.fullmatch(pattern, execution["name"])
            if parts and (number := int(parts[1], 16)) >= latest.get(parts[2], (0,))[0]:
                latest[parts[2]] = number, execution
        unfinished = (one for _, one in latest.values() if one["status"] != "SUCCEEDED")
        return {one["executionArn"]: one["status"] == "RUNNING" for one in unfinished}

    def read_request(self, arn: str) -> RecordedCfnRequest:
        if arn not in self._recorded:
            execution = self._describe(arn) or {}
            answer = json.loads(execution.get("output", "{}")).get("Progress", {}).get("Answer")
            event = json.loads(execution.get("input", "{}")).get("Request", {})
            self._recorded[arn] = RecordedCfnRequest(event, succeeded=answer is not None and "Reason" not in answer)
        return self._recorded[arn]

    def find_by_name(self, name: str) -> StateMachineExecution | None:
        """Describe the execution of this name, or return None. Step Functions keeps an ended one for 90 days."""
        with ignoring_aws_error("^ExecutionDoesNotExist"):
            return self._describe(f"{self._machine.replace(':stateMachine:', ':execution:', 1)}:{name}")
        return None

    def last_saved_progress(self, arn: str) -> Mapping[str, Any] | None:
        with ignoring_aws_error(_KMS_ERROR_PATTERN):
            return (data := latest_execution_payload(self._aws, arn)) and dict(data["Progress"])
        return None

    def _describe(self, arn: str) -> StateMachineExecution | None:
        with ignoring_aws_error(_KMS_ERROR_PATTERN):
            return dict(self._aws.client("stepfunctions").describe_execution(executionArn=arn))
        return None

    @cached_property
    def _first_page(self) -> Mapping[str, Any]:
        return dict(self._aws.client("stepfunctions").list_executions(stateMachineArn=self._machine, maxResults=1000))

    @cached_property
    def _running(self) -> Sequence[StateMachineExecution]:
        if self._first_page.get("nextToken"):
            return list(self._list(statusFilter="RUNNING"))
        return [one for one in self._first_page["executions"] if one["status"] == "RUNNING"]

    def _started_since(self, since: datetime) -> Iterator[StateMachineExecution]:
        token = self._first_page.get("nextToken")
        for execution in chain(self._first_page["executions"], self._list(nextToken=token) if token else ()):
            if execution.get("stopDate", since) < since:
                return  # Ended executions are listed by their end, the latest first.
            if execution["startDate"] >= since:
                yield execution

    def _list(self, **more: str) -> Iterator[StateMachineExecution]:
        client = self._aws.client("stepfunctions")
        return paginate(client, "list_executions", stateMachineArn=self._machine, maxResults=1000, **more)


def latest_execution_payload(aws: AwsClients, arn: str) -> Any:
    """Return the request and progress that an execution last saved, if any, even if it is running or was stopped."""
    query = {"executionArn": arn, "reverseOrder": True, "maxResults": _HISTORY_EVENTS_PER_POLL}
    with ignoring_aws_error("^ExecutionDoesNotExist"):
        for event in paginate(aws.client("stepfunctions"), "get_execution_history", **query):
            for details, key in _PAYLOAD_KEY_BY_HISTORY_EVENT.items():
                if text := event.get(details, {}).get(key):
                    return json.loads(text)
    return None
