"""The words that the report, the live view and the lines in a pipe share."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from cdk_settle_handlers.deployed.stacks import is_under_way
from cdk_settle_handlers.model.wording import list_first_few
from cdk_settle_handlers.runtime.activity import Capacity

from .following import Ending
from .snapshot import AS_DEPLOYED, Lack, ResourceStatus, Snapshot


def duration(seconds: float) -> str:
    """This machine's clock may be behind AWS's."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def elapsed(since: datetime | None, now: float) -> str:
    return duration(now - since.timestamp()) if since else ""


def operation_time(snapshot: Snapshot, now: float) -> str:
    return elapsed(snapshot.began, snapshot.ended.timestamp() if snapshot.ended else now)


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def pool(one: Capacity) -> str:
    if one.ready is None:
        return f"at most {one.limit} {one.unit}"
    amount = f"{one.ready}" if one.requested is None else f"{one.ready}/{one.requested}"
    unit = one.unit.removesuffix("s") if amount == "1" else one.unit
    return f"{one.name} {amount} {unit}" + ("" if one.limit is None else f" (at most {one.limit})")


def capacity(pools: Sequence[Capacity]) -> str:
    return ", ".join(map(pool, pools))


def work(resource: ResourceStatus) -> str:
    return f"running {list_first_few(resource.work)}" if resource.work else ""


def others(snapshot: Snapshot) -> str:
    return f"CloudFormation is also working on {list_first_few(snapshot.others_in_progress, 3)}."


def lacking(lack: Lack) -> str:
    return f"Not shown: {lack.what} of {list_first_few(lack.of, 3)}. {lack.reason}"


def outcome(ending: Ending) -> str:
    snapshot = ending.snapshot
    if not ending.followed:
        return f"No deploy was under way. Stack {snapshot.stack} is still {snapshot.stack_status}."
    took = f" after {operation_time(snapshot, 0)}" if snapshot.ended else ""
    why = f": {snapshot.stack_reason.rstrip('.')}" if snapshot.stack_reason and not snapshot.succeeded else ""
    return f"Stack {snapshot.stack} is {snapshot.stack_status}{took}{why}."


def style_of(status: str) -> str:
    """For a status in CloudFormation, or a state in a service."""
    if any(word in status for word in ("FAILED", "ROLLBACK", "ERRORS", "INVALID")):
        return "red"
    if is_under_way(status):
        return "yellow"
    return "green" if status in AS_DEPLOYED else ""
