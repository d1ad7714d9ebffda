"""What instance groups and fleets share: when to send a size, and how long to wait for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..engine.changes import Change
from ..engine.converge import SHOW_SECONDS
from ..engine.outcomes import Refused, Wait
from ..engine.run import Run
from .launch import SPOT_TIMEOUT_MINUTES
from .read_back import Described, reason_of

SPOT_PATIENCE = SPOT_TIMEOUT_MINUTES * 60
"""Spot task capacity is not promised, so a deploy waits only this long for it."""
GIVEN_UP = ("SUSPENDED", "ARRESTED")


@dataclass(frozen=True)
class Pool:
    """A live instance group or fleet."""

    prop: str
    key: str | None
    described: Described
    size: Any
    """What was asked of EMR, in the terms of the declaration."""
    progress: str
    is_filled: bool
    is_spot_task: bool

    @property
    def path(self) -> str:
        return Change(self.prop, None, None, self.key).path

    @property
    def state(self) -> str:
        return str(self.described["Status"]["State"])

    @property
    def has_given_up(self) -> bool:
        return self.state in GIVEN_UP and not self.is_spot_task


def seconds_since_sent(run: Run, path: str) -> float | None:
    """None if this request has not changed the property."""
    times = [time for identity, time in run.memo.applied.items() if identity.rpartition("#")[0] == path]
    return run.now - max(times) if times else None


def is_scaled(run: Run) -> bool:
    return bool(run.request.values["managed_scaling"])


def resize(run: Run, pool: Pool, wanted: Any, before: Any) -> Iterator[Change]:
    if is_scaled(run):
        # The size is EMR's, and is only set when its declaration changes.
        if run.request.previous is not None and wanted not in (before, pool.size):
            yield Change(pool.prop, pool.size, wanted, pool.key, verify=False)
    elif pool.size != wanted:
        yield Change(pool.prop, pool.size, wanted, pool.key)
    elif _was_left_short(run, pool):
        # EMR tries again only when it is asked again.
        yield Change(pool.prop, f"{pool.state} with {pool.progress}", wanted, pool.key)


def _was_left_short(run: Run, pool: Pool) -> bool:
    is_ours_to_await = run.memo.rolling_back or seconds_since_sent(run, pool.path) is not None
    return pool.has_given_up and not pool.is_filled and not is_ours_to_await


def await_sizes(run: Run, cluster_name: str, pools: Iterable[Pool]) -> Wait | None:
    """Waits only for what this request changed. A step that died may have changed anything."""
    for pool in pools:
        age = seconds_since_sent(run, pool.path)
        if age is None and not run.memo.unsure:
            continue
        if pool.is_spot_task and run.now - run.memo.started > SPOT_PATIENCE:
            continue
        status = f"{pool.described.get('Name') or pool.path} of {cluster_name} is {pool.state} with {pool.progress}"
        # Just after the request, SUSPENDED may still be how the previous one ended.
        if pool.has_given_up and (age is None or age >= SHOW_SECONDS):
            raise Refused(
                f"{status} ({reason_of(pool.described) or 'no reason given'}). Check EC2 quotas, the subnet's free "
                "addresses and the bootstrap actions, or ask for another size."
            )
        if pool.state != "RUNNING" or not (pool.is_filled or is_scaled(run)):
            return Wait(status)
    return None
