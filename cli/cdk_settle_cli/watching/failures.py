"""Finds the failures of a stack's latest operation, and the later failures of its resources."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from cdk_settle_handlers.cloudformation.stack_reader import StackResourceState
from cdk_settle_handlers.deployed.stacks import NESTED_STACK_RESOURCE_TYPE
from cdk_settle_handlers.runtime.diagnosis import extract_log_uri

from .readings import ResourceReading
from .snapshot import Failure
from .stack_history import StackHistory, is_served_by_provider

_CUSTOM_RESOURCE_REASON = re.compile(
    r"Received response status .*?Message returned: (.*?)(?: \(RequestId: [^)]*\))?", re.DOTALL
)
_CANCELLED_REASON = re.compile(r"Resource (creation|update) cancelled")
_SORTS_LAST = datetime.max.replace(tzinfo=UTC)


def find_failures(root: StackHistory, readings: Iterable[ResourceReading]) -> list[Failure]:
    """The oldest failure comes first, since it is the cause of any rollback."""
    # Remove repeats, since CloudFormation tries each delete of its clean-up three times.
    reported = {
        (one.address, one.reason): one for history in root.with_nested_stacks() for one in _failures_in_events(history)
    }.values()
    causes = [one for one in reported if not any(_is_within_nested_stack(other, one) for other in reported)]
    diagnosed = [one.failure for one in readings if one.failure and not any(_repeats_diagnosis(c, one) for c in causes)]
    return sorted([*causes, *diagnosed], key=lambda failure: failure.time or _SORTS_LAST)


def _failures_in_events(history: StackHistory) -> Iterator[Failure]:
    latest = history.latest
    for event in history.resource_events:
        if event.status.endswith("_FAILED") and not _CANCELLED_REASON.match(event.reason):
            resource, reason = _failed_resource_and_reason(event, latest)
            address = history.prefix + resource.logical_id
            yield Failure(address, resource.type, reason, event.status, event.time, extract_log_uri(reason))


def _failed_resource_and_reason(
    event: StackResourceState, resources: dict[str, StackResourceState]
) -> tuple[StackResourceState, str]:
    """Find the resource that an event is about. A continuation's failure names the resource that it waited for."""
    answer = _CUSTOM_RESOURCE_REASON.fullmatch(event.reason)
    reason = answer[1] if answer else event.reason
    named, _, rest = reason.partition(": ")
    if is_served_by_provider(event) and named in resources:
        return resources[named], rest
    return event, reason


def _is_within_nested_stack(inner: Failure, outer: Failure) -> bool:
    return outer.type == NESTED_STACK_RESOURCE_TYPE and inner.address.startswith(f"{outer.address}/")


def _repeats_diagnosis(reported: Failure, reading: ResourceReading) -> bool:
    has_same_log = reported.log is not None and reading.failure is not None and reported.log == reading.failure.log
    return reported.address == reading.target.resource.address and (has_same_log or reading.advice in reported.reason)
