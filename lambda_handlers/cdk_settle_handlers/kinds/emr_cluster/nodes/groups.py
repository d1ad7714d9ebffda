"""Instance groups: launches them, reads them back, and changes, adds and empties those of a running cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ....model import api
from ....model.changes import Change
from ....model.types import Values
from ....model.undeclared import keep_undeclared
from ....model.unknown import is_known
from ....runtime.outcomes import Wait
from ....runtime.run import Run
from ..model import volumes
from ..model.cluster import GROUP_FIELDS, EmrClusterModel
from ..model.configurations import merged
from ..model.groups import GroupOptions, InstanceGroup
from ..model.records import Configuration
from ..reading.details import Described, Details, name_of
from . import auto_scaling, hdfs
from .reconfiguration import GroupReconfiguration
from .sizing import Pool, Work, await_sizes, carry_out, is_scaled, resize

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


G = TypeVar("G", bound=GroupOptions)
_IN_PLACE = ("instance_count", "auto_scaling_policy", "decommission_timeout")


class _Group(NamedTuple):
    """A group that the stack declares, or did."""

    role: str
    name: str
    """Of a task group."""
    described: Described | None
    declared: InstanceGroup | None
    earlier: Sequence[InstanceGroup]

    def change(self, option: str, live: Any, wanted: Any) -> Change:
        return Change.of(GROUP_FIELDS[self.role], live, wanted, f"{self.name}.{option}" if self.name else option)


def at_launch(new: EmrClusterModel, configurations: Sequence[Configuration]) -> list[api.Request]:
    groups = [(role, new.group(role, name)) for role, name in _keys(new)]
    return [_config(role, group, configurations) for role, group in groups if group and group.instance_count]


class Groups:
    def __init__(self, run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self.reconfiguration = GroupReconfiguration(run, emr, details)

    def read_back(self) -> Values:
        """The create-only fields of the primary and core groups."""
        declared = self._run.request.desired
        primary = self._read(self._details.group("MASTER") or {})
        found = self._details.group("CORE")
        core = self._read(found) if found else InstanceGroup(instance_type=declared.core_instance_type)
        return {
            "primary_instance_type": primary.instance_type,
            "primary_instance_count": primary.instance_count,
            "primary_spot": primary.spot,
            "primary_volumes": volumes.as_declared(primary.volumes, declared.primary_volumes),
            "primary_group_options": primary.fixed_part("Primary") or GroupOptions(),
            "core_instance_type": core.instance_type,
            "core_instance_count": max(core.instance_count, 1) if found else 0,
            "core_spot": core.spot,
            "core_volumes": volumes.as_declared(core.volumes, declared.core_volumes),
            "core_group_options": core.fixed_part("Core") or GroupOptions(),
            "configurations": self.reconfiguration.read_back(self._details.group("MASTER") or {}),
        }

    def live_values(self, declaration: EmrClusterModel) -> Values:
        """The declared groups, each with what it has in the settings that change in place."""

        def as_it_is(declared: G, described: Described | None) -> G:
            live = self._read(described) if described else declared
            return declared.replace(**{name: live[name] for name in _IN_PLACE if name in declared})

        core = self._details.group("CORE")
        tasks = [as_it_is(one, self._details.group("TASK", one.name)) for one in declaration.task_groups]
        values = {"core_group_options": as_it_is(declaration.core_group_options, core), "task_groups": tasks}
        # The count 0 would stand for a cluster without a core group.
        count = self._read(core).instance_count if core and declaration.core_instance_count else 0
        return values | ({"core_instance_count": count} if count else {})

    def diff(self) -> Iterator[Change]:
        yield from (change for change, _ in self._work())
        yield from self.reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        return carry_out(self._work(), changes, self.reconfiguration)

    def catching_up(self) -> Wait | None:
        groups = [(one, one.described) for one in self._ours() if one.described and one.role != "MASTER"]
        attaching = (auto_scaling.catching_up(live) for one, live in groups if _ever_had_policy(one))
        return (
            await_sizes(self._run, self._details.live.name, [self._pool(one, live) for one, live in groups])
            or next(filter(None, attaching), None)
            or self.reconfiguration.catching_up()
        )

    def additions(self) -> Iterator[str]:
        """Groups that we never declared are someone else's. An empty one may be what is left of one of ours."""
        ours = _keys(*self._run.request.declarations)
        for group in self._details.groups:
            is_foreign = group["InstanceGroupType"] == "TASK" and ("TASK", group.get("Name")) not in ours
            if is_foreign and group["RequestedInstanceCount"]:
                yield f"the task group {name_of(group)}"

    def _ours(self) -> Iterator[_Group]:
        request = self._run.request
        for role, name in _keys(*request.earlier, request.desired):
            earlier = [group for one in request.earlier if (group := one.group(role, name))]
            yield _Group(role, name, self._details.group(role, name), request.desired.group(role, name), earlier)

    def _work(self) -> Iterator[Work]:
        field = EmrClusterModel.task_groups
        for group in self._ours():
            live, declared = group.described, group.declared
            if live is None:
                # An empty group is of use only to what scales it.
                if group.name and declared and (declared.instance_count or self._is_scaled(group)):
                    yield Change.of(field, None, declared.instance_count, group.name), partial(self._add, declared)
            elif group.name and declared and (part := self._fixed_part_that_differs(declared, live, group.earlier)):
                fix = f"EMR cannot change a group's {part}. Give the group a new name: this one is then emptied."
                yield Change.of(field, "as launched", f"another {part}", group.name, refusal=fix), lambda: None
            elif group.role != "MASTER":
                yield from self._change(group, live)

    def _change(self, group: _Group, described: Described) -> Iterator[Work]:
        live = self._read(described)
        # EMR cannot delete a group, so a removed one is emptied.
        wanted = keep_undeclared(group.declared or InstanceGroup(instance_count=0), live, group.earlier)
        if (seconds := wanted.decommission_timeout) != live.decommission_timeout:
            change = group.change("decommission_timeout", live.decommission_timeout, seconds)
            yield change, partial(self._modify, described, ShrinkPolicy={"DecommissionTimeout": seconds})
        if _ever_had_policy(group):
            change = group.change("auto_scaling_policy", live.auto_scaling_policy, wanted.auto_scaling_policy)
            yield from auto_scaling.work(self._run, self._emr, self._details.live.id, described, change)
        earlier = (one.group(group.role, group.name) for one in self._run.request.earlier)
        sizes = [one.instance_count if one else 0 for one in earlier]
        for change in resize(self._run, self._pool(group, described), wanted.instance_count, sizes):
            # A policy that is on its way out would undo the resize.
            change = replace(change, last=change.last or _ever_had_policy(group))
            if group.role == "CORE" and wanted.instance_count < live.instance_count and not self._run.rolling_back:
                configured = [*self._run.request.desired.configurations, *wanted.configurations]
                change = replace(change, refusal=hdfs.shrink_refusal(self._details, wanted.instance_count, configured))
            yield change, partial(self._modify, described, InstanceCount=wanted.instance_count)

    def _fixed_part_that_differs(
        self, declared: InstanceGroup, described: Described, earlier: Sequence[InstanceGroup]
    ) -> str | None:
        """The field, if any, in which a task group is declared otherwise than it was launched."""
        if self._run.rolling_back or not is_known(declared):
            return None
        live = self._read(described)
        has, wants = live.normalized(), keep_undeclared(declared, live, earlier).normalized()
        if name := next(
            (n for n in ("instance_type", "spot", "bid_price", "custom_ami_id") if has[n] != wants[n]), None
        ):
            return name
        before = earlier[0] if earlier else declared
        # Some types read back as optimised whatever they were sent.
        if bool(live.ebs_optimized) != bool(declared.ebs_optimized) and (
            declared.ebs_optimized or before.ebs_optimized
        ):
            return "ebs_optimized"
        return "volumes" if volumes.are_other(live.volumes, declared.volumes, before.volumes) else None

    def _read(self, described: Described) -> InstanceGroup:
        return api.read(InstanceGroup, self._details.without_the_clusters_image(described))

    def _add(self, group: InstanceGroup) -> None:
        config = _config("TASK", group, self.reconfiguration.for_new_pool())
        self._emr.add_instance_groups(JobFlowId=self._details.live.id, InstanceGroups=[config])

    def _modify(self, group: Described, **members: Any) -> None:
        change: Any = {"InstanceGroupId": group["Id"], **members}
        self._emr.modify_instance_groups(ClusterId=self._details.live.id, InstanceGroups=[change])

    def _is_scaled(self, group: _Group) -> bool:
        return is_scaled(self._run) or bool(group.declared and group.declared.auto_scaling_policy)

    def _pool(self, group: _Group, described: Described) -> Pool:
        live, running = self._read(described), described.get("RunningInstanceCount", 0)
        return Pool(
            field=EmrClusterModel.task_groups if group.name else EmrClusterModel.core_instance_count,
            key=group.name or None,
            described=described,
            size=live.instance_count,
            requested=live.instance_count,
            running=running,
            is_spot_task=bool(group.name) and live.spot,
            is_scaled=self._is_scaled(group),
        )


def _keys(*declarations: EmrClusterModel) -> list[tuple[str, str]]:
    names = dict.fromkeys(group.name for one in declarations for group in one.task_groups)
    return [("MASTER", ""), ("CORE", ""), *(("TASK", name) for name in names)]


def _ever_had_policy(group: _Group) -> bool:
    return any(one.auto_scaling_policy for one in (group.declared, *group.earlier) if one)


def _config(role: str, group: InstanceGroup, configurations: Sequence[Configuration]) -> api.Request:
    complete = group.replace(configurations=merged(configurations, group.configurations))
    return api.create_request(complete) | {"InstanceRole": role}
