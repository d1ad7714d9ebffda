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
    """One or more identical EBS volumes to attach to each node of an instance group or fleet.

    The volumes of an existing task group or task fleet cannot change: such an update is refused.

    Args:
        size: The size of each volume, in whole GiB. Changing it replaces the cluster when the volume is on the primary
            or core nodes.
        volume_type: The EBS volume type. EMR supports all types but io2. Changing it replaces the cluster when the
            volume is on the primary or core nodes. Default: gp3.
        count: How many of these volumes each node gets. Changing it replaces the cluster when the volume is on the
            primary or core nodes. Default: 1.
        iops: The I/O operations per second to provision for each volume. It is optional for gp3, required for io1, and
            refused for other types. Changing it replaces the cluster when the volume is on the primary or core nodes.
            Default: 3,000 for gp3.
        throughput: The throughput to provision for each gp3 volume, in MiB/s. Changing it replaces the cluster when the
            volume is on the primary or core nodes. Default: 125.
    """

    size: Size
    volume_type: ec2.EbsDeviceVolumeType | None = None
    count: int = 1
    iops: int | None = None
    throughput: int | None = None


@dataclass(frozen=True)
class EmrTaskGroup:
    """An instance group of task nodes, which run tasks but store no HDFS data.

    A group is added to a running cluster and resized in place. One that you remove is resized to 0.

    Args:
        name: The name that identifies the group within its cluster. A new name adds a new group, and resizes the old
            one to 0.
        instance_type: The EC2 instance type of the group's nodes. It cannot change on an existing group, so give the
            group a new `name` as well. Default: m5.xlarge.
        instance_count: The number of nodes in the group. Default: 1.
        spot: Whether the group's nodes are Spot instances, at up to the on-demand price. It cannot change on an
            existing group, so give the group a new `name` as well. Default: False.
        volumes: The EBS volumes to attach to each node of the group. They cannot change on an existing group, so give
            the group a new `name` as well. Default: the volumes that EMR chooses for the instance type.
    """

    name: str
    instance_type: ec2.InstanceType | str | None = None
    instance_count: int = 1
    spot: bool = False
    volumes: Sequence[EmrVolume] = ()


@dataclass(frozen=True)
class EmrInstanceFleet:
    """A set of nodes that EMR launches from a choice of instance types, until it reaches the target capacities.

    The capacities of the core and task fleets change in place. Spot instances come from the pools with the best price
    and capacity. Spot capacity that is still missing 15 minutes after launch is started on demand instead.

    Args:
        instance_types: The EC2 instance types that EMR may choose from, up to 30. In a list, each instance counts for
            one unit of capacity. A mapping gives the units for each type. Changing it replaces the cluster when this is
            the primary or core fleet, and is refused for the task fleet.
        on_demand_capacity: The units of capacity to run on on-demand instances. Changing it replaces the cluster when
            this is the primary fleet. Default: 0, or for the primary fleet the number of primary nodes.
        spot_capacity: The units of capacity to run on Spot instances. Changing it replaces the cluster when this is the
            primary fleet. Default: 0.
        volumes: The EBS volumes to attach to each node of the fleet. Changing it replaces the cluster when this is the
            primary or core fleet, and is refused for the task fleet. Default: the volumes that EMR chooses for each
            instance type.
    """

    instance_types: Sequence[ec2.InstanceType | str] | Mapping[str, int]
    on_demand_capacity: int = 0
    spot_capacity: int = 0
    volumes: Sequence[EmrVolume] = ()


@dataclass(frozen=True)
class EmrManagedScaling:
    """The limits within which EMR resizes a cluster's core and task nodes by itself.

    Each limit counts instances for instance groups, and units of capacity for instance fleets.

    Args:
        min_capacity: The smallest core and task capacity that EMR scales in to, in instances or fleet units.
        max_capacity: The largest core and task capacity that EMR scales out to, in instances or fleet units.
        max_on_demand_capacity: The most capacity that runs on demand, in instances or fleet units. EMR adds the rest on
            Spot. Default: `max_capacity`.
        max_core_capacity: The most capacity that runs on core nodes, in instances or fleet units. EMR adds the rest as
            task nodes. Default: `max_capacity`.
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
