"""Names, starts, stops and reads the waiter of one request."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ..aws.client import Aws, every, ignoring
from ..aws.repeating import repeating
from ..model.markers import short_hash
from ..runtime.ownership import Owner
from .protocol import RETIREMENT_KEY, WAITER_KEY

if TYPE_CHECKING:
    from mypy_boto3_stepfunctions import SFNClient

Event = Mapping[str, Any]
RETIRE = "Retire"
"""Stands for the request type in the names of retiring resources' waiters."""
_EVENTS_OF_A_POLL = 10
"""Unless a step is being retried, one of these has the waiter's data."""
_DATA = {
    "stateExitedEventDetails": "output",
    "stateEnteredEventDetails": "input",
    "executionStartedEventDetails": "input",
}


def issued_at(event: Event) -> int | None:
    """When CloudFormation signed the response URL. Lambda may deliver the event minutes later, or out of order."""
    signed = re.search(r"[?&]X-Amz-Date=([0-9]{8}T[0-9]{6}Z)", event["ResponseURL"])
    return int(datetime.fromisoformat(signed[1]).timestamp()) if signed else None


def place_in_time(event: Event) -> int:
    """Puts requests in the order of their issue. The older form of a presigned URL tells only when it expires."""
    expires = re.search(r"[?&]Expires=([0-9]+)", event["ResponseURL"])
    return issued_at(event) or (int(expires[1]) if expires else 0)


def execution_name(event: Event) -> str:
    """A second delivery of the event gets the same name, which Step Functions refuses. At most 80 characters."""
    if RETIREMENT_KEY in event:
        return f"{address(event)}-{RETIRE}-{event[RETIREMENT_KEY]['Number']:x}-{event['RequestId']}"
    return f"{address(event)}-{event['RequestType']}-{issued_at(event) or 0:x}-{event['RequestId']}"


def start(aws: Aws, event: Event, progress: Mapping[str, Any], sleep: Callable[[float], None]) -> None:
    """Start the waiter. It is the lock on the request, so nothing is written before this."""
    # The name makes this safe to repeat, and a policy that was just attached may deny it for a minute.
    attempt = partial(start_once, aws, event, progress)
    repeating(attempt, sleep, attempts=12, delay=lambda _: 5, on=lambda error: isinstance(error, Exception))


def start_once(aws: Aws, event: Event, progress: Mapping[str, Any]) -> None:
    client: SFNClient = aws.client("stepfunctions")
    with ignoring("^ExecutionAlreadyExists"):
        client.start_execution(
            stateMachineArn=event["ResourceProperties"][WAITER_KEY],
            name=execution_name(event),
            input=json.dumps({"Request": event, "Progress": progress}),
        )


def stop(aws: Aws, arn: str) -> None:
    """Without a cause, which Step Functions would have to encrypt with a key that the stack may have given up."""
    client: SFNClient = aws.client("stepfunctions")
    with ignoring("^ExecutionDoesNotExist"):
        client.stop_execution(executionArn=arn)


def find(aws: Aws, event: Event, name: str) -> Mapping[str, Any] | None:
    """The execution of this name. Step Functions forgets one 90 days after its end."""
    machine = event["ResourceProperties"][WAITER_KEY].replace(":stateMachine:", ":execution:", 1)
    with ignoring("^ExecutionDoesNotExist"):
        return _describe(aws, f"{machine}:{name}")
    return None


def recall(aws: Aws, arn: str) -> tuple[Event, bool]:
    """The event that a waiter was started for, and whether it answered that with a success. It may be empty."""
    if (execution := _describe(aws, arn)) is None:
        return {}, False
    answer = json.loads(execution.get("output", "{}")).get("Progress", {}).get("Answer")
    return json.loads(execution["input"])["Request"], answer is not None and "Reason" not in answer


def latest_data(aws: Aws, arn: str) -> Any:
    """The request and the progress as a waiter last saved them, also if it is running or was stopped. Or None."""
    history = {"executionArn": arn, "reverseOrder": True, "maxResults": _EVENTS_OF_A_POLL}
    with ignoring("^ExecutionDoesNotExist"):
        for event in every(aws.client("stepfunctions").get_execution_history, "events", **history):
            for details, key in _DATA.items():
                if text := event.get(details, {}).get(key):
                    return json.loads(text)
    return None


def _describe(aws: Aws, arn: str) -> Mapping[str, Any] | None:
    """An execution stays under the key that the waiter had then, which the stack may have given up."""
    client: SFNClient = aws.client("stepfunctions")
    with ignoring("^Kms"):
        return client.describe_execution(executionArn=arn)
    return None


def address(event: Event) -> str:
    return address_of(Owner(event["StackId"], event["LogicalResourceId"]))


def address_of(owner: Owner) -> str:
    return f"{owner.logical_id[:14]}-{short_hash(owner.stack_id, owner.logical_id, length=10)}"
