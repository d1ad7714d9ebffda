"""Divides the `timeout` prop among custom resources, for each of which CloudFormation waits at most an hour."""

from __future__ import annotations

import math

MAX_SERVICE_TIMEOUT = 3600
MAX_TIMEOUT = 12 * 3600
RESPONSE_MARGIN_SECONDS = 300
"""The seconds reserved before CloudFormation's timeout to start a clean-up, retry a Lambda invocation and respond."""
MAX_REQUEST_SECONDS = MAX_SERVICE_TIMEOUT - RESPONSE_MARGIN_SECONDS
CONTINUATION_MARGIN_SECONDS = 200
"""A continuation resource responds this many seconds before its deadline, which allows for a crash or a throttle."""


def service_timeout(timeout: int) -> int:
    """Return the custom resource's ServiceTimeout: the seconds that CloudFormation waits for a response."""
    return min(timeout + RESPONSE_MARGIN_SECONDS, MAX_SERVICE_TIMEOUT)


def request_time_limit(timeout: int) -> int:
    """Return the seconds that one request may work before it must respond. A Delete gets no more time than this."""
    return service_timeout(timeout) - RESPONSE_MARGIN_SECONDS


def total_time_limit(timeout: int) -> int:
    """Return the seconds that a Create or Update may work, including the time of its continuation resources."""
    return timeout if timeout > MAX_SERVICE_TIMEOUT else request_time_limit(timeout)


def continuations_for(timeout: int) -> int:
    """Return how many extra custom resources must wait in sequence to cover a timeout of more than an hour."""
    overtime = total_time_limit(timeout) - request_time_limit(timeout)
    return (
        math.ceil((overtime + RESPONSE_MARGIN_SECONDS) / (MAX_REQUEST_SECONDS - CONTINUATION_MARGIN_SECONDS))
        if overtime
        else 0
    )


def missing_continuations_error(timeout: int, continuations: int) -> str | None:
    """Return an error message if the template has too few continuation resources for the timeout."""
    if continuations_for(timeout) <= continuations:
        return None
    return (
        f"timeout is {timeout} seconds, but more than an hour takes further resources, which are added at synth: "
        "give the timeout prop itself a plain Duration, not a token or an override"
    )
