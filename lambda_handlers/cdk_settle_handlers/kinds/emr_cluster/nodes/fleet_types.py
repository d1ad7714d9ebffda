"""Computes a fleet's instance types. EMR overwrites the whole list, and applies it only to nodes launched later."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from ....model import api
from ....model.undeclared import keep_undeclared_live_values
from ..model import volumes
from ..model.fleets import FleetInstanceType, InstanceFleet
from ..reading.details import EmrApiObject, EmrClusterReader

_BID_PRICE_FIELDS = ("bid_price", "bid_price_as_percentage_of_on_demand_price")


def read_fleet_instance_types(fleet: EmrApiObject, details: EmrClusterReader) -> dict[str, FleetInstanceType]:
    """Read a fleet's instance types in a form that can be sent back to EMR, without their configurations."""
    types = {}
    for described in fleet["InstanceTypeSpecifications"]:
        one = api.parse_api_response(FleetInstanceType, details.drop_ami_inherited_from_cluster(described))
        if one.bid_price or one.bid_price_as_percentage_of_on_demand_price == 100:
            one = one.replace(bid_price_as_percentage_of_on_demand_price=None)
        types[one.instance_type] = one.replace(
            volumes=volumes.drop_read_only_volume_settings(one.volumes), configurations=[]
        )
    return dict(sorted(types.items()))


def desired_fleet_instance_types(
    declared: InstanceFleet, live: dict[str, FleetInstanceType], earlier: Sequence[InstanceFleet]
) -> dict[str, FleetInstanceType]:
    """Return the declared instance types, with the live values of the settings that the stack has never declared."""
    types = {}
    for one in declared.instance_types_with_volumes:
        live_value = live.get(one.instance_type)
        before = [
            other
            for fleet in earlier
            for other in fleet.instance_types_with_volumes
            if other.instance_type == one.instance_type
        ]
        kept = keep_undeclared_live_values(one, live_value, before).replace(configurations=[])
        if any(one[price] for price in _BID_PRICE_FIELDS):
            kept = kept.replace(**{price: one[price] for price in _BID_PRICE_FIELDS})
        if live_value and not any(
            volumes.volumes_differ(live_value.volumes, one.volumes, old.volumes) for old in (one, *before)
        ):
            kept = kept.replace(volumes=live_value.volumes)
        if live_value and live_value.ebs_optimized and not any(old.ebs_optimized for old in before):
            kept = kept.replace(ebs_optimized=True)  # Some instance types are always EBS-optimized.
        types[one.instance_type] = kept
    return dict(sorted(types.items()))


def normalize_instance_types(
    types: dict[str, FleetInstanceType], *, ebs_optimized: bool = True
) -> list[FleetInstanceType]:
    flag = FleetInstanceType.ebs_optimized.name
    return [one.normalized().replace(**{flag: (ebs_optimized and one[flag]) or None}) for one in types.values()]


def build_instance_type_config(one: FleetInstanceType) -> api.ApiParameters:
    """Build an InstanceTypeConfig. EMR lists each volume separately, so equal volumes are merged and counted."""
    counted = [volume.replace(count=volume.count * len(list(same))) for volume, same in groupby(one.volumes)]
    return api.build_create_request(one.replace(volumes=counted))
