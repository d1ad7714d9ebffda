"""Reads and sorts the errors of AWS calls."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import ClientError, ConnectTimeoutError, EndpointConnectionError, HTTPClientError
from botocore.exceptions import ConnectionError as CannotConnect
from botocore.retries.standard import RetryContext, ThrottledRetryableChecker

ACCESS_DENIED_PATTERN = r"^(AccessDenied|UnauthorizedOperation)"


def describe_error(error: BaseException) -> str:
    if isinstance(error, ClientError):
        code, message = error_code_and_message(error)
        return f"{error.operation_name} failed with {code}: {message.rstrip('.')}"
    return f"{type(error).__name__}: {error}"


def aws_error_matches(error: BaseException, pattern: str) -> bool:
    """Whether this is an AWS error whose "Code: message" has the pattern. Many errors differ only by their message."""
    return isinstance(error, ClientError) and bool(re.search(pattern, ": ".join(error_code_and_message(error))))


def is_throttled(error: BaseException) -> bool:
    # botocore counts LimitExceededException as throttling, but the services called here mean an exceeded quota.
    if not isinstance(error, ClientError) or aws_error_matches(error, "^LimitExceededException"):
        return False
    context = RetryContext(attempt_number=1, parsed_response=error.response)
    return http_status_of(error) == 429 or bool(ThrottledRetryableChecker().is_retryable(context))


def is_outage(error: BaseException) -> bool:
    """Whether the network or the service failed. Such a call may still have taken effect."""
    return (
        http_status_of(error) >= 500
        if isinstance(error, ClientError)
        else isinstance(error, HTTPClientError | CannotConnect)
    )


def failed_call_had_no_effect(error: BaseException) -> bool:
    """Whether the error proves that the call did nothing."""
    was_never_sent = isinstance(error, ConnectTimeoutError | EndpointConnectionError)
    return was_never_sent or is_throttled(error) or aws_error_matches(error, ACCESS_DENIED_PATTERN)


@contextmanager
def ignoring_aws_error(pattern: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if not aws_error_matches(error, pattern):
            raise


def error_code_and_message(error: ClientError) -> tuple[str, str]:
    details = error.response.get("Error", {})
    return details.get("Code", ""), details.get("Message", "")


def http_status_of(error: ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
