"""The settings of a cluster that the stack has never declared: its successor gets them, or they are named."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ....model import api, paths
from ....model.fields import Model
from ....model.types import Values
from ..model import volumes
from ..model.cluster import EmrClusterModel
from ..model.configurations import by_key, from_api
from ..model.fleets import InstanceFleet
from ..model.groups import InstanceGroup
from ..model.hooks import SCALING
from ..nodes import fleet_types
from ..reading.details import Described, Details, name_of

_OF_THE_CLUSTER = {"KerberosAttributes": "kerberos_attributes", "AutoScalingRole": "auto_scaling_role"}
"""These need a password or a permission, which the provider does not have."""
_GOES_WITH = {"log_encryption_key": "log_uri", "repo_upgrade_on_boot": "custom_ami_id"}
_OF_NODES = (
    "auto_scaling_policy",
    "bid_price",
    "bid_price_as_percentage_of_on_demand_price",
    "custom_ami_id",
    "priority",
    "context",
    "spot_resize_specification",
    "on_demand_resize_specification",
)


def inherited_settings(inherited: Values, new: EmrClusterModel) -> dict[str, Any]:
    """Without what needs no saying, or has lost its purpose."""
    kept = {}
    for name, value in inherited.items():
        one = new.fields[name]
        is_usual = one.normalize(value) in (None, one.documented_default and one.normalize(one.documented_default(new)))
        if not is_usual and (name not in _GOES_WITH or new[_GOES_WITH[name]]):
            kept[name] = volumes.as_declarable(value) if name.endswith("_volumes") else value
    if new.availability_zones:
        kept.pop("subnets", None)
    if new.primary_instance_count != 3:
        kept.pop("primary_placement_strategy", None)
    return kept


def untransferable(details: Details, declared: Sequence[EmrClusterModel]) -> Iterator[str]:
    for member, name in _OF_THE_CLUSTER.items():
        if details.live.described.get(member) and not any(one[name] for one in declared):
            yield f"its {member}"
    limits = [one.managed_scaling for one in declared if one.managed_scaling]
    is_left_to_others = limits and not any(one.unit_type for one in limits)
    if is_left_to_others and paths.get(details.found_by(SCALING), "ComputeLimits.UnitType") == "VCPU":
        yield "its managed scaling by VCPU"
    for pool in (*details.groups, *details.fleets.values()):
        ours = [record for one in declared for record in _declared_as(pool, one)]
        known = {key for one in (*declared, *ours) for key in by_key(one.get("configurations", ()))}
        found = _given_in(_records_of(pool, details)) - _given_in(ours)
        parts = (pool, *pool.get("InstanceTypeSpecifications", []))
        keys = {key for part in parts for key in by_key(from_api(part))} - known
        yield from (f"the {lost} of {name_of(pool)}" for lost in (*sorted(found), *sorted(keys)))


def _records_of(pool: Described, details: Details) -> list[Model]:
    if details.has_fleets:
        return [api.read(InstanceFleet, pool), *fleet_types.read(pool, details).values()]
    return [api.read(InstanceGroup, details.without_the_clusters_image(pool))]


def _declared_as(pool: Described, declaration: EmrClusterModel) -> list[Model]:
    if fleet := declaration.fleets.get(pool.get("InstanceFleetType", "")):
        return [fleet, *fleet.types]
    group = declaration.group(pool.get("InstanceGroupType", ""), pool.get("Name", ""))
    return [group] if group else []


def _given_in(records: Sequence[Model]) -> set[str]:
    return {name for record in records for name in _OF_NODES if record.get(name) is not None}
