"""Names, starts and stops the waiter of one request, which is an execution of the provider's state machine."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ..aws.client import Aws
from ..aws.errors import ignoring
from ..model.markers import short_hash
from ..runtime.checkpoint import Checkpoint
from ..runtime.ownership import Owner
from .protocol import RETIREMENT_KEY, WAITER_KEY

Event = Mapping[str, Any]
RETIRE = "Retire"
"""Takes the place of the request type in the name of a retiring resource's execution."""


def owner_of(event: Event) -> Owner:
    return Owner(event["StackId"], event["LogicalResourceId"])


def issued_at(event: Event) -> int | None:
    """When CloudFormation signed the response URL. Lambda may deliver the event minutes later, or out of order."""
    signed = re.search(r"[?&]X-Amz-Date=([0-9]{8}T[0-9]{6}Z)", event["ResponseURL"])
    return int(datetime.fromisoformat(signed[1]).timestamp()) if signed else None


def issue_order(event: Event) -> int:
    """A number that sorts events by their issue. The older form of a presigned URL tells only when it expires."""
    expires = re.search(r"[?&]Expires=([0-9]+)", event["ResponseURL"])
    return issued_at(event) or (int(expires[1]) if expires else 0)


def name_prefix(owner: Owner) -> str:
    """The start of the names of all executions for one logical id."""
    return f"{owner.logical_id[:14]}-{short_hash(owner.stack_id, owner.logical_id, length=10)}"


def execution_name(event: Event) -> str:
    """A second delivery of the event gets the same name, which Step Functions refuses. It has at most 80 characters."""
    prefix = name_prefix(owner_of(event))
    if RETIREMENT_KEY in event:
        return f"{prefix}-{RETIRE}-{event[RETIREMENT_KEY]['Number']:x}-{event['RequestId']}"
    return f"{prefix}-{event['RequestType']}-{issued_at(event) or 0:x}-{event['RequestId']}"


def start(aws: Aws, event: Event, checkpoint: Checkpoint) -> None:
    """The execution is the lock on the request, so nothing is written before it starts. This is safe to repeat."""
    with ignoring("^ExecutionAlreadyExists"):
        aws.client("stepfunctions").start_execution(
            stateMachineArn=event["ResourceProperties"][WAITER_KEY],
            name=execution_name(event),
            input=json.dumps({"Request": event, "Progress": {"Memo": checkpoint.to_json()}}),
        )


def stop(aws: Aws, arn: str) -> None:
    """The call has no cause, which Step Functions would encrypt with a KMS key that the stack may no longer use."""
    with ignoring("^ExecutionDoesNotExist"):
        aws.client("stepfunctions").stop_execution(executionArn=arn)
