"""Turns the descriptions of a cluster's nodes into the values of the model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from aws_cdk import aws_ec2 as ec2

from ..props.conversions import dataclass_converter, dataclass_list_converter, gibibytes, minutes, seconds
from ..props.errors import InvalidProps
from ..props.tokens import is_token
from ..resource.instances import instance_type_name
from .auto_scaling import EmrAutoScalingPolicy, EmrScalingRule
from .configurations import read_configurations
from .fleet_options import (
    EmrCapacityReservations,
    EmrInstanceType,
    EmrOnDemandResizeSpecification,
    EmrOnDemandSpecification,
    EmrSpotResizeSpecification,
    EmrSpotSpecification,
)
from .nodes import EmrGroupOptions, EmrInstanceFleet, EmrTaskGroup
from .volumes import EmrVolume


def _volume_type(kind: Any, _prop: str) -> Any:
    if isinstance(kind, ec2.EbsDeviceVolumeType):
        return kind.name.lower()
    return kind.lower() if isinstance(kind, str) and not is_token(kind) else kind


def _instance_type(instance_type: Any, _prop: str) -> Any:
    return instance_type_name(instance_type)


def _price(price: Any, _prop: str) -> Any:
    if price == "OnDemandPrice":  # The AWS CLI uses this word for the default price.
        return None
    return str(price) if isinstance(price, int | float) else price


def _configurations(source: Any, prop: str) -> Any:
    try:
        return read_configurations(source) or None
    except InvalidProps as problem:
        raise InvalidProps(f"{prop.removesuffix('configurations')}{problem}") from None


def _instance_types(types: Any, prop: str) -> Any:
    if not isinstance(types, list | tuple | Mapping):
        raise InvalidProps(f"{prop} is {types!r}, but must be a list, such as ['m5.xlarge']")
    if isinstance(types, Mapping):
        types = [EmrInstanceType(*pair) for pair in types.items()]
    described = [one if isinstance(one, EmrInstanceType) else EmrInstanceType(one) for one in types]
    return [_convert_fleet_instance_type(one, f"{prop}[{index}]") for index, one in enumerate(described)]


volumes = dataclass_list_converter(EmrVolume, size=gibibytes, volume_type=_volume_type)
_NODE_CONVERSIONS = {
    "instance_type": _instance_type,
    "volumes": volumes,
    "bid_price": _price,
    "configurations": _configurations,
}
_GROUP_CONVERSIONS = {
    **_NODE_CONVERSIONS,
    "decommission_timeout": seconds,
    "auto_scaling_policy": dataclass_converter(
        EmrAutoScalingPolicy, rules=dataclass_list_converter(EmrScalingRule, cooldown=seconds, period=seconds)
    ),
}
_convert_fleet_instance_type = dataclass_converter(EmrInstanceType, **_NODE_CONVERSIONS)
_SPECIFICATION_CONVERSIONS = {"timeout": minutes, "capacity_reservations": dataclass_converter(EmrCapacityReservations)}

group_options = dataclass_converter(EmrGroupOptions, **_GROUP_CONVERSIONS)
task_groups = dataclass_list_converter(EmrTaskGroup, **_GROUP_CONVERSIONS)
fleet = dataclass_converter(
    EmrInstanceFleet,
    instance_types=_instance_types,
    volumes=volumes,
    spot_specification=dataclass_converter(EmrSpotSpecification, **_SPECIFICATION_CONVERSIONS),
    on_demand_specification=dataclass_converter(EmrOnDemandSpecification, **_SPECIFICATION_CONVERSIONS),
    spot_resize_specification=dataclass_converter(EmrSpotResizeSpecification, **_SPECIFICATION_CONVERSIONS),
    on_demand_resize_specification=dataclass_converter(EmrOnDemandResizeSpecification, **_SPECIFICATION_CONVERSIONS),
)


def primary_values(declared: EmrInstanceFleet | None, count: int | None, groups: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the primary fleet.

    The number of primary nodes can come from the fleet's capacity or from `primary_instance_count`.
    """
    values = fleet(declared, "primary_fleet")
    if declared is None:
        return {"primary_instance_count": count}
    if mixed := [prop for prop, value in groups.items() if value is not None]:
        raise InvalidProps(
            f"primary_fleet is given with {', '.join(mixed)}, but EMR cannot mix instance fleets with instance "
            "groups: describe the nodes with primary_fleet, core_fleet and task_fleet alone"
        )
    capacity = declared.on_demand_capacity or declared.spot_capacity
    if (declared.on_demand_capacity and declared.spot_capacity) or (capacity and count not in (None, capacity)):
        raise InvalidProps(
            f"primary_fleet has on_demand_capacity {declared.on_demand_capacity} and spot_capacity "
            f"{declared.spot_capacity}, but may have only one of them, equal to the number of primary nodes"
        )
    count = capacity or (1 if count is None else count)
    return {
        "primary_instance_count": count,
        "primary_fleet": values if capacity else {**values, "on_demand_capacity": count},
    }
