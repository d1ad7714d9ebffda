"""Describes the nodes of an EMR cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal

from aws_cdk import Duration
from aws_cdk import aws_ec2 as ec2

from .auto_scaling import EmrAutoScalingPolicy
from .fleet_options import (
    EmrInstanceType,
    EmrOnDemandResizeSpecification,
    EmrOnDemandSpecification,
    EmrSpotResizeSpecification,
    EmrSpotSpecification,
)
from .volumes import EmrVolume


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
        spot: Whether the group's nodes are Spot instances. It cannot change on an existing group, so give the group a
            new `name` as well. Default: False.
        volumes: The EBS volumes to attach to each node of the group. They cannot change on an existing group, so give
            the group a new `name` as well. Default: the volumes that EMR chooses for the instance type.
        bid_price: The highest Spot price to pay for a node, in US dollars an hour. It cannot change on an existing
            group, so give the group a new `name` as well. Default: the on-demand price.
        custom_ami_id: The id of the machine image that the group's nodes run. It cannot change on an existing group, so
            give the group a new `name` as well. Default: the cluster's image.
        ebs_optimized: Whether the group's nodes have bandwidth of their own for EBS. It cannot change on an existing
            group, so give the group a new `name` as well. Default: as EC2 has it for the type.
        configurations: The configuration of the applications on this group alone, which overrides the cluster's. A
            change is applied in place, and restarts the services on the group. Default: none.
        auto_scaling_policy: The rules by which the group scales, instead of the cluster's `managed_scaling`.
            Default: none.
        decommission_timeout: How long a shrink of the group waits for the tasks on a node. Default: YARN's own timeout,
            an hour.
    """

    name: str
    instance_type: ec2.InstanceType | str | None = None
    instance_count: int = 1
    spot: bool = False
    volumes: Sequence[EmrVolume] = ()
    _: KW_ONLY
    bid_price: str | float | None = None
    custom_ami_id: str | None = None
    ebs_optimized: bool | None = None
    configurations: Sequence[Mapping[str, Any]] | str | Path | None = None
    auto_scaling_policy: EmrAutoScalingPolicy | None = None
    decommission_timeout: Duration | None = None


@dataclass(frozen=True, kw_only=True)
class EmrGroupOptions:
    """The rarer settings of the primary or the core instance group. The primary group never scales or shrinks.

    Args:
        name: The name of the group, as the EMR console shows it. Changing it replaces the cluster. Default: Primary or
            Core.
        bid_price: The highest Spot price to pay for a node, in US dollars an hour. Changing it replaces the cluster.
            Default: the on-demand price.
        custom_ami_id: The id of the machine image that the group's nodes run. Changing it replaces the cluster.
            Default: the cluster's image.
        ebs_optimized: Whether the group's nodes have bandwidth of their own for EBS. Changing it replaces the cluster.
            Default: as EC2 has it for the type.
        configurations: The configuration of the applications on this group alone, which overrides the cluster's. A
            change is applied in place, and restarts the services on the group. Default: none.
        auto_scaling_policy: The rules by which the group scales, instead of the cluster's `managed_scaling`.
            Default: none.
        decommission_timeout: How long a shrink of the group waits for the tasks on a node. Default: YARN's own timeout,
            an hour.
    """

    name: str | None = None
    bid_price: str | float | None = None
    custom_ami_id: str | None = None
    ebs_optimized: bool | None = None
    configurations: Sequence[Mapping[str, Any]] | str | Path | None = None
    auto_scaling_policy: EmrAutoScalingPolicy | None = None
    decommission_timeout: Duration | None = None


@dataclass(frozen=True)
class EmrInstanceFleet:
    """A set of nodes that EMR launches from a choice of instance types, until it reaches the target capacities.

    The core and task fleets change in place, apart from their name and how they got their first instances. Running
    nodes stay as they are, and the nodes that EMR starts later get the new types and volumes.

    Args:
        instance_types: The EC2 instance types that EMR may choose from, up to 30. In a list, each instance counts for
            one unit of capacity. A mapping gives the units for each type, and an `EmrInstanceType` any other setting.
            Changing it replaces the cluster when this is the primary fleet.
        on_demand_capacity: The units of capacity to run on on-demand instances. Changing it replaces the cluster when
            this is the primary fleet. Default: 0, or for the primary fleet the number of primary nodes.
        spot_capacity: The units of capacity to run on Spot instances. Changing it replaces the cluster when this is the
            primary fleet. Default: 0.
        volumes: The EBS volumes to attach to each node of the fleet. Changing it replaces the cluster when this is the
            primary fleet. Default: the volumes that EMR chooses for each instance type.
        name: The name of the fleet, as the EMR console shows it. Changing it replaces the cluster, and is refused for
            the task fleet. Default: Master, Core or Task.
        spot_specification: How the fleet gets its first Spot instances. Changing it replaces the cluster, and is
            refused for the task fleet. Default: from the pools with the best price and capacity, and on demand after 15
            minutes.
        on_demand_specification: How the fleet gets its first on-demand instances. Changing it replaces the cluster, and
            is refused for the task fleet. Default: at the lowest price.
        spot_resize_specification: How the fleet gets Spot instances when it grows. Default: EMR's defaults.
        on_demand_resize_specification: How the fleet gets on-demand instances when it grows. Default: EMR's defaults.
        context: The value of a member that AWS reserves. Give it only if AWS has told you to. Default: none.
    """

    instance_types: Sequence[ec2.InstanceType | str | EmrInstanceType] | Mapping[str, int]
    on_demand_capacity: int = 0
    spot_capacity: int = 0
    volumes: Sequence[EmrVolume] = ()
    _: KW_ONLY
    name: str | None = None
    spot_specification: EmrSpotSpecification | None = None
    on_demand_specification: EmrOnDemandSpecification | None = None
    spot_resize_specification: EmrSpotResizeSpecification | None = None
    on_demand_resize_specification: EmrOnDemandResizeSpecification | None = None
    context: str | None = None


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
        unit_type: What the limits count. Instance groups can also count VCPU. Default: Instances, or InstanceFleetUnits
            for fleets.
        scaling_strategy: Whether EMR scales in its usual way, or by `utilization_performance_index`. ADVANCED needs
            release emr-7.0.0 or later. Default: ADVANCED if an index is given.
        utilization_performance_index: How far EMR favours speed over cost: 1, 25, 50, 75 or 100. Default: 50 under the
            ADVANCED strategy.
    """

    min_capacity: int
    max_capacity: int
    max_on_demand_capacity: int | None = None
    max_core_capacity: int | None = None
    _: KW_ONLY
    unit_type: Literal["Instances", "VCPU", "InstanceFleetUnits"] | None = None
    scaling_strategy: Literal["DEFAULT", "ADVANCED"] | None = None
    utilization_performance_index: int | None = None
