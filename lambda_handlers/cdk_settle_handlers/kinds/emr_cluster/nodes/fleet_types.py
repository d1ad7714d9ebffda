"""The instance types of a fleet. EMR takes them only as a whole, and uses them for the nodes that it starts later."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from ....model import api
from ....model.undeclared import keep_undeclared
from ..model import volumes
from ..model.fleets import FleetInstanceType, InstanceFleet
from ..reading.details import Described, Details

_PRICES = ("bid_price", "bid_price_as_percentage_of_on_demand_price")


def read(fleet: Described, details: Details) -> dict[str, FleetInstanceType]:
    """In the form in which they could be sent again, without their configurations."""
    types = {}
    for described in fleet["InstanceTypeSpecifications"]:
        one = api.read(FleetInstanceType, details.without_the_clusters_image(described))
        if one.bid_price or one.bid_price_as_percentage_of_on_demand_price == 100:
            one = one.replace(bid_price_as_percentage_of_on_demand_price=None)
        types[one.instance_type] = one.replace(volumes=volumes.as_declarable(one.volumes), configurations=[])
    return dict(sorted(types.items()))


def wanted(
    declared: InstanceFleet, live: dict[str, FleetInstanceType], earlier: Sequence[InstanceFleet]
) -> dict[str, FleetInstanceType]:
    """The declared types, each with what it has in the settings that the stack has never declared."""
    types = {}
    for one in declared.types:
        held = live.get(one.instance_type)
        before = [other for fleet in earlier for other in fleet.types if other.instance_type == one.instance_type]
        kept = keep_undeclared(one, held, before).replace(configurations=[])
        if any(one[price] for price in _PRICES):
            kept = kept.replace(**{price: one[price] for price in _PRICES})
        if held and not any(volumes.are_other(held.volumes, one.volumes, old.volumes) for old in (one, *before)):
            kept = kept.replace(volumes=held.volumes)
        if held and held.ebs_optimized and not any(old.ebs_optimized for old in before):
            kept = kept.replace(ebs_optimized=True)  # Some types cannot be otherwise.
        types[one.instance_type] = kept
    return dict(sorted(types.items()))


def meaning(types: dict[str, FleetInstanceType], *, ebs_optimized: bool = True) -> list[FleetInstanceType]:
    flag = FleetInstanceType.ebs_optimized.name
    return [one.normalized().replace(**{flag: (ebs_optimized and one[flag]) or None}) for one in types.values()]


def to_api(one: FleetInstanceType) -> api.Request:
    """EMR lists each volume of a node by itself."""
    counted = [volume.replace(count=volume.count * len(list(same))) for volume, same in groupby(one.volumes)]
    return api.create_request(one.replace(volumes=counted))
