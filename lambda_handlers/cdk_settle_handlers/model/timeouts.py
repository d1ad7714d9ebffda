"""How a `timeout` is fitted into the hour that CloudFormation gives a custom resource."""

from __future__ import annotations

import math

MAX_SERVICE_TIMEOUT = 3600
MAX_TIMEOUT = 12 * 3600
RESPONSE_MARGIN_SECONDS = 300
"""Seconds between our deadline and CloudFormation's: enough to start an undo, lose a Lambda run and still answer."""
MAX_REQUEST_SECONDS = MAX_SERVICE_TIMEOUT - RESPONSE_MARGIN_SECONDS
CONTINUATION_MARGIN_SECONDS = 200
"""A continuation hands over this long before its deadline, so that one crash or throttle does not make it miss that."""


def service_timeout(timeout: int) -> int:
    """How long CloudFormation waits for an answer."""
    return min(timeout + RESPONSE_MARGIN_SECONDS, MAX_SERVICE_TIMEOUT)


def request_time_limit(timeout: int) -> int:
    """How long a request may work before it must answer. It is all that a Delete gets."""
    return service_timeout(timeout) - RESPONSE_MARGIN_SECONDS


def total_time_limit(timeout: int) -> int:
    """How long a Create or an Update may work, with its continuations."""
    return timeout if timeout > MAX_SERVICE_TIMEOUT else request_time_limit(timeout)


def continuations_for(timeout: int) -> int:
    """How many further custom resources must wait, one after another, to see the work fail of its own accord."""
    overtime = total_time_limit(timeout) - request_time_limit(timeout)
    return (
        math.ceil((overtime + RESPONSE_MARGIN_SECONDS) / (MAX_REQUEST_SECONDS - CONTINUATION_MARGIN_SECONDS))
        if overtime
        else 0
    )


def missing_continuations_error(timeout: int, continuations: int) -> str | None:
    if continuations_for(timeout) <= continuations:
        return None
    return (
        f"timeout is {timeout} seconds, but more than an hour takes further resources, which are added at synth: "
        "give the timeout prop itself a plain Duration, not a token or an override"
    )
