"""Instance groups: launches them, reads them back, and resizes, adds and empties those of a running cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...model import api
from ...model.changes import Change, about
from ...model.types import Values
from ...model.unknown import is_known
from ...runtime.aws import given
from ...runtime.outcomes import Wait
from ...runtime.run import Run
from . import volumes
from .configurations import to_api
from .details import Described, Details, name_of
from .model import EmrClusterModel
from .reconfiguration import GroupReconfiguration
from .records import Configuration, InstanceGroup
from .sizing import Pool, await_sizes, is_scaled, resize

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_CORE_COUNT, _TASK_GROUPS = EmrClusterModel.core_instance_count, EmrClusterModel.task_groups


def at_launch(new: EmrClusterModel, configurations: Sequence[Configuration]) -> list[api.Request]:
    primary = InstanceGroup(
        name="Primary",
        instance_type=new.primary_instance_type,
        instance_count=new.primary_instance_count,
        volumes=new.primary_volumes,
    )
    core = InstanceGroup(
        name="Core",
        instance_type=new.core_instance_type,
        instance_count=new.core_instance_count,
        spot=new.core_spot,
        volumes=new.core_volumes,
    )
    groups = [("MASTER", primary), ("CORE", core), *(("TASK", group) for group in new.task_groups)]
    return [_config(role, group, configurations) for role, group in groups if group.instance_count]


class Groups:
    def __init__(self, run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._wanted, self._before = _task_groups(run.request.desired), _task_groups(run.request.previous)
        self._ever_declared = _task_groups(*run.request.earlier, run.request.desired)
        self.reconfiguration = GroupReconfiguration(run, emr, details)

    def read_back(self) -> Values:
        """The create-only fields of the primary and core groups."""
        declared = self._run.request.desired
        primary = api.read(InstanceGroup, self._details.group("MASTER") or {})
        found = self._details.group("CORE")
        core = api.read(InstanceGroup, found) if found else InstanceGroup(instance_type=declared.core_instance_type)
        return {
            "primary_instance_type": primary.instance_type,
            "primary_instance_count": primary.instance_count,
            "primary_volumes": volumes.as_declared(primary.volumes, declared.primary_volumes),
            "core_instance_type": core.instance_type,
            "core_instance_count": max(core.instance_count, 1) if found else 0,
            "core_spot": core.spot,
            "core_volumes": volumes.as_declared(core.volumes, declared.core_volumes),
            "configurations": self.reconfiguration.read_back(self._details.group("MASTER") or {}),
        }

    def diff(self) -> Iterator[Change]:
        request = self._run.request
        if core := self._details.group("CORE"):
            earlier = [one.core_instance_count for one in request.earlier]
            yield from resize(self._run, _pool(core), request.desired.core_instance_count, earlier)
        for name in self._ever_declared:
            yield from self._diff_task_group(name)
        yield from self.reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        resizes = about(changes, _CORE_COUNT, _TASK_GROUPS)
        for change in resizes:
            self._set_size(change)
            yield [change]
        # EMR does not reconfigure a group while it resizes one.
        if (covered := about(changes, EmrClusterModel.configurations)) and not resizes:
            self.reconfiguration.send()
            yield covered

    def catching_up(self) -> Wait | None:
        groups = [self._details.group("CORE"), *(self._details.group("TASK", name) for name in self._ever_declared)]
        pools = [_pool(group) for group in groups if group]
        return await_sizes(self._run, self._details.live.name, pools) or self.reconfiguration.catching_up()

    def additions(self) -> Iterator[str]:
        """Groups that we never declared are someone else's. An empty one may be what is left of one of ours."""
        for group in self._details.groups:
            is_foreign = group["InstanceGroupType"] == "TASK" and group.get("Name") not in self._ever_declared
            if is_foreign and group["RequestedInstanceCount"]:
                yield f"the task group {name_of(group)}"

    def _diff_task_group(self, name: str) -> Iterator[Change]:
        live, wanted, before = self._details.group("TASK", name), self._wanted.get(name), self._before.get(name)
        # EMR cannot delete a group, so a removed one is emptied.
        count = wanted.instance_count if wanted else 0
        if live is None:
            # An empty group is of use only to managed scaling.
            if count or (wanted and is_scaled(self._run)):
                yield Change.of(_TASK_GROUPS, None, count, name)
        elif wanted and not self._run.rolling_back and (field := _reshaped(live, wanted, before)):
            fix = f"EMR cannot change a group's {field}. Give the group a new name: this one is then emptied."
            yield Change.of(_TASK_GROUPS, "as launched", f"another {field}", name, refusal=fix)
        else:
            earlier = (_task_groups(one).get(name) for one in self._run.request.earlier)
            yield from resize(self._run, _pool(live), count, [one.instance_count if one else 0 for one in earlier])

    def _set_size(self, change: Change) -> None:
        cluster_id, name = self._details.live.id, str(change.key)
        if live := self._details.group("TASK" if change.key else "CORE", name):
            size: Any = {"InstanceGroupId": live["Id"], "InstanceCount": change.desired}
            self._emr.modify_instance_groups(ClusterId=cluster_id, InstanceGroups=[size])
        else:
            config = _config("TASK", self._wanted[name], self.reconfiguration.for_new_pool())
            self._emr.add_instance_groups(JobFlowId=cluster_id, InstanceGroups=[config])


def _config(role: str, group: InstanceGroup, configurations: Sequence[Configuration]) -> api.Request:
    return given(**api.create_request(group), InstanceRole=role, Configurations=to_api(configurations))


def _task_groups(*models: EmrClusterModel | None) -> dict[str, InstanceGroup]:
    return {group.name: group for model in models if model for group in model.task_groups}


def _pool(described: Described) -> Pool:
    group, is_task = api.read(InstanceGroup, described), described["InstanceGroupType"] == "TASK"
    running = described.get("RunningInstanceCount", 0)
    return Pool(
        field=_TASK_GROUPS if is_task else _CORE_COUNT,
        key=group.name if is_task else None,
        described=described,
        size=group.instance_count,
        progress=f"{running} of {group.instance_count}",
        is_filled=running == group.instance_count,
        is_spot_task=is_task and group.spot,
    )


def _reshaped(described: Described, wanted: InstanceGroup, before: InstanceGroup | None) -> str | None:
    """The field, if any, in which a task group is declared otherwise than it was launched."""
    if not is_known(wanted):
        return None
    live = api.read(InstanceGroup, described)
    if live.instance_type != wanted.instance_type:
        return "instance_type"
    if live.spot != wanted.spot:
        return "spot"
    return "volumes" if volumes.are_other(live.volumes, wanted.volumes, before.volumes if before else ()) else None
