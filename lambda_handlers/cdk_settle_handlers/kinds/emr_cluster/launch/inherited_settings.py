"""Copies a cluster's undeclared settings to its replacement, and lists the settings that cannot be copied."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ....model import api, paths
from ....model.fields import Model
from ....model.types import Values
from ....runtime.run import ResourceRequest
from ..model import volumes
from ..model.cluster import EmrClusterModel
from ..model.configurations import from_api, values_by_display_key
from ..model.fleets import InstanceFleet
from ..model.groups import InstanceGroup
from ..model.hooks import MANAGED_SCALING_HOOK
from ..nodes import fleet_types, scaling
from ..reading.details import ClusterDetails, Description, name_or_id

_UNCOPYABLE_CLUSTER_SETTINGS = {"KerberosAttributes": "kerberos_attributes", "AutoScalingRole": "auto_scaling_role"}
"""These settings cannot be copied to a replacement, because the provider lacks the password or permission."""
_REQUIRED_FIELD_BY_SETTING = {"log_encryption_key": "log_uri", "repo_upgrade_on_boot": "custom_ami_id"}
_UNCOPYABLE_NODE_SETTINGS = (
    "auto_scaling_policy",
    "bid_price",
    "bid_price_as_percentage_of_on_demand_price",
    "custom_ami_id",
    "priority",
    "context",
    "spot_resize_specification",
    "on_demand_resize_specification",
)


def with_inherited_settings(
    new: EmrClusterModel, inherited: Values, old_cluster: ClusterDetails, request: ResourceRequest[EmrClusterModel]
) -> EmrClusterModel:
    """Return the model of a replacement cluster, with the undeclared settings of the cluster that it replaces."""
    inherited = dict(inherited)
    # Extended support and managed scaling can be set outside the stack on any cluster, so both are copied.
    if request.desired_with_undeclared_values(api.read(EmrClusterModel, old_cluster.live.described)).extended_support:
        inherited["extended_support"] = True
    if new.managed_scaling and old_cluster.live.exists:
        policy = scaling.desired_policy(old_cluster, request.declarations)
        inherited["managed_scaling"] = policy and policy.replace(unit_type=new.managed_scaling.unit_type)
    return new.replace(**_applicable_settings(inherited, new))


def _applicable_settings(inherited: Values, new: EmrClusterModel) -> dict[str, Any]:
    """Drop defaults, and settings that do not apply to the new cluster."""
    kept = {}
    for name, value in inherited.items():
        one = new.fields[name]
        is_usual = one.normalize(value) in (None, one.documented_default and one.normalize(one.documented_default(new)))
        if not is_usual and (name not in _REQUIRED_FIELD_BY_SETTING or new[_REQUIRED_FIELD_BY_SETTING[name]]):
            kept[name] = volumes.without_unsettable_values(value) if name.endswith("_volumes") else value
    if new.availability_zones:
        kept.pop("subnets", None)
    if new.primary_instance_count != 3:
        kept.pop("primary_placement_strategy", None)
    return kept


def untransferable_settings(details: ClusterDetails, declared: Sequence[EmrClusterModel]) -> Iterator[str]:
    """Name the cluster's undeclared settings that a replacement cluster would lose."""
    for member, name in _UNCOPYABLE_CLUSTER_SETTINGS.items():
        if details.live.described.get(member) and not any(one[name] for one in declared):
            yield f"its {member}"
    limits = [one.managed_scaling for one in declared if one.managed_scaling]
    is_left_to_others = limits and not any(one.unit_type for one in limits)
    if (
        is_left_to_others
        and paths.get(details.raw_value_for_hook(MANAGED_SCALING_HOOK), "ComputeLimits.UnitType") == "VCPU"
    ):
        yield "its managed scaling by VCPU"
    for group_or_fleet in (*details.groups, *details.fleets.values()):
        ours = [record for one in declared for record in _declared_records(group_or_fleet, one)]
        known = {key for one in (*declared, *ours) for key in values_by_display_key(one.get("configurations", ()))}
        found = _uncopyable_settings_in(_live_records(group_or_fleet, details)) - _uncopyable_settings_in(ours)
        parts = (group_or_fleet, *group_or_fleet.get("InstanceTypeSpecifications", []))
        keys = {key for part in parts for key in values_by_display_key(from_api(part))} - known
        yield from (f"the {lost} of {name_or_id(group_or_fleet)}" for lost in (*sorted(found), *sorted(keys)))


def _live_records(group_or_fleet: Description, details: ClusterDetails) -> list[Model]:
    if details.has_fleets:
        return [api.read(InstanceFleet, group_or_fleet), *fleet_types.read(group_or_fleet, details).values()]
    return [api.read(InstanceGroup, details.without_cluster_ami(group_or_fleet))]


def _declared_records(group_or_fleet: Description, declaration: EmrClusterModel) -> list[Model]:
    if fleet := declaration.fleets.get(group_or_fleet.get("InstanceFleetType", "")):
        return [fleet, *fleet.types]
    group = declaration.group(group_or_fleet.get("InstanceGroupType", ""), group_or_fleet.get("Name", ""))
    return [group] if group else []


def _uncopyable_settings_in(records: Sequence[Model]) -> set[str]:
    return {name for record in records for name in _UNCOPYABLE_NODE_SETTINGS if record.get(name) is not None}
