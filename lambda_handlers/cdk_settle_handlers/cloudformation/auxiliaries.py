"""The custom resources that hold nothing in AWS, and only read on behalf of those that do."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from ..aws.client import Aws
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending
from .protocol import CONTINUATION_TYPE, EARLIER_ACCESS_TYPE, KIND_KEY, REMOVAL_CHECK_TYPE
from .stacks import CloudFormationStacks
from .waiter import Event


class AuxiliaryHandlers(NamedTuple):
    without_waiting: Callable[[Aws, Event], Done | None]
    """The answer to a request that needs no waiter."""
    work: Callable[[AnyManager, Event], Pending | Done]
    in_a_rollback: Callable[[AnyManager, Event], Done | None]
    """The answer if the waiter cannot start, which must not wedge a rollback."""


AUXILIARIES = {
    CONTINUATION_TYPE: ("continuation", "follow"),
    REMOVAL_CHECK_TYPE: ("removal_check", "check"),
    EARLIER_ACCESS_TYPE: ("earlier_access", "find"),
}
"""The module of each and its `work`. Like a kind, it is imported on first use, which keeps cold starts short."""


def auxiliary_for(event: Event) -> AuxiliaryHandlers | None:
    if event["ResourceType"] not in AUXILIARIES:
        return None
    name, work = AUXILIARIES[event["ResourceType"]]
    module = import_module(f".{name}", __package__)
    return AuxiliaryHandlers(module.without_waiting, getattr(module, work), module.in_a_rollback)


def needs_no_waiter(aws: Aws, event: Event) -> bool:
    """For those that check an update. Its requests have a waiter, so that a second delivery gets the same answer."""
    if event["RequestType"] == "Create":
        return CloudFormationStacks(aws).is_going(event["StackId"])
    return bool(event["RequestType"] == "Delete")


def kind_of(event: Event) -> str:
    """The type name of the resource that any event is about."""
    properties = event["ResourceProperties"]
    if event["ResourceType"] == CONTINUATION_TYPE:
        return str(properties["Continues"]["Type"])
    return str(properties[KIND_KEY] if event["ResourceType"] in AUXILIARIES else event["ResourceType"])
