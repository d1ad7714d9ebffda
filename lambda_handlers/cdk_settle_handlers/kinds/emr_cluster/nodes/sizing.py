"""What instance groups and fleets share: in what order to send changes, and how long to wait for a size."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....model.changes import Change
from ....model.fields import Field
from ....model.unknown import is_known
from ....runtime.diagnosis import suggested_fix
from ....runtime.errors import TerminalError
from ....runtime.journal_keys import NoticeKey
from ....runtime.outcomes import Wait
from ....runtime.run import MAX_READ_LAG_SECONDS, Run
from ..model.cluster import EmrClusterModel
from ..model.fleets import SPOT_TIMEOUT_MINUTES
from ..reading.details import GIVEN_UP, Described, is_draining, reason_of
from ..reading.diagnosis import RESIZE_FIX, SUGGESTED_FIXES

if TYPE_CHECKING:
    from .reconfiguration import Reconfiguration

Work = tuple[Change, Callable[[], None]]
"""A change, with the call that makes it."""
SPOT_PATIENCE = SPOT_TIMEOUT_MINUTES * 60
"""Spot task capacity is not promised, so a deploy waits only this long for it."""

_SHRINK_UNFINISHED = NoticeKey("shrink {}")


@dataclass(frozen=True)
class Pool:
    """A live instance group or fleet."""

    field: Field[Any]
    key: str | None
    described: Described
    size: Any
    """What was asked of EMR, in the terms of the declaration."""
    requested: int
    running: int
    is_spot_task: bool
    is_scaled: bool

    @property
    def path(self) -> str:
        return Change.of(self.field, None, None, self.key).path

    @property
    def progress(self) -> str:
        return f"{self.running} of {self.requested}"

    @property
    def is_filled(self) -> bool:
        return self.running >= self.requested

    @property
    def state(self) -> str:
        return str(self.described["Status"]["State"])

    @property
    def has_given_up(self) -> bool:
        return self.state in GIVEN_UP and not self.is_spot_task


def is_scaled(run: Run[EmrClusterModel]) -> bool:
    return bool(run.request.desired.managed_scaling)


def carry_out(work: Iterable[Work], changes: Sequence[Change], configs: Reconfiguration) -> Iterator[Sequence[Change]]:
    """Send those of the changes that are about nodes."""
    asked = {change.identity for change in changes}
    due = [(change, send) for change, send in work if change.identity in asked]
    for change, send in due:
        send()
        yield [change]
    # EMR does not reconfigure a pool while it resizes one.
    if not due and (covered := [change for change in configs.diff() if change.identity in asked]):
        configs.send()
        yield covered


def resize(run: Run[EmrClusterModel], pool: Pool, wanted: Any, earlier: Sequence[Any]) -> Iterator[Change]:
    """A shrink goes last: the nodes that take over should be there, and EMR reconfigures nothing while it drains."""
    last = is_known(wanted) and (sum(wanted.values()) if isinstance(wanted, Mapping) else wanted) < pool.requested
    if pool.is_scaled:
        # The size is EMR's, and is only set when its declaration changes.
        if wanted != pool.size and any(size != wanted for size in earlier):
            yield Change.of(pool.field, pool.size, wanted, pool.key, verify=False, last=last)
    elif pool.size != wanted:
        yield Change.of(pool.field, pool.size, wanted, pool.key, last=last)
    elif _was_left_short(run, pool):
        # EMR tries again only when it is asked again.
        yield Change.of(pool.field, f"{pool.state} with {pool.progress}", wanted, pool.key)


def _was_left_short(run: Run[EmrClusterModel], pool: Pool) -> bool:
    is_ours_to_await = run.rolling_back or run.seconds_since_sent(pool.path) is not None
    # Weights can overshoot the target of a fleet.
    is_too_large = pool.running > pool.requested and "InstanceGroupType" in pool.described
    return pool.has_given_up and (is_too_large or not pool.is_filled) and not is_ours_to_await


def await_sizes(run: Run[EmrClusterModel], cluster_name: str, pools: Iterable[Pool]) -> Wait | None:
    """Waits only for what this request changed. A step that died may have changed anything."""
    for pool in pools:
        age = run.seconds_since_sent(pool.path)
        if age is None and not run.checkpoint.faults.may_have_written:
            continue
        if pool.is_spot_task and run.elapsed > SPOT_PATIENCE:
            continue
        status = f"{pool.described.get('Name') or pool.path} of {cluster_name} is {pool.state} with {pool.progress}"
        # Just after the request, SUSPENDED may still be how the previous one ended.
        if pool.has_given_up and (age is None or age >= MAX_READ_LAG_SECONDS):
            reason = reason_of(pool.described) or "no reason given"
            raise TerminalError(f"{status} ({reason}). {suggested_fix(SUGGESTED_FIXES, reason, RESIZE_FIX)}")
        if is_draining(pool.described):
            if pool.running > pool.requested:
                run.notify(
                    _SHRINK_UNFINISHED.of(pool.path), f"{status}: EMR removes the rest once their tasks have ended."
                )
        elif pool.state != "RUNNING" or not (pool.is_filled or pool.is_scaled):
            return Wait(status)
    return None
