"""Launches and reads EMR instance groups, and updates, adds and empties the groups of a running cluster."""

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
from ....runtime.outcomes import PollAgain
from ....runtime.run import RequestContext
from ..model import volumes
from ..model.cluster import GROUP_FIELDS, EmrClusterModel
from ..model.configurations import merge_configurations
from ..model.groups import GroupOptions, InstanceGroup
from ..model.records import Configuration
from ..reading.details import ClusterDetails, Description, name_or_id
from . import auto_scaling, hdfs
from .reconfiguration import GroupReconfiguration
from .sizing import GroupOrFleetSize, PlannedChange, is_auto_scaled, resize, send_node_changes, wait_for_resizes

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


G = TypeVar("G", bound=GroupOptions)
_UPDATABLE_GROUP_FIELDS = ("instance_count", "auto_scaling_policy", "decommission_timeout")


class _DeclaredGroup(NamedTuple):
    """An instance group that the stack declares now or declared earlier."""

    role: str
    name: str
    """The name of a task group, or "" for the primary and core groups."""
    described: Description | None
    declared: InstanceGroup | None
    earlier: Sequence[InstanceGroup]

    def change(self, option: str, live: Any, wanted: Any) -> Change:
        return Change.of(GROUP_FIELDS[self.role], live, wanted, f"{self.name}.{option}" if self.name else option)


def launch_configs(new: EmrClusterModel, configurations: Sequence[Configuration]) -> list[api.Request]:
    groups = [(role, new.group(role, name)) for role, name in _roles_and_names(new)]
    return [
        _instance_group_config(role, group, configurations) for role, group in groups if group and group.instance_count
    ]


class InstanceGroups:
    def __init__(self, run: RequestContext[EmrClusterModel], emr: EMRClient, details: ClusterDetails) -> None:
        self._run, self._emr, self._details = run, emr, details
        self.reconfiguration = GroupReconfiguration(run, emr, details)

    def read_create_only_values(self) -> Values:
        """Read the live values of the create-only fields of the primary and core groups."""
        declared = self._run.request.desired
        primary = self._read_group(self._details.group("MASTER") or {})
        found = self._details.group("CORE")
        core = self._read_group(found) if found else InstanceGroup(instance_type=declared.core_instance_type)
        return {
            "primary_instance_type": primary.instance_type,
            "primary_instance_count": primary.instance_count,
            "primary_spot": primary.spot,
            "primary_volumes": volumes.declared_if_equivalent(primary.volumes, declared.primary_volumes),
            "primary_group_options": primary.create_only_settings("Primary") or GroupOptions(),
            "core_instance_type": core.instance_type,
            "core_instance_count": max(core.instance_count, 1) if found else 0,
            "core_spot": core.spot,
            "core_volumes": volumes.declared_if_equivalent(core.volumes, declared.core_volumes),
            "core_group_options": core.create_only_settings("Core") or GroupOptions(),
            "configurations": self.reconfiguration.read_create_only_values(self._details.group("MASTER") or {}),
        }

    def live_values(self, declaration: EmrClusterModel) -> Values:
        """Return the declared instance groups with the live values of the settings that can be updated in place."""

        def with_live_values(declared: G, described: Description | None) -> G:
            live = self._read_group(described) if described else declared
            return declared.replace(**{name: live[name] for name in _UPDATABLE_GROUP_FIELDS if name in declared})

        core = self._details.group("CORE")
        tasks = [with_live_values(one, self._details.group("TASK", one.name)) for one in declaration.task_groups]
        values = {"core_group_options": with_live_values(declaration.core_group_options, core), "task_groups": tasks}
        # A live count of 0 is omitted, because `core_instance_count=0` declares a cluster without a core group.
        count = self._read_group(core).instance_count if core and declaration.core_instance_count else 0
        return values | ({"core_instance_count": count} if count else {})

    def diff(self) -> Iterator[Change]:
        yield from (change for change, _ in self._planned_changes())
        yield from self.reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        return send_node_changes(self._planned_changes(), changes, self.reconfiguration)

    def pending_wait(self) -> PollAgain | None:
        groups = [
            (one, one.described) for one in self._groups_managed_by_stack() if one.described and one.role != "MASTER"
        ]
        attaching = (auto_scaling.pending_wait(live) for one, live in groups if _ever_declared_scaling_policy(one))
        return (
            wait_for_resizes(self._run, self._details.live.name, [self._size_of(one, live) for one, live in groups])
            or next(filter(None, attaching), None)
            or self.reconfiguration.pending_wait()
        )

    def added_outside_stack(self) -> Iterator[str]:
        """Name the task groups that were added outside the stack.

        Empty groups are skipped, as a deploy may have left them.
        """
        ours = _roles_and_names(*self._run.request.declarations)
        for group in self._details.groups:
            is_foreign = group["InstanceGroupType"] == "TASK" and ("TASK", group.get("Name")) not in ours
            if is_foreign and group["RequestedInstanceCount"]:
                yield f"the task group {name_or_id(group)}"

    def _groups_managed_by_stack(self) -> Iterator[_DeclaredGroup]:
        request = self._run.request
        for role, name in _roles_and_names(*request.earlier_declarations, request.desired):
            earlier = [group for one in request.earlier_declarations if (group := one.group(role, name))]
            yield _DeclaredGroup(
                role, name, self._details.group(role, name), request.desired.group(role, name), earlier
            )

    def _planned_changes(self) -> Iterator[PlannedChange]:
        field = EmrClusterModel.task_groups
        for group in self._groups_managed_by_stack():
            live, declared = group.described, group.declared
            if live is None:
                # An empty group is added only if a scaling policy can grow it.
                if group.name and declared and (declared.instance_count or self._is_auto_scaled(group)):
                    yield (
                        Change.of(field, None, declared.instance_count, group.name),
                        partial(self._add_task_group, declared),
                    )
            elif group.name and declared and (part := self._changed_create_only_field(declared, live, group.earlier)):
                fix = f"EMR cannot change a group's {part}. Give the group a new name: this one is then emptied."
                yield Change.of(field, "as launched", f"another {part}", group.name, refusal=fix), lambda: None
            elif group.role != "MASTER":
                yield from self._changes_to_existing(group, live)

    def _changes_to_existing(self, group: _DeclaredGroup, described: Description) -> Iterator[PlannedChange]:
        live = self._read_group(described)
        # EMR cannot delete an instance group, so a group that the stack no longer declares is resized to 0.
        wanted = keep_undeclared(group.declared or InstanceGroup(instance_count=0), live, group.earlier)
        if (seconds := wanted.decommission_timeout) != live.decommission_timeout:
            change = group.change("decommission_timeout", live.decommission_timeout, seconds)
            yield change, partial(self._modify_instance_group, described, ShrinkPolicy={"DecommissionTimeout": seconds})
        if _ever_declared_scaling_policy(group):
            change = group.change("auto_scaling_policy", live.auto_scaling_policy, wanted.auto_scaling_policy)
            yield from auto_scaling.planned_changes(self._run, self._emr, self._details.live.id, described, change)
        earlier = (one.group(group.role, group.name) for one in self._run.request.earlier_declarations)
        sizes = [one.instance_count if one else 0 for one in earlier]
        for change in resize(self._run, self._size_of(group, described), wanted.instance_count, sizes):
            # The resize waits for the scaling policy's update, because the old policy would undo the resize.
            change = replace(change, send_last=change.send_last or _ever_declared_scaling_policy(group))
            if group.role == "CORE" and wanted.instance_count < live.instance_count and not self._run.rolling_back:
                configured = [*self._run.request.desired.configurations, *wanted.configurations]
                change = replace(change, refusal=hdfs.shrink_refusal(self._details, wanted.instance_count, configured))
            yield change, partial(self._modify_instance_group, described, InstanceCount=wanted.instance_count)

    def _changed_create_only_field(
        self, declared: InstanceGroup, described: Description, earlier: Sequence[InstanceGroup]
    ) -> str | None:
        """Return the name of a create-only field in which a task group differs from its declaration, or None."""
        if self._run.rolling_back or not is_known(declared):
            return None
        live = self._read_group(described)
        has, wants = live.normalized(), keep_undeclared(declared, live, earlier).normalized()
        if name := next(
            (n for n in ("instance_type", "spot", "bid_price", "custom_ami_id") if has[n] != wants[n]), None
        ):
            return name
        before = earlier[0] if earlier else declared
        # EMR reports some instance types as EBS-optimized regardless of the request.
        if bool(live.ebs_optimized) != bool(declared.ebs_optimized) and (
            declared.ebs_optimized or before.ebs_optimized
        ):
            return "ebs_optimized"
        return "volumes" if volumes.volumes_differ(live.volumes, declared.volumes, before.volumes) else None

    def _read_group(self, described: Description) -> InstanceGroup:
        return api.read(InstanceGroup, self._details.without_cluster_ami(described))

    def _add_task_group(self, group: InstanceGroup) -> None:
        config = _instance_group_config("TASK", group, self.reconfiguration.for_new_group_or_fleet())
        self._emr.add_instance_groups(JobFlowId=self._details.live.id, InstanceGroups=[config])

    def _modify_instance_group(self, group: Description, **members: Any) -> None:
        change: Any = {"InstanceGroupId": group["Id"], **members}
        self._emr.modify_instance_groups(ClusterId=self._details.live.id, InstanceGroups=[change])

    def _is_auto_scaled(self, group: _DeclaredGroup) -> bool:
        return is_auto_scaled(self._run) or bool(group.declared and group.declared.auto_scaling_policy)

    def _size_of(self, group: _DeclaredGroup, described: Description) -> GroupOrFleetSize:
        live, running = self._read_group(described), described.get("RunningInstanceCount", 0)
        return GroupOrFleetSize(
            field=EmrClusterModel.task_groups if group.name else EmrClusterModel.core_instance_count,
            key=group.name or None,
            described=described,
            size=live.instance_count,
            requested=live.instance_count,
            running=running,
            is_spot_task=bool(group.name) and live.spot,
            is_auto_scaled=self._is_auto_scaled(group),
        )


def _roles_and_names(*declarations: EmrClusterModel) -> list[tuple[str, str]]:
    names = dict.fromkeys(group.name for one in declarations for group in one.task_groups)
    return [("MASTER", ""), ("CORE", ""), *(("TASK", name) for name in names)]


def _ever_declared_scaling_policy(group: _DeclaredGroup) -> bool:
    return any(one.auto_scaling_policy for one in (group.declared, *group.earlier) if one)


def _instance_group_config(role: str, group: InstanceGroup, configurations: Sequence[Configuration]) -> api.Request:
    complete = group.replace(configurations=merge_configurations(configurations, group.configurations))
    return api.create_request(complete) | {"InstanceRole": role}
