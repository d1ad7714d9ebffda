"""Describes the nodes of an EMR cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aws_cdk import Size, SizeRoundingBehavior
from aws_cdk import aws_ec2 as ec2

from ..core.errors import InvalidProps
from ..core.instances import instance_type_name


@dataclass(frozen=True)
class EmrVolume:
    """EBS volumes that each node of a group or fleet gets.

    Args:
        size: Of one volume, in whole GiB.
        volume_type: Any but io2, which EMR lacks. Default: gp3.
        count: How many on each node. Default: 1.
        iops: For gp3, and required for io1. Default: 3,000 for gp3.
        throughput: In MiB/s, for gp3. Default: 125.
    """

    size: Size
    volume_type: ec2.EbsDeviceVolumeType | None = None
    count: int = 1
    iops: int | None = None
    throughput: int | None = None


@dataclass(frozen=True)
class EmrTaskGroup:
    """Nodes that compute but store no HDFS data. A group is added, resized and emptied in place.

    Args:
        name: Identifies the group. To change its type, market or volumes, give it a new name.
        instance_type: Of its nodes. Default: m5.xlarge.
        instance_count: How many nodes it has. Default: 1.
        spot: Whether it uses Spot instances, at up to the on-demand price. Default: False.
        volumes: EBS volumes of each node. Default: EMR's for the instance type.
    """

    name: str
    instance_type: ec2.InstanceType | str | None = None
    instance_count: int = 1
    spot: bool = False
    volumes: Sequence[EmrVolume] = ()


@dataclass(frozen=True)
class EmrInstanceFleet:
    """Nodes that EMR draws from several instance types. Its capacities change in place.

    Spot comes from the pools with the best price and capacity. What is still missing 15 minutes after launch is
    started on demand.

    Args:
        instance_types: Up to 30. As a mapping, each with the units of capacity that one instance counts for.
        on_demand_capacity: The units that run on demand. Default: 0, or for the primary fleet the number of primary
            nodes.
        spot_capacity: The units that run on Spot. Default: 0.
        volumes: EBS volumes of each node. Default: EMR's for each instance type.
    """

    instance_types: Sequence[ec2.InstanceType | str] | Mapping[str, int]
    on_demand_capacity: int = 0
    spot_capacity: int = 0
    volumes: Sequence[EmrVolume] = ()


@dataclass(frozen=True)
class EmrManagedScaling:
    """The limits within which EMR resizes the core and task nodes: in instances, or for fleets in their units.

    Args:
        min_capacity: The least that it scales in to.
        max_capacity: The most that it scales out to.
        max_on_demand_capacity: Beyond this, it adds Spot. Default: `max_capacity`.
        max_core_capacity: Beyond this, it adds task nodes. Default: `max_capacity`.
    """

    min_capacity: int
    max_capacity: int
    max_on_demand_capacity: int | None = None
    max_core_capacity: int | None = None


def gibibytes(size: Size | None, prop: str) -> float | None:
    """A fraction is left for the spec to refuse."""
    if size is None:
        return None
    if not isinstance(size, Size):
        raise InvalidProps(f"{prop} is {size!r}, but must be a Size, such as Size.gibibytes(64)")
    return size.to_gibibytes(rounding=SizeRoundingBehavior.NONE)


def volume_values(volumes: Sequence[EmrVolume] | None, prop: str) -> list[dict[str, Any]] | None:
    if volumes and not (isinstance(volumes, list | tuple) and all(isinstance(one, EmrVolume) for one in volumes)):
        raise InvalidProps(f"{prop} is {volumes!r}, but must be a list of EmrVolume")
    values = []
    for index, volume in enumerate(volumes or []):
        kind = volume.volume_type
        name = kind.name.lower() if isinstance(kind, ec2.EbsDeviceVolumeType) else kind
        size = gibibytes(volume.size, f"{prop}[{index}].size")
        values.append({**vars(volume), "size": size, "volume_type": name})
    return values or None


def task_group_values(groups: Sequence[EmrTaskGroup]) -> list[dict[str, Any]]:
    return [
        {
            **vars(group),
            "instance_type": instance_type_name(group.instance_type),
            "volumes": volume_values(group.volumes, f"task_groups[{index}].volumes"),
        }
        for index, group in enumerate(groups)
    ]


def fleet_values(fleet: EmrInstanceFleet | None, prop: str) -> dict[str, Any] | None:
    if fleet is None:
        return None
    types = fleet.instance_types
    if not isinstance(types, list | tuple | Mapping):
        raise InvalidProps(f"{prop}.instance_types is {types!r}, but must be a list, such as ['m5.xlarge']")
    weights = types.items() if isinstance(types, Mapping) else [(one, 1) for one in types]
    return {
        **vars(fleet),
        "instance_types": [{"instance_type": instance_type_name(one), "weight": weight} for one, weight in weights],
        "volumes": volume_values(fleet.volumes, f"{prop}.volumes"),
    }


def primary_values(fleet: EmrInstanceFleet | None, count: int | None, groups: Mapping[str, Any]) -> dict[str, Any]:
    """A primary fleet's capacity and `primary_instance_count` are one number, which either may give."""
    values = fleet_values(fleet, "primary_fleet")
    if fleet is None or values is None:
        return {"primary_instance_count": count}
    if mixed := [prop for prop, value in groups.items() if value is not None]:
        raise InvalidProps(
            f"primary_fleet is given with {', '.join(mixed)}, but EMR cannot mix instance fleets with instance "
            "groups: describe the nodes with primary_fleet, core_fleet and task_fleet alone"
        )
    capacity = fleet.on_demand_capacity or fleet.spot_capacity
    if (fleet.on_demand_capacity and fleet.spot_capacity) or (capacity and count not in (None, capacity)):
        raise InvalidProps(
            f"primary_fleet has on_demand_capacity {fleet.on_demand_capacity} and spot_capacity "
            f"{fleet.spot_capacity}, but may have only one of them, equal to the number of primary nodes"
        )
    count = capacity or (1 if count is None else count)
    return {
        "primary_instance_count": count,
        "primary_fleet": values if capacity else {**values, "on_demand_capacity": count},
    }
