"""Divides the `timeout` prop among custom resources, for each of which CloudFormation waits at most an hour."""

from __future__ import annotations

import math

MAX_CUSTOM_RESOURCE_TIMEOUT = 3600
MAX_TIMEOUT_PROP_SECONDS = 12 * 3600
SECONDS_RESERVED_FOR_CFN_RESPONSE = 300
"""The seconds reserved before CloudFormation's timeout to start a clean-up, retry a Lambda invocation and respond."""
MAX_SECONDS_PER_CFN_REQUEST = MAX_CUSTOM_RESOURCE_TIMEOUT - SECONDS_RESERVED_FOR_CFN_RESPONSE
TIMEOUT_CONTINUATION_MARGIN_SECONDS = 200
"""Several custom resources wait in sequence for a timeout of over an hour. Each responds this many seconds early.

The margin allows for a crash or a throttled call.
"""


def custom_resource_service_timeout(timeout: int) -> int:
    """Return the custom resource's ServiceTimeout: the seconds that CloudFormation waits for a response."""
    return min(timeout + SECONDS_RESERVED_FOR_CFN_RESPONSE, MAX_CUSTOM_RESOURCE_TIMEOUT)


def cfn_request_time_limit(timeout: int) -> int:
    """Return the seconds that one request may work before it must respond. A Delete never gets more time."""
    return custom_resource_service_timeout(timeout) - SECONDS_RESERVED_FOR_CFN_RESPONSE


def create_or_update_time_limit(timeout: int) -> int:
    """Return the seconds that a Create or Update may take, across all the custom resources that wait for it in turn."""
    return timeout if timeout > MAX_CUSTOM_RESOURCE_TIMEOUT else cfn_request_time_limit(timeout)


def timeout_continuation_resources_needed(timeout: int) -> int:
    """Return how many extra custom resources must wait in sequence to cover a timeout of more than an hour."""
    overtime = create_or_update_time_limit(timeout) - cfn_request_time_limit(timeout)
    return (
        math.ceil(
            (overtime + SECONDS_RESERVED_FOR_CFN_RESPONSE)
            / (MAX_SECONDS_PER_CFN_REQUEST - TIMEOUT_CONTINUATION_MARGIN_SECONDS)
        )
        if overtime
        else 0
    )


def too_few_timeout_continuations_error(timeout: int, continuations: int) -> str | None:
    """Return an error if the template has too few extra custom resources, each waiting an hour, to cover `timeout`."""
    if timeout_continuation_resources_needed(timeout) <= continuations:
        return None
    return (
        f"timeout is {timeout} seconds, but more than an hour takes further resources, which are added at synth: "
        "give the timeout prop itself a plain Duration, not a token or an override"
    )
