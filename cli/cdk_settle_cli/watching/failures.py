"""Finds the failures of a stack's latest operation, and the later failures of its resources."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from cdk_settle_handlers.cloudformation.stack_reader import StackResourceState
from cdk_settle_handlers.deployed.stacks import NESTED_STACK_RESOURCE_TYPE
from cdk_settle_handlers.runtime.diagnosis import extract_log_uri

from .readings import ResourcePollResult
from .snapshot import ResourceFailure
from .stack_history import StackHistory, is_handled_by_provider_function

_CUSTOM_RESOURCE_FAILURE_PATTERN = re.compile(
    r"Received response status .*?Message returned: (.*?)(?: \(RequestId: [^)]*\))?", re.DOTALL
)
_CANCELLED_STATUS_REASON_PATTERN = re.compile(r"Resource (creation|update) cancelled")
_LATEST_POSSIBLE_TIME = datetime.max.replace(tzinfo=UTC)


def find_stack_failures(root: StackHistory, readings: Iterable[ResourcePollResult]) -> list[ResourceFailure]:
    """The oldest failure comes first, since it is the cause of any rollback."""
    # Remove repeats, since CloudFormation tries each delete of its clean-up three times.
    reported = {
        (one.address, one.reason): one
        for history in root.with_nested_stacks()
        for one in _failures_in_stack_events(history)
    }.values()
    causes = [one for one in reported if not any(_is_within_nested_stack(other, one) for other in reported)]
    diagnosed = [
        one.failure for one in readings if one.failure and not any(_event_reports_same_failure(c, one) for c in causes)
    ]
    return sorted([*causes, *diagnosed], key=lambda failure: failure.time or _LATEST_POSSIBLE_TIME)


def _failures_in_stack_events(history: StackHistory) -> Iterator[ResourceFailure]:
    latest = history.latest_state_by_logical_id
    for event in history.resource_events:
        if event.status.endswith("_FAILED") and not _CANCELLED_STATUS_REASON_PATTERN.match(event.reason):
            resource, reason = _failed_resource_and_reason(event, latest)
            address = history.prefix + resource.logical_id
            yield ResourceFailure(address, resource.type, reason, event.status, event.time, extract_log_uri(reason))


def _failed_resource_and_reason(
    event: StackResourceState, resources: dict[str, StackResourceState]
) -> tuple[StackResourceState, str]:
    """Find the resource that failed, and why. A helper that only extends a timeout names that resource in its error."""
    answer = _CUSTOM_RESOURCE_FAILURE_PATTERN.fullmatch(event.reason)
    reason = answer[1] if answer else event.reason
    named, _, rest = reason.partition(": ")
    if is_handled_by_provider_function(event) and named in resources:
        return resources[named], rest
    return event, reason


def _is_within_nested_stack(inner: ResourceFailure, outer: ResourceFailure) -> bool:
    return outer.type == NESTED_STACK_RESOURCE_TYPE and inner.address.startswith(f"{outer.address}/")


def _event_reports_same_failure(reported: ResourceFailure, reading: ResourcePollResult) -> bool:
    has_same_log = reported.log is not None and reading.failure is not None and reported.log == reading.failure.log
    return reported.address == reading.polled_resource.resource.logical_id_path and (
        has_same_log or reading.failure_advice in reported.reason
    )
