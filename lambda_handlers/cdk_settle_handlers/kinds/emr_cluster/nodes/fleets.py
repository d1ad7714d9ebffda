"""Launches and reads EMR instance fleets, and updates, adds and empties the fleets of a running cluster."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ....model import api
from ....model.changes import Change
from ....model.types import Values
from ....model.undeclared import keep_undeclared, without_undeclared
from ....model.unknown import is_known
from ....runtime.journal_keys import UserNoticeKey
from ....runtime.outcomes import PollAgain
from ....runtime.run import RequestContext
from ..model import volumes
from ..model.cluster import FLEET_FIELDS, EmrClusterModel
from ..model.configurations import merge_configurations
from ..model.fleets import InstanceFleet, OnDemandLaunchSpecification, SpotLaunchSpecification
from ..model.records import Configuration
from ..reading.details import ClusterDetails, name_or_id
from . import fleet_types, hdfs
from .reconfiguration import FleetReconfiguration
from .sizing import GroupOrFleetSize, PlannedChange, is_auto_scaled, resize, send_node_changes, wait_for_resizes

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_FleetModification = tuple[Change, Values]
"""A change, paired with the ModifyInstanceFleet parameters that apply it."""
_INSTANCE_TYPES_FIELD = InstanceFleet.instance_types.name
_API_MEMBER_BY_OPTION = {
    "spot_resize_specification": "ResizeSpecifications",
    "on_demand_resize_specification": "ResizeSpecifications",
    "context": "Context",
}

_INSTANCE_TYPES_CHANGED = UserNoticeKey("types of {}")


def launch_configs(new: EmrClusterModel, configurations: Sequence[Configuration]) -> list[api.Request]:
    return [_instance_fleet_config(role, fleet, configurations) for role, fleet in new.fleets.items() if fleet.capacity]


class InstanceFleets:
    def __init__(self, run: RequestContext[EmrClusterModel], emr: EMRClient, details: ClusterDetails) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._declared = run.request.desired.fleets
        self.reconfiguration = FleetReconfiguration(run, emr, details)

    def read_create_only_values(self) -> Values:
        """Read the live values of the create-only fields of the primary and core fleets."""
        primary = self._read_comparable_fleet("MASTER")
        return {
            "primary_fleet": primary,
            "primary_instance_count": primary.capacity,
            "core_fleet": self._read_comparable_fleet("CORE") if "CORE" in self._details.fleets else None,
            "configurations": self.reconfiguration.read_create_only_values(self._details.fleets["MASTER"]),
        }

    def live_values(self, declaration: EmrClusterModel) -> Values:
        """Return the declared core and task fleets, updated with their live capacities and instance types."""
        values = {}
        for role, declared in declaration.fleets.items():
            if role != "MASTER" and (described := self._details.fleets.get(role)):
                types = fleet_types.read(described, self._details)
                is_retyped = types.keys() != {one.instance_type for one in declared.types}
                fleet = declared.replace(**_target_capacities(api.read(InstanceFleet, described)))
                values[FLEET_FIELDS[role].name] = (
                    fleet.replace(instance_types=list(types.values())) if is_retyped else fleet
                )
        return values

    def diff(self) -> Iterator[Change]:
        yield from (change for change, _ in self._planned_changes())
        # A reconfiguration resends the live instance types, so it must wait until EMR reports the new types.
        if not any(
            self._has_sent_instance_types(role) and any(self._instance_type_changes(role))
            for role in self._roles_managed_by_stack()
        ):
            yield from self.reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        return send_node_changes(self._planned_changes(), changes, self.reconfiguration)

    def pending_wait(self) -> PollAgain | None:
        groups_or_fleets = [
            self._size_of(role)
            for role in self._roles_managed_by_stack()
            if role in self._details.fleets and role != "MASTER"
        ]
        return (
            wait_for_resizes(self._run, self._details.live.name, groups_or_fleets)
            or self.reconfiguration.pending_wait()
        )

    def added_outside_stack(self) -> Iterator[str]:
        fleet = self._details.fleets.get("TASK")
        if fleet and "TASK" not in self._roles_managed_by_stack() and api.read(InstanceFleet, fleet).capacity:
            yield f"the task fleet {name_or_id(fleet)}"

    def _roles_managed_by_stack(self) -> list[str]:
        """Return the roles of the fleets that the stack declares now or declared earlier.

        Other fleets are left alone.
        """
        return [role for role in FLEET_FIELDS if role in self._declared or self._earlier_declarations(role)]

    def _earlier_declarations(self, role: str) -> list[InstanceFleet]:
        return [one.fleets[role] for one in self._run.request.earlier_declarations if role in one.fleets]

    def _planned_changes(self) -> Iterator[PlannedChange]:
        for role in self._roles_managed_by_stack():
            field, wanted = FLEET_FIELDS[role], self._declared.get(role)
            if role not in self._details.fleets:
                # An empty fleet is added only if managed scaling can grow it.
                if wanted and (wanted.capacity or is_auto_scaled(self._run)):
                    yield Change.of(field, None, _target_capacities(wanted)), partial(self._add_fleet, role, wanted)
            elif role == "TASK" and (part := self._changed_create_only_field(role)):
                fix = f"EMR cannot change a fleet's {part}. Keep it, or replace the cluster under a new name."
                yield Change.of(field, "as launched", f"another {part}", refusal=fix), lambda: None
            else:
                yield from self._changes_to_existing(role)

    def _changes_to_existing(self, role: str) -> Iterator[PlannedChange]:
        # Options and instance types are sent in one call, because an allocation strategy may need the types'
        # priorities.
        edits = [*self._option_changes(role), *self._instance_type_changes(role)]
        send = cache(
            partial(self._modify_fleet, role, **{key: value for _, edit in edits for key, value in edit.items()})
        )
        yield from ((change, send) for change, _ in edits)
        if role == "MASTER":
            return
        wanted = self._declared.get(role) or InstanceFleet()
        earlier = [_target_capacities(one.fleets.get(role)) for one in self._run.request.earlier_declarations]
        # Both target capacities are always sent, because EMR does not keep the value of an omitted target.
        targets = {"TargetOnDemandCapacity": wanted.on_demand_capacity, "TargetSpotCapacity": wanted.spot_capacity}
        for change in resize(self._run, self._size_of(role), _target_capacities(wanted), earlier):
            if role == "CORE" and change.send_last and not self._run.rolling_back:
                change = replace(change, refusal=self._hdfs_refusal(wanted))
            # The resize waits for the other changes, so that new nodes get the new instance types and configurations.
            is_last = change.send_last or bool(edits) or self._has_sent_instance_types(role)
            yield replace(change, send_last=is_last), partial(self._modify_fleet, role, **targets)

    def _hdfs_refusal(self, core: InstanceFleet) -> str | None:
        if not (is_known(core) and core.types):
            return None
        lightest = min(one.weight for fleet in (core, *self._earlier_declarations("CORE")) for one in fleet.types)
        own = (setting for one in core.types for setting in one.configurations)
        configured = [*self._run.request.desired.configurations, *own]
        return hdfs.shrink_refusal(self._details, math.ceil(core.capacity / max(lightest, 1)), configured)

    def _changed_create_only_field(self, role: str) -> str | None:
        declared = self._declared.get(role)
        if declared is None or self._run.rolling_back or not is_known(declared):
            return None
        live = api.read(InstanceFleet, self._details.fleets[role])
        wanted = keep_undeclared(declared, live, self._earlier_declarations(role))
        has, wants = (one.create_only_settings(role).normalized() for one in (live, wanted))
        return next((name for name in has if has[name] != wants[name]), None)

    def _option_changes(self, role: str) -> Iterator[_FleetModification]:
        if not (declared := self._declared.get(role)):
            return
        live = api.read(InstanceFleet, self._details.fleets[role])
        wanted = keep_undeclared(declared, live, self._earlier_declarations(role))
        config, live_as_declared = api.create_request(wanted), without_undeclared(live, declared)
        for name, member in _API_MEMBER_BY_OPTION.items():
            normalize = live.fields[name].normalize
            if normalize(live[name]) != normalize(wanted[name]):
                # AWS does not document that these options can be unset, so a reset is sent but not verified.
                must_read_back = normalize(live_as_declared[name]) != normalize(declared[name])
                change = Change.of(FLEET_FIELDS[role], live[name], wanted[name], name, must_read_back=must_read_back)
                yield change, {member: config.get(member, "")}

    def _instance_type_changes(self, role: str) -> Iterator[_FleetModification]:
        declared, described = self._declared.get(role), self._details.fleets.get(role)
        if role == "MASTER" or not (declared and described and is_known(declared)):
            return
        live = fleet_types.read(described, self._details)
        wanted = fleet_types.wanted(declared, live, self._earlier_declarations(role))
        # EMR reports some instance types as EBS-optimized regardless of the request.
        has, wants = (
            fleet_types.normalize_types(one, ebs_optimized=not self._has_sent_instance_types(role))
            for one in (live, wanted)
        )
        if has != wants:
            before, after = ([one.without_defaults() for one in types] for types in (has, wants))
            change = Change.of(FLEET_FIELDS[role], before, after, _INSTANCE_TYPES_FIELD, send_once=True)
            if added := wanted.keys() - live.keys():
                change = replace(change, refusal=self.reconfiguration.refusal_of_new_type(min(added)))
            yield change, {"InstanceTypeConfigs": [fleet_types.to_api(one) for one in wanted.values()]}

    def _has_sent_instance_types(self, role: str) -> bool:
        return self._run.seconds_since_change_sent(f"{FLEET_FIELDS[role].name}.{_INSTANCE_TYPES_FIELD}") is not None

    def _add_fleet(self, role: str, fleet: InstanceFleet) -> None:
        # EMR cannot add an empty fleet, so the fleet starts with one Spot unit, which managed scaling removes.
        fleet = fleet if fleet.capacity else fleet.replace(spot_capacity=1)
        config = _instance_fleet_config(role, fleet, self.reconfiguration.for_new_group_or_fleet())
        self._emr.add_instance_fleet(ClusterId=self._details.live.id, InstanceFleet=config)

    def _modify_fleet(self, role: str, **members: Any) -> None:
        change: Any = {"InstanceFleetId": self._details.fleets[role]["Id"], **members}
        self._emr.modify_instance_fleet(ClusterId=self._details.live.id, InstanceFleet=change)
        if "InstanceTypeConfigs" in members:
            fleet = name_or_id(self._details.fleets[role])
            self._run.add_user_notice(
                _INSTANCE_TYPES_CHANGED.of(role),
                f"The running nodes of {fleet} stay as they are; new ones get the changes.",
            )

    def _read_comparable_fleet(self, role: str) -> InstanceFleet:
        described, declared = self._details.fleets[role], self._declared.get(role)
        wanted = {one.instance_type: one.volumes for one in declared.types} if declared else {}
        # If no volumes are declared, EMR's default volumes for the instance type are ignored.
        types = [
            one.replace(volumes=volumes.declared_if_equivalent(one.volumes, wanted[name]) if wanted.get(name) else [])
            for name, one in fleet_types.read(described, self._details).items()
        ]
        return api.read(InstanceFleet, described).replace(instance_types=types)

    def _size_of(self, role: str) -> GroupOrFleetSize:
        described = self._details.fleets[role]
        fleet = api.read(InstanceFleet, described)
        return GroupOrFleetSize(
            field=FLEET_FIELDS[role],
            key=None,
            described=described,
            size=_target_capacities(fleet),
            requested=fleet.capacity,
            running=described.get("ProvisionedOnDemandCapacity", 0) + described.get("ProvisionedSpotCapacity", 0),
            is_spot_task=role == "TASK" and bool(fleet.spot_capacity),
            is_auto_scaled=is_auto_scaled(self._run),
        )


def _instance_fleet_config(role: str, fleet: InstanceFleet, configurations: Sequence[Configuration]) -> api.Request:
    complete = fleet.replace(
        name=fleet.name or role.capitalize(),
        instance_types=[
            one.replace(configurations=merge_configurations(configurations, one.configurations)) for one in fleet.types
        ],
        spot_specification=fleet.spot_specification or SpotLaunchSpecification(),
        on_demand_specification=fleet.on_demand_specification or OnDemandLaunchSpecification(),
    )
    return api.create_request(complete) | {"InstanceFleetType": role}


def _target_capacities(fleet: InstanceFleet | None) -> Values:
    fleet = fleet or InstanceFleet()
    return {"on_demand_capacity": fleet.on_demand_capacity, "spot_capacity": fleet.spot_capacity}
