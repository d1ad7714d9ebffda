"""What failed in a stack's latest operation, and what has failed on its resources since."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from cdk_settle_handlers.cloudformation.stack_reader import ResourceState
from cdk_settle_handlers.deployed.stacks import NESTED_STACK
from cdk_settle_handlers.runtime.diagnosis import log_uri_in

from .ledger import Ledger, is_served_by_provider
from .readings import Reading
from .snapshot import Failure

_QUOTED_ANSWER = re.compile(r"Received response status .*?Message returned: (.*?)(?: \(RequestId: [^)]*\))?", re.DOTALL)
_CANCELLED = re.compile(r"Resource (creation|update) cancelled")
_UNDATED = datetime.max.replace(tzinfo=UTC)


def find(root: Ledger, readings: Iterable[Reading]) -> list[Failure]:
    """Oldest first, so that the cause of a rollback leads."""
    # A clean-up tries each delete three times.
    reported = {(one.address, one.reason): one for ledger in root.family() for one in _reported(ledger)}.values()
    causes = [one for one in reported if not any(_is_echo_of(other, one) for other in reported)]
    diagnosed = [one.failure for one in readings if one.failure and not any(_quotes(c, one) for c in causes)]
    return sorted([*causes, *diagnosed], key=lambda failure: failure.time or _UNDATED)


def _reported(ledger: Ledger) -> Iterator[Failure]:
    latest = ledger.latest
    for event in ledger.resource_events:
        if event.status.endswith("_FAILED") and not _CANCELLED.match(event.reason):
            culprit, reason = _attributed(event, latest)
            address = ledger.prefix + culprit.logical_id
            yield Failure(address, culprit.type, reason, event.status, event.time, log_uri_in(reason))


def _attributed(event: ResourceState, resources: dict[str, ResourceState]) -> tuple[ResourceState, str]:
    """The provider's answers start with a logical id. That of a continuation names the resource it waited for."""
    answer = _QUOTED_ANSWER.fullmatch(event.reason)
    reason = answer[1] if answer else event.reason
    named, _, rest = reason.partition(": ")
    if is_served_by_provider(event) and named in resources:
        return resources[named], rest
    return event, reason


def _is_echo_of(inner: Failure, outer: Failure) -> bool:
    return outer.type == NESTED_STACK and inner.address.startswith(f"{outer.address}/")


def _quotes(reported: Failure, reading: Reading) -> bool:
    has_same_log = reported.log is not None and reading.failure is not None and reported.log == reading.failure.log
    return reported.address == reading.subject.entry.address and (has_same_log or reading.advice in reported.reason)
