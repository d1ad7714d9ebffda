"""Resizes, adds and empties the instance groups of a running cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..engine.changes import Change, about
from ..engine.outcomes import Wait
from ..engine.run import Run
from ..engine.schema import Values, is_known
from . import launch
from .read_back import Described, Details, has_other_volumes
from .reconfiguration import GroupReconfiguration
from .sizing import Pool, await_sizes, is_scaled, resize

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


class Groups:
    def __init__(self, run: Run, emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._wanted, self._before = _task_groups(run.request.values), _task_groups(run.request.previous)
        self._reconfiguration = GroupReconfiguration(run, emr, details)

    def diff(self) -> Iterator[Change]:
        desired, previous = self._run.request.values, self._run.request.previous
        if core := self._details.group("CORE"):
            before = previous and previous["core_instance_count"]
            yield from resize(self._run, _pool(core), desired["core_instance_count"], before)
        for name in self._task_names:
            yield from self._diff_task_group(name)
        yield from self._reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        resizes = about(changes, "core_instance_count", "task_groups")
        for change in resizes:
            self._set_size(change)
            yield [change]
        # EMR does not reconfigure a group while it resizes one.
        if (covered := about(changes, "configurations")) and not resizes:
            self._reconfiguration.send()
            yield covered

    def catching_up(self) -> Wait | None:
        groups = [self._details.group("CORE"), *(self._details.group("TASK", name) for name in self._task_names)]
        pools = [_pool(group) for group in groups if group]
        return await_sizes(self._run, self._details.live.name, pools) or self._reconfiguration.catching_up()

    @property
    def _task_names(self) -> list[str]:
        """Groups that we never declared are someone else's."""
        return list({**self._before, **self._wanted})

    def _diff_task_group(self, name: str) -> Iterator[Change]:
        live, wanted, before = self._details.group("TASK", name), self._wanted.get(name), self._before.get(name)
        # EMR cannot delete a group, so a removed one is emptied.
        count = wanted["instance_count"] if wanted else 0
        if live is None:
            # An empty group is of use only to managed scaling.
            if count or (wanted and is_scaled(self._run)):
                yield Change("task_groups", None, count, name)
        elif wanted and not self._run.memo.rolling_back and (field := _reshaped(live, wanted, before)):
            fix = f"EMR fixes {field} when a group is made. Give the group a new name: this one is then emptied."
            yield Change("task_groups", "as launched", f"another {field}", name, refusal=fix)
        else:
            yield from resize(self._run, _pool(live), count, before["instance_count"] if before else 0)

    def _set_size(self, change: Change) -> None:
        cluster_id, name = self._details.live.id, str(change.key)
        if live := self._details.group("TASK" if change.key else "CORE", name):
            size: Any = {"InstanceGroupId": live["Id"], "InstanceCount": change.desired}
            self._emr.modify_instance_groups(ClusterId=cluster_id, InstanceGroups=[size])
        else:
            config = launch.group_config({"role": "TASK", **self._wanted[name]}, self._reconfiguration.for_new_pool())
            self._emr.add_instance_groups(JobFlowId=cluster_id, InstanceGroups=[config])


def _task_groups(values: Values | None) -> dict[str, Values]:
    return {group["name"]: group for group in values["task_groups"]} if values else {}


def _pool(group: Described) -> Pool:
    is_task = group["InstanceGroupType"] == "TASK"
    requested, running = group["RequestedInstanceCount"], group.get("RunningInstanceCount", 0)
    return Pool(
        prop="task_groups" if is_task else "core_instance_count",
        key=group.get("Name") if is_task else None,
        described=group,
        size=requested,
        progress=f"{running} of {requested}",
        is_filled=running == requested,
        is_spot_task=is_task and group.get("Market") == "SPOT",
    )


def _reshaped(live: Described, wanted: Values, before: Values | None) -> str | None:
    """The field, if any, in which a task group is declared otherwise than it was launched."""
    if not is_known(wanted):
        return None
    if live["InstanceType"] != wanted["instance_type"]:
        return "instance_type"
    if (live.get("Market") == "SPOT") != wanted["spot"]:
        return "spot"
    return "volumes" if has_other_volumes(live, wanted, before) else None
