"""Names, starts and stops the Step Functions execution that runs one CloudFormation request."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ..aws.client import AwsClients
from ..aws.errors import ignoring_aws_error
from ..model.markers import short_hash
from ..runtime.checkpoint import RequestCheckpoint
from ..runtime.ownership import ResourceOwner
from .protocol import DEFERRED_DELETE_EVENT_KEY, STATE_MACHINE_ARN_PROPERTY

CustomResourceEvent = Mapping[str, Any]
DEFERRED_DELETE_REQUEST_TYPE = "Retire"
"""This word stands for the request type in the name of an execution that deletes a replaced resource once idle."""


def stack_resource_of_event(event: CustomResourceEvent) -> ResourceOwner:
    return ResourceOwner(event["StackId"], event["LogicalResourceId"])


def response_url_signed_at(event: CustomResourceEvent) -> int | None:
    """When CloudFormation signed the response URL. Lambda may deliver the event minutes later, or out of order."""
    signed = re.search(r"[?&]X-Amz-Date=([0-9]{8}T[0-9]{6}Z)", event["ResponseURL"])
    return int(datetime.fromisoformat(signed[1]).timestamp()) if signed else None


def event_sort_key(event: CustomResourceEvent) -> int:
    """Return a number that orders events by when CloudFormation sent them, taken from the presigned response URL."""
    expires = re.search(r"[?&]Expires=([0-9]+)", event["ResponseURL"])
    return response_url_signed_at(event) or (int(expires[1]) if expires else 0)


def execution_name_prefix(owner: ResourceOwner) -> str:
    """The start of the names of all executions for one logical id."""
    return f"{owner.logical_id[:14]}-{short_hash(owner.stack_id, owner.logical_id, length=10)}"


def execution_name(event: CustomResourceEvent) -> str:
    """A repeated event gets the same execution name, which Step Functions refuses. A name has at most 80 characters."""
    prefix = execution_name_prefix(stack_resource_of_event(event))
    if DEFERRED_DELETE_EVENT_KEY in event:
        return (
            f"{prefix}-{DEFERRED_DELETE_REQUEST_TYPE}-{event[DEFERRED_DELETE_EVENT_KEY]['Number']:x}-"
            f"{event['RequestId']}"
        )
    return f"{prefix}-{event['RequestType']}-{response_url_signed_at(event) or 0:x}-{event['RequestId']}"


def start_execution(aws: AwsClients, event: CustomResourceEvent, checkpoint: RequestCheckpoint) -> None:
    """Start the request's execution, which acts as a lock and so precedes any write. A repeated call is safe."""
    with ignoring_aws_error("^ExecutionAlreadyExists"):
        aws.client("stepfunctions").start_execution(
            stateMachineArn=event["ResourceProperties"][STATE_MACHINE_ARN_PROPERTY],
            name=execution_name(event),
            input=json.dumps({"Request": event, "Progress": {"Memo": checkpoint.to_json()}}),
        )


def stop_execution(aws: AwsClients, arn: str) -> None:
    """Stop an execution. No cause is given, since Step Functions would encrypt it with a possibly unusable KMS key."""
    with ignoring_aws_error("^ExecutionDoesNotExist"):
        aws.client("stepfunctions").stop_execution(executionArn=arn)
