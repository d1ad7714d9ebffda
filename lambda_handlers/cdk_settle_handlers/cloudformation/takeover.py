"""Ends the earlier requests that CloudFormation gave up on. Cancelling a deploy does not stop their waiters."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ..engine.kind import Kind
from ..engine.outcomes import Refused, Wait
from . import waiter
from .protocol import NOTHING_MADE, UNFINISHED
from .stacks import CloudFormationStacks
from .waiter import Event

_LISTING_LAG = 5
_IN_FLIGHT_SECONDS = 5
"""Stopping a waiter does not stop the step that it is running."""


def take_over(kind: Kind, event: Event) -> Wait | None:
    """None once this request is the only one at work, and can see what the others wrote."""
    memo = kind.run.memo
    if event["RequestType"] == "Create":
        return None
    if event["RequestType"] == "Delete" and event["PhysicalResourceId"] == NOTHING_MADE:
        return None
    if not memo.surveyed:
        if waiting := _survey(kind, event):
            return waiting
        memo.surveyed = True
        if memo.to_stop:
            # Save what was found first: once stopped, a waiter no longer tells that it was overtaken.
            return Wait("an earlier request is still running", 0)
        if memo.abandoned:
            return Wait("letting the writes of an abandoned request show", kind.read_lag)
    if memo.to_stop:
        for arn in memo.to_stop:
            waiter.stop(kind.run.aws, arn, f"Overtaken by request {kind.request.id}")
        memo.to_stop = []
        return Wait("stopped an earlier request", kind.read_lag + _IN_FLIGHT_SECONDS)
    return None


def _survey(kind: Kind, event: Event) -> Wait | None:
    memo, physical_id = kind.run.memo, event["PhysicalResourceId"]
    is_update = event["RequestType"] == "Update"
    stack = CloudFormationStacks(kind.run.aws).describe(event["StackId"]) or {}
    status = stack.get("StackStatus", "")
    memo.rolling_back = is_update and "ROLLBACK" in status
    invented_id = not kind.recognises(physical_id) and not physical_id.startswith((NOTHING_MADE, UNFINISHED))

    # In the clean-up of a deploy that succeeded, that deploy's requests made what the stack now holds.
    overtakes_a_create = invented_id and status != "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
    follows_a_cancel = memo.rolling_back or overtakes_a_create
    if follows_a_cancel and kind.run.patient_with("listing of waiters", _LISTING_LAG):
        return Wait("letting earlier requests show", _LISTING_LAG)
    # A request that CloudFormation gave up on may have ended a moment before this one arrived.
    since = _deploy_began(stack) if follows_a_cancel else None
    others = waiter.of_same_address(kind.run.aws, event, since)
    own = others.pop(kind.request.id, None)
    own_order = own.order if own else (waiter.issued_at(event) or 0, math.inf, "")
    changing = [other for other in others.values() if other.request_type != "Delete"]
    if is_update and (not status.endswith("_IN_PROGRESS") or any(other.order > own_order for other in changing)):
        raise Refused("this update arrived after CloudFormation had given it up, and changed nothing.")

    memo.to_stop = [other.arn for other in changing if other.is_running]
    # Not for a real id: the clean-up Delete of a replaced resource can overtake the Update that made its replacement.
    if is_update or overtakes_a_create:
        memo.abandoned = [other.request_id for other in changing]
    if physical_id.startswith(UNFINISHED):
        memo.abandoned.append(physical_id.removeprefix(UNFINISHED))
    return None


def _deploy_began(stack: Mapping[str, Any]) -> datetime | None:
    """Too early a time would reach what earlier deploys made and retained, so in doubt there is none."""
    was_updated = stack.get("StackStatus", "").startswith("UPDATE")
    began: datetime | None = stack.get("LastUpdatedTime") or (None if was_updated else stack.get("CreationTime"))
    return began
