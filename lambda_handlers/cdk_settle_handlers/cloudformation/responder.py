"""Sends a response to CloudFormation with crhelper, whose timer, logging and polling are turned off."""

from __future__ import annotations

import json
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from typing import Any

from crhelper import FAILED, SUCCESS, CfnResource

from ..aws.retries import Deadline, RetryPolicy, with_retries

MAX_RESPONSE_BYTES = 4096
HTTP_PUT_TIMEOUT_SECONDS = 10
_RESPONSE_RETRY_POLICY = RetryPolicy(lambda _error, attempts: attempts < 4, first_delay=2)
_TRUNCATION_SUFFIX = " [cut short; the log has the rest]"

HttpPutFunction = Callable[[str, bytes], int]


class CfnResponseNotDelivered(Exception):
    """The response did not reach CloudFormation. The message omits the signed URL, which allows forging one."""


def https_put(url: str, body: bytes) -> int:
    # The URL is signed for an empty content type.
    request = urllib.request.Request(url, body, {"Content-Type": ""}, method="PUT")
    try:
        with urllib.request.urlopen(request, timeout=HTTP_PUT_TIMEOUT_SECONDS) as response:
            return int(response.status)
    except urllib.error.HTTPError as error:
        return error.code


class CfnResponseSender(CfnResource):
    """Sends a finished response to CloudFormation. It overrides private methods of crhelper, which is thus pinned."""

    def __init__(self, put: HttpPutFunction, deadline: Deadline) -> None:
        # crhelper's constructor is not called, since it builds three unused clients and logs the signed URL.
        self._put, self._deadline = put, deadline
        self._timer = self._init_failed = self._ssl_verify = None
        self._answer: Mapping[str, Any] = {}
        self.NoEcho = False

    def respond(self, event: Mapping[str, Any], answer: Mapping[str, Any]) -> None:
        self._answer = answer
        self._crhelper_init(event, None)  # type: ignore[attr-defined]
        self._cfn_response(event)  # type: ignore[attr-defined]

    def _set_timeout(self) -> None:
        """Start no timer. crhelper's would send FAILED with an empty id, and the state machine handles timeouts."""

    def _get_func(self) -> Callable[[Any, Any], str]:
        return self._set_status_and_data

    def _set_status_and_data(self, _event: Any, _context: Any) -> str:
        self.Status = FAILED if "Reason" in self._answer else SUCCESS
        self.Data = dict(self._answer.get("Data", {}))
        return str(self._answer["PhysicalResourceId"])

    def _send(self) -> None:
        super()._send(send_response=self._put_with_retries)  # type: ignore[misc]

    def _put_with_retries(self, url: str, response: dict[str, Any], _verify: object) -> None:
        # The reason is added here because crhelper would keep only its end, and lose the cause.
        body = _response_body_within_size_limit(response, self._answer.get("Reason") or self._answer.get("Notice", ""))
        with_retries(
            lambda: self._put_once(url, body),
            _RESPONSE_RETRY_POLICY,
            self._deadline,
            call_seconds=HTTP_PUT_TIMEOUT_SECONDS,
        )

    def _put_once(self, url: str, body: bytes) -> None:
        try:
            status = self._put(url, body)
        except Exception as error:
            raise CfnResponseNotDelivered(f"the answer did not reach CloudFormation: {type(error).__name__}") from None
        if not 200 <= status < 300:
            raise CfnResponseNotDelivered(f"CloudFormation's response URL answered with status {status}")


def _response_body_within_size_limit(response: Mapping[str, Any], reason: str) -> bytes:
    """The response within CloudFormation's limit, keeping the start of the reason."""
    body = json.dumps({**response, "Reason": reason}).encode()
    while len(body) > MAX_RESPONSE_BYTES and reason:
        reason = reason[: min(MAX_RESPONSE_BYTES, len(reason) * 9 // 10)]
        body = json.dumps({**response, "Reason": reason + _TRUNCATION_SUFFIX}).encode()
    return body
