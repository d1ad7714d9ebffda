"""The waiter that a retiring resource has to itself. It runs for a day, and then starts the next."""

from __future__ import annotations

from typing import Any

from ..aws.client import Aws
from ..model.markers import short_hash
from ..runtime.checkpoint import Checkpoint, DeleteReason, LongRunningState, Schedule, Stage, Takeover
from ..runtime.deletion import RETIRING_POLL
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending, Wait
from ..runtime.run import Request
from ..runtime.teardown import finish_retiring
from . import waiter
from .protocol import RETIREMENT_KEY, WAITER_KEY
from .waiter import Event

LIFETIME = 24 * 3600
"""Polls of 45 seconds or more then stay within an execution's 25,000 history events."""
_PAUSE = 900
"""How long a following waiter waits first. Otherwise an error that is final would end each as soon as it started."""


def is_one(event: Event) -> bool:
    return RETIREMENT_KEY in event


def first_request(waiter_arn: str, request: Request[Any], live: Live, occasion: DeleteReason) -> Event:
    """It looks like the Delete that it stands for, but has no response URL."""
    model = type(request.desired)
    return {
        "RequestType": "Delete",
        "RequestId": short_hash(request.id, live.id, length=16),
        "StackId": request.owner.stack_id,
        "LogicalResourceId": request.owner.logical_id,
        "ResourceType": model.type_name,
        "PhysicalResourceId": live.id,
        "ResourceProperties": {WAITER_KEY: waiter_arn, **model.encode(request.desired)},
        RETIREMENT_KEY: {"Number": 0, "Occasion": occasion.value, "Successor": model.encode(request.latest)},
    }


def start(aws: Aws, event: Event, now: float) -> None:
    takeover = Takeover(occasion=event[RETIREMENT_KEY]["Occasion"])
    checkpoint = Checkpoint(Schedule(now, now + LIFETIME), Stage.DELETE, takeover=takeover)
    checkpoint.overtime = LongRunningState(answered=True)
    waiter.start_once(aws, event, {"Memo": checkpoint.to_json()})


def start_next(aws: Aws, event: Event, now: float) -> None:
    """After a waiter that ran out of time, failed or was stopped."""
    following = {**event[RETIREMENT_KEY], "Number": event[RETIREMENT_KEY]["Number"] + 1}
    start(aws, {**event, RETIREMENT_KEY: following}, now)


def work(manager: AnyManager, event: Event) -> Pending | Done:
    if manager.run.elapsed < (_PAUSE if event[RETIREMENT_KEY]["Number"] else RETIRING_POLL):
        return Wait("it is deleted once its work has ended", RETIRING_POLL)
    return finish_retiring(manager)
