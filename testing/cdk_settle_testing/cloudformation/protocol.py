"""The custom resource protocol: sends requests to providers, and validates responses as CloudFormation does."""

from __future__ import annotations

import copy
import json
import time
from collections.abc import Callable
from typing import Any

from cdk_settle_testing.cloudformation.records import CustomResourceRequest, Json
from cdk_settle_testing.core.scheduler import OneTimeSignal, SimulatedProcess
from cdk_settle_testing.emulator_state import EmulatorState
from cdk_settle_testing.errors import ResourceOperationFailed
from cdk_settle_testing.lambda_.functions import LambdaInvoker

ResponseUploadHook = Callable[[CustomResourceRequest, bytes], int | None]

MAX_RESPONSE_BYTES = 4096
MAX_PHYSICAL_ID_BYTES = 1024
MAX_SERVICE_TIMEOUT = 3600
RESPONSE_URL_LIFETIME_SECONDS = 7200
# CloudFormation waits this many seconds to act on a custom resource's response, so that the sender can finish.
CUSTOM_RESOURCE_RESPONSE_DELAY_SECONDS = 1.0


def response_rejection_reason(event: Json, body: bytes, response: Json | None) -> str | None:
    """Return the reason why CloudFormation would reject this response, or None if the response is valid."""
    if len(body) > MAX_RESPONSE_BYTES:
        return f"Response object is too long: {len(body)} bytes"
    if response is None:
        return "Response is not a valid JSON object"
    for key in ("StackId", "RequestId", "LogicalResourceId"):
        if response.get(key) != event[key]:
            return f"Invalid {key}: {response.get(key)!r}"
    if response.get("Status") not in ("SUCCESS", "FAILED"):
        return f"Invalid Status: {response.get('Status')!r}"
    physical_id = response.get("PhysicalResourceId")
    if not isinstance(physical_id, str) or not 0 < len(physical_id.encode()) <= MAX_PHYSICAL_ID_BYTES:
        return f"Invalid PhysicalResourceId: {physical_id!r}"
    if event["RequestType"] == "Delete" and physical_id != event["PhysicalResourceId"]:
        return f"Invalid PhysicalResourceId: Delete of {event['PhysicalResourceId']!r} answered with {physical_id!r}"
    if response["Status"] == "FAILED" and not (isinstance(response.get("Reason"), str) and response["Reason"]):
        return "FAILED without a Reason"
    data = {} if response.get("Data") is None else response["Data"]
    if not isinstance(data, dict) or not all(isinstance(value, str | int | float) for value in data.values()):
        return f"Invalid Data: values must be simple types, not {data!r}"
    return None


class CustomResourceProtocol:
    def __init__(self, emulator: EmulatorState, functions: LambdaInvoker) -> None:
        self.requests: dict[str, CustomResourceRequest] = {}
        self.endpoint = "https://cloudformation-custom-resource-response.invalid"
        self.before_put: list[ResponseUploadHook] = []
        self.after_put: list[ResponseUploadHook] = []
        self._emulator, self._functions = emulator, functions

    def send_request(self, fields: Json) -> CustomResourceRequest:
        emulator, properties = self._emulator, fields["ResourceProperties"]
        token, timeout = properties.get("ServiceToken"), properties.get("ServiceTimeout", "1")
        if not (timeout.isdigit() and 1 <= int(timeout) <= MAX_SERVICE_TIMEOUT):
            raise ResourceOperationFailed(
                f"ServiceTimeout must be from 1 to {MAX_SERVICE_TIMEOUT} seconds, not {timeout}"
            )
        if token not in self._functions.deployed:
            raise ResourceOperationFailed(f"Function not found: {token}")
        request_id = emulator.new_uuid()
        url = f"{self.endpoint}/{fields['LogicalResourceId']}%7C{request_id}?{self._presigned_url_query()}"
        event = copy.deepcopy(fields) | {"ServiceToken": token, "RequestId": request_id, "ResponseURL": url}
        request = self.requests[url] = CustomResourceRequest(event, emulator.now())
        emulator.scheduler.start_process(self._deliver_request(request, token))
        if emulator.delivers_each_request_twice:
            emulator.scheduler.start_process(
                self._functions.invoke_async_with_retries(token, event, emulator.duplicate_request_delay_seconds)
            )
        return request

    def wait_for_response(self, request: CustomResourceRequest, cancel: OneTimeSignal) -> SimulatedProcess[None]:
        timeout = int(request.event["ResourceProperties"].get("ServiceTimeout", MAX_SERVICE_TIMEOUT))
        yield self._emulator.scheduler.first_signal_or_timeout(request.answered, cancel, timeout=timeout)
        if request.answered_at is not None and request.answered_at <= request.sent_at + timeout:
            yield CUSTOM_RESOURCE_RESPONSE_DELAY_SECONDS
        elif cancel.fired:
            request.cancelled = True
        else:
            timeout_message = f"CloudFormation did not receive a response within ServiceTimeout ({timeout} s)"
            self._reject_response(
                request,
                f"{timeout_message}. Its function failed with {request.crash}" if request.crash else timeout_message,
            )

    def handle_response_upload(self, url: str, body: bytes) -> int:
        request = self.requests.get(url)
        if request is None or self._emulator.now() > request.sent_at + RESPONSE_URL_LIFETIME_SECONDS:
            return 403
        for hook in list(self.before_put):
            if (status := hook(request, body)) is not None:
                return status
        self._receive_response(request, body)
        for hook in list(self.after_put):
            if (status := hook(request, body)) is not None:
                return status
        return 200

    def _presigned_url_query(self) -> str:
        """Return the query string of a presigned S3 URL, for Signature Version 4 or 2."""
        now, signature = self._emulator.now(), self._emulator.new_uuid().replace("-", "")
        if self._emulator.cloud.assumptions.response_url_is_dated:
            date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
            return f"X-Amz-Date={date}&X-Amz-Expires={RESPONSE_URL_LIFETIME_SECONDS}&X-Amz-Signature={signature}"
        return f"AWSAccessKeyId=test&Expires={int(now) + RESPONSE_URL_LIFETIME_SECONDS}&Signature={signature}"

    def _deliver_request(self, request: CustomResourceRequest, token: str) -> SimulatedProcess[None]:
        request.crash = yield from self._functions.invoke_async_with_retries(token, request.event)

    def _receive_response(self, request: CustomResourceRequest, body: bytes) -> None:
        if request.body is None:
            request.body, request.response, request.answered_at = body, _parse_response(body), self._emulator.now()
            if fault := response_rejection_reason(request.event, body, request.response):
                self._reject_response(request, fault)
            request.answered.fire()
        if body == request.body:
            request.deliveries += 1
        else:
            self._record_protocol_violation(
                request, f"a second response differs from the first: {request.body!r}, then {body!r}"
            )

    def _reject_response(self, request: CustomResourceRequest, reason: str) -> None:
        request.rejection = request.rejection or reason
        self._record_protocol_violation(request, reason)

    def _record_protocol_violation(self, request: CustomResourceRequest, text: str) -> None:
        self._emulator.violations.append(f"{request.type} of {request.logical_id}: {text}")


def _parse_response(body: bytes) -> Json | None:
    try:
        response: Any = json.loads(body)
    except ValueError:
        return None
    return response if isinstance(response, dict) else None
