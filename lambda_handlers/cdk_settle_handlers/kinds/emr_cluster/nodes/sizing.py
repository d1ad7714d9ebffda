"""Orders the changes to instance groups and fleets, and waits for their resizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....model.changes import Change
from ....model.fields import Field
from ....model.unknown import is_known
from ....runtime.diagnosis import suggested_fix
from ....runtime.errors import TerminalError
from ....runtime.journal_keys import UserNoticeKey
from ....runtime.outcomes import PollAgain
from ....runtime.run import MAX_READ_LAG_SECONDS, RequestContext
from ..model.cluster import EmrClusterModel
from ..model.fleets import SPOT_TIMEOUT_MINUTES
from ..reading.details import SUSPENDED_STATES, Description, is_shrinking, state_change_reason
from ..reading.diagnosis import RESIZE_ADVICE, SUGGESTED_FIXES

if TYPE_CHECKING:
    from .reconfiguration import Reconfiguration

PlannedChange = tuple[Change, Callable[[], None]]
"""A change, paired with the function that sends it to EMR."""
SPOT_WAIT_SECONDS = SPOT_TIMEOUT_MINUTES * 60
"""The seconds that a deploy waits for Spot task nodes, which EC2 may never provide."""

_SHRINK_UNFINISHED = UserNoticeKey("shrink {}")


@dataclass(frozen=True)
class GroupOrFleetSize:
    """The requested and running size of a live instance group or fleet."""

    field: Field[Any]
    key: str | None
    described: Description
    size: Any
    """The size requested from EMR: an instance count for a group, or the two target capacities for a fleet."""
    requested: int
    running: int
    is_spot_task: bool
    is_auto_scaled: bool

    @property
    def path(self) -> str:
        return Change.of(self.field, None, None, self.key).path

    @property
    def progress(self) -> str:
        return f"{self.running} of {self.requested}"

    @property
    def has_requested_capacity(self) -> bool:
        return self.running >= self.requested

    @property
    def state(self) -> str:
        return str(self.described["Status"]["State"])

    @property
    def is_suspended(self) -> bool:
        return self.state in SUSPENDED_STATES and not self.is_spot_task


def is_auto_scaled(run: RequestContext[EmrClusterModel]) -> bool:
    return bool(run.request.desired.managed_scaling)


def send_node_changes(
    planned_changes: Iterable[PlannedChange], changes: Sequence[Change], configs: Reconfiguration
) -> Iterator[Sequence[Change]]:
    """Send those of `changes` that affect instance groups or fleets, and yield each after it is sent."""
    asked = {change.identity for change in changes}
    due = [(change, send) for change, send in planned_changes if change.identity in asked]
    for change, send in due:
        send()
        yield [change]
    # Reconfiguration waits for the other changes, because EMR does not reconfigure nodes during a resize.
    if not due and (matching := [change for change in configs.diff() if change.identity in asked]):
        configs.send()
        yield matching


def resize(
    run: RequestContext[EmrClusterModel], group_or_fleet: GroupOrFleetSize, wanted: Any, earlier: Sequence[Any]
) -> Iterator[Change]:
    """Yield the resize that is needed, if any. A shrink goes last, after new nodes are added and reconfigured."""
    send_last = (
        is_known(wanted)
        and (sum(wanted.values()) if isinstance(wanted, Mapping) else wanted) < group_or_fleet.requested
    )
    if group_or_fleet.is_auto_scaled:
        # A scaling policy controls the size, so the size is sent only if its declared value has changed.
        if wanted != group_or_fleet.size and any(size != wanted for size in earlier):
            yield Change.of(
                group_or_fleet.field,
                group_or_fleet.size,
                wanted,
                group_or_fleet.key,
                must_read_back=False,
                send_last=send_last,
            )
    elif group_or_fleet.size != wanted:
        yield Change.of(group_or_fleet.field, group_or_fleet.size, wanted, group_or_fleet.key, send_last=send_last)
    elif _needs_resize_retry(run, group_or_fleet):
        # EMR retries a suspended resize only if the size is sent again.
        yield Change.of(
            group_or_fleet.field, f"{group_or_fleet.state} with {group_or_fleet.progress}", wanted, group_or_fleet.key
        )


def _needs_resize_retry(run: RequestContext[EmrClusterModel], group_or_fleet: GroupOrFleetSize) -> bool:
    is_ours_to_await = run.rolling_back or run.seconds_since_change_sent(group_or_fleet.path) is not None
    # A fleet may exceed its target capacity because of instance weights, so only a group can be too large.
    is_too_large = group_or_fleet.running > group_or_fleet.requested and "InstanceGroupType" in group_or_fleet.described
    return (
        group_or_fleet.is_suspended
        and (is_too_large or not group_or_fleet.has_requested_capacity)
        and not is_ours_to_await
    )


def wait_for_resizes(
    run: RequestContext[EmrClusterModel], cluster_name: str, groups_or_fleets: Iterable[GroupOrFleetSize]
) -> PollAgain | None:
    """Wait for the resizes that this request sent, or for all resizes if an earlier invocation crashed."""
    for group_or_fleet in groups_or_fleets:
        age = run.seconds_since_change_sent(group_or_fleet.path)
        if age is None and not run.checkpoint.faults.may_have_written:
            continue
        if group_or_fleet.is_spot_task and run.elapsed > SPOT_WAIT_SECONDS:
            continue
        name = group_or_fleet.described.get("Name") or group_or_fleet.path
        status = f"{name} of {cluster_name} is {group_or_fleet.state} with {group_or_fleet.progress}"
        # Shortly after a resize is sent, SUSPENDED may still be the result of the previous resize.
        if group_or_fleet.is_suspended and (age is None or age >= MAX_READ_LAG_SECONDS):
            reason = state_change_reason(group_or_fleet.described) or "no reason given"
            raise TerminalError(f"{status} ({reason}). {suggested_fix(SUGGESTED_FIXES, reason, RESIZE_ADVICE)}")
        if is_shrinking(group_or_fleet.described):
            if group_or_fleet.running > group_or_fleet.requested:
                run.add_user_notice(
                    _SHRINK_UNFINISHED.of(group_or_fleet.path),
                    f"{status}: EMR removes the rest once their tasks have ended.",
                )
        elif group_or_fleet.state != "RUNNING" or not (
            group_or_fleet.has_requested_capacity or group_or_fleet.is_auto_scaled
        ):
            return PollAgain(status)
    return None
