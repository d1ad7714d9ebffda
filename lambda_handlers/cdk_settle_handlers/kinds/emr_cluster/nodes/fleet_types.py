"""Computes a fleet's instance types. EMR overwrites the whole list, and applies it only to nodes launched later."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from ....model import api
from ....model.undeclared import keep_undeclared
from ..model import volumes
from ..model.fleets import FleetInstanceType, InstanceFleet
from ..reading.details import ClusterDetails, Description

_BID_PRICE_FIELDS = ("bid_price", "bid_price_as_percentage_of_on_demand_price")


def read(fleet: Description, details: ClusterDetails) -> dict[str, FleetInstanceType]:
    """Read a fleet's instance types in a form that can be sent back to EMR, without their configurations."""
    types = {}
    for described in fleet["InstanceTypeSpecifications"]:
        one = api.read(FleetInstanceType, details.without_cluster_ami(described))
        if one.bid_price or one.bid_price_as_percentage_of_on_demand_price == 100:
            one = one.replace(bid_price_as_percentage_of_on_demand_price=None)
        types[one.instance_type] = one.replace(
            volumes=volumes.without_unsettable_values(one.volumes), configurations=[]
        )
    return dict(sorted(types.items()))


def wanted(
    declared: InstanceFleet, live: dict[str, FleetInstanceType], earlier: Sequence[InstanceFleet]
) -> dict[str, FleetInstanceType]:
    """Return the declared instance types, with the live values of the settings that the stack has never declared."""
    types = {}
    for one in declared.types:
        live_value = live.get(one.instance_type)
        before = [other for fleet in earlier for other in fleet.types if other.instance_type == one.instance_type]
        kept = keep_undeclared(one, live_value, before).replace(configurations=[])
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


def normalize_types(types: dict[str, FleetInstanceType], *, ebs_optimized: bool = True) -> list[FleetInstanceType]:
    flag = FleetInstanceType.ebs_optimized.name
    return [one.normalized().replace(**{flag: (ebs_optimized and one[flag]) or None}) for one in types.values()]


def to_api(one: FleetInstanceType) -> api.Request:
    """Build an InstanceTypeConfig. EMR lists each volume separately, so equal volumes are merged and counted."""
    counted = [volume.replace(count=volume.count * len(list(same))) for volume, same in groupby(one.volumes)]
    return api.create_request(one.replace(volumes=counted))
