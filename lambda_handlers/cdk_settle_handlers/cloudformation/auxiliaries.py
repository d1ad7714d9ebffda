"""The custom resources that hold nothing in AWS, and only read on behalf of those that do."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..runtime.aws import Aws
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending
from . import continuation, earlier_access, removal_check
from .protocol import CONTINUATION_TYPE, EARLIER_ACCESS_TYPE, KIND_KEY, REMOVAL_CHECK_TYPE
from .waiter import Event


class Auxiliary(NamedTuple):
    without_waiting: Callable[[Aws, Event], Done | None]
    """The answer to a request that needs no waiter."""
    work: Callable[[AnyManager, Event], Pending | Done]
    in_a_rollback: Callable[[AnyManager, Event], Done | None]
    """The answer if the waiter cannot start, which must not wedge a rollback."""


AUXILIARIES = {
    CONTINUATION_TYPE: Auxiliary(continuation.without_waiting, continuation.follow, continuation.in_a_rollback),
    REMOVAL_CHECK_TYPE: Auxiliary(removal_check.without_waiting, removal_check.check, removal_check.in_a_rollback),
    EARLIER_ACCESS_TYPE: Auxiliary(earlier_access.without_waiting, earlier_access.find, earlier_access.in_a_rollback),
}


def kind_of(event: Event) -> str:
    """The type name of the resource that any event is about."""
    properties = event["ResourceProperties"]
    if event["ResourceType"] == CONTINUATION_TYPE:
        return str(properties["Continues"]["Type"])
    return str(properties[KIND_KEY] if event["ResourceType"] in AUXILIARIES else event["ResourceType"])
