"""CloudFormation's side of the custom resource protocol."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

import asyncio
import json
import secrets
import uuid
from typing import Any

from ministack.core.concurrency import run_reentrant
from ministack.services import lambda_svc, stepfunctions
from ministack.services.cloudformation import provisioners
from ministack.services.cloudformation.custom_resource import _normalise_resource_properties as stringified

from local_cloud.cloudformation.stack import ResourceFailed, Stack
from local_cloud.environment import Site
from local_cloud.server.patching import Json, Response

RESPONSE_PATH = "/_local-cloud/custom-resource-response/"
MAX_RESPONSE_BYTES = 4096
MAX_ID_BYTES = 1024
MAX_TIMEOUT_SECONDS = 3600
DELIVERIES = 3  # Lambda repeats a failed asynchronous invocation twice.

_awaited: dict[str, asyncio.Future[bytes]] = {}
_deliveries: set[asyncio.Task[Any]] = set()


def is_custom(resource: Json) -> bool:
    kind: str = resource["ResourceType"]
    if kind.startswith("Custom::"):
        return kind not in provisioners._RESOURCE_HANDLERS
    return kind == "AWS::CloudFormation::CustomResource"


def receive_response(path: str, body: bytes) -> Response:
    """Like the S3 bucket behind a real response URL, this accepts anything. Only the first answer is read."""
    if (answer := _awaited.pop(path, None)) and not answer.done():
        answer.set_result(body)
    return 200, {}, b""


async def send(stack: Stack, request_type: str, resource: Json, old: Json | None = None) -> tuple[str, Json]:
    """Sends one request and returns the physical id and attributes of the answer."""
    properties, logical_id = resource["Properties"], resource["LogicalResourceId"]
    timeout = int(properties.get("ServiceTimeout", MAX_TIMEOUT_SECONDS))
    if not 1 <= timeout <= MAX_TIMEOUT_SECONDS:
        raise ValueError(f"ServiceTimeout must be between 1 and {MAX_TIMEOUT_SECONDS} seconds, not {timeout}")
    function, config, _ = lambda_svc._get_func_record_for_ref(properties.get("ServiceToken", ""))
    if function is None or config is None:
        raise ValueError(f"Function not found: {properties.get('ServiceToken')}")

    path = RESPONSE_PATH + uuid.uuid4().hex
    event = {
        "RequestType": request_type,
        "ServiceToken": properties["ServiceToken"],
        "ResponseURL": f"{Site.from_environment().gateway_url}{path}?X-Amz-Signature={secrets.token_hex(32)}",
        "StackId": stack.id,
        "RequestId": str(uuid.uuid4()),
        "LogicalResourceId": logical_id,
        "ResourceType": resource["ResourceType"],
        "ResourceProperties": stringified(properties),
    }
    if request_type != "Create":
        event["PhysicalResourceId"] = resource["PhysicalResourceId"]
    if old is not None:
        event["OldResourceProperties"] = stringified(old["Properties"])

    answer = _awaited[path] = asyncio.get_running_loop().create_future()
    target = lambda_svc._execution_record_for_config(function, config)
    delivery = asyncio.create_task(_deliver(target, event, answer))
    _deliveries.add(delivery)
    delivery.add_done_callback(_deliveries.discard)

    # A Create without a usable answer is followed by a Delete for an id that CloudFormation makes up.
    known_id = resource["PhysicalResourceId"] or f"{stack.name}-{logical_id}-{secrets.token_hex(6).upper()}"
    try:
        response = _validated(await asyncio.wait_for(answer, timeout), event)
    except TimeoutError as silence:
        reason = f"CloudFormation did not receive a response from your Custom Resource. {silence}".strip()
        raise ResourceFailed(reason, known_id) from None
    except ValueError as error:
        raise ResourceFailed(str(error), known_id) from None
    if response["Status"] == "FAILED":
        reason = f"Received response status [FAILED] from custom resource. Message returned: {response.get('Reason')}"
        raise ResourceFailed(f"{reason} (RequestId: {event['RequestId']})", response["PhysicalResourceId"])
    return response["PhysicalResourceId"], response.get("Data") or {}


async def _deliver(function: Json, event: Json, answer: asyncio.Future[bytes]) -> None:
    for _ in range(DELIVERIES):
        result = await run_reentrant(lambda_svc._execute_function_with_config_scope, function, event)
        if not result.get("error"):
            return
    # Only a state machine could still answer. Without one, AWS would sit out the timeout to the same end.
    while not answer.done() and any(run["status"] == "RUNNING" for run in stepfunctions._executions.values()):
        await asyncio.sleep(0.1)
    if not answer.done():
        answer.set_exception(TimeoutError(f"Its function failed with {json.dumps(result['body'])}"))


def _validated(body: bytes, event: Json) -> Json:
    if len(body) > MAX_RESPONSE_BYTES:
        raise ValueError("Response object is too long.")
    response = json.loads(body)
    if not isinstance(response, dict) or response.get("Status") not in ("SUCCESS", "FAILED"):
        raise ValueError("Invalid Response object: Status must be SUCCESS or FAILED")
    for name in ("StackId", "RequestId", "LogicalResourceId"):
        if response.get(name) != event[name]:
            raise ValueError(f"Invalid Response object: {name} is not that of the request")
    physical_id = response.get("PhysicalResourceId")
    if not isinstance(physical_id, str) or not 0 < len(physical_id.encode()) <= MAX_ID_BYTES:
        raise ValueError("Invalid PhysicalResourceId")
    if not isinstance(response.get("Data") or {}, dict):
        raise ValueError("Invalid Response object: Value of property Data must be an object")
    return response
