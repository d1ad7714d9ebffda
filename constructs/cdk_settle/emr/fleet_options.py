"""Describes the instance types of a fleet, and how the fleet gets them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal

from aws_cdk import Duration
from aws_cdk import aws_ec2 as ec2

from .volumes import EmrVolume

SpotStrategy = Literal[
    "price-capacity-optimized", "capacity-optimized", "capacity-optimized-prioritized", "lowest-price", "diversified"
]
OnDemandStrategy = Literal["lowest-price", "prioritized"]


@dataclass(frozen=True)
class EmrInstanceType:
    """One of the instance types of a fleet, with settings of its own.

    On the core and task fleets all of these change in place, and hold for the nodes that EMR starts from then on.

    Args:
        instance_type: The EC2 instance type, such as r6i.xlarge.
        weight: The units of the fleet's capacity that one instance counts for. Default: 1.
        priority: The rank of this type under a prioritized allocation strategy, where 0 comes first. Default: after the
            types that have one.
        bid_price: The highest Spot price to pay for an instance, in US dollars an hour. Default: the on-demand price.
        bid_price_as_percentage_of_on_demand_price: The highest Spot price to pay, as a percentage of the on-demand
            price. Give this or `bid_price`. Default: 100.
        volumes: The EBS volumes to attach to each node of this type. Default: the fleet's `volumes`.
        ebs_optimized: Whether the nodes of this type have bandwidth of their own for EBS. Default: as EC2 has it for
            the type.
        custom_ami_id: The id of the machine image that the nodes of this type run. Default: EMR's image for the
            release.
        configurations: The configuration of the applications on these nodes alone, which overrides the cluster's. A
            change restarts the services on the fleet. Default: none.
    """

    instance_type: ec2.InstanceType | str
    weight: int = 1
    _: KW_ONLY
    priority: float | None = None
    bid_price: str | float | None = None
    bid_price_as_percentage_of_on_demand_price: float | None = None
    volumes: Sequence[EmrVolume] = ()
    ebs_optimized: bool | None = None
    custom_ami_id: str | None = None
    configurations: Sequence[Mapping[str, Any]] | str | Path | None = None


@dataclass(frozen=True, kw_only=True)
class EmrCapacityReservations:
    """How the on-demand nodes of a fleet use EC2's capacity reservations.

    Args:
        use_first: Whether unused reservations are taken before the allocation strategy chooses. Default: False.
        preference: Whether nodes may run in any open reservation that matches ("open"), or in none. Default: open.
        resource_group_arn: The ARN of the resource group whose reservations the nodes run in. Default: none.
    """

    use_first: bool | None = None
    preference: Literal["open", "none"] | None = None
    resource_group_arn: str | None = None


@dataclass(frozen=True, kw_only=True)
class EmrSpotSpecification:
    """How a fleet gets its first Spot instances. EMR cannot change this on a fleet that exists.

    Args:
        allocation_strategy: How EMR chooses among the fleet's instance types. Default: price-capacity-optimized.
        timeout: How long EMR tries to get Spot instances, from 5 minutes to a day. The deploy waits meanwhile, so keep
            it below the cluster's `timeout`. Default: 15 minutes.
        timeout_action: What EMR does about the capacity that is still missing then. Default: SWITCH_TO_ON_DEMAND.
    """

    allocation_strategy: SpotStrategy | None = None
    timeout: Duration | None = None
    timeout_action: Literal["SWITCH_TO_ON_DEMAND", "TERMINATE_CLUSTER"] | None = None


@dataclass(frozen=True, kw_only=True)
class EmrOnDemandSpecification:
    """How a fleet gets its first on-demand instances. EMR cannot change this on a fleet that exists.

    Args:
        allocation_strategy: How EMR chooses among the fleet's instance types. Default: lowest-price.
        capacity_reservations: How the nodes use capacity reservations. Default: they use open ones that match.
    """

    allocation_strategy: OnDemandStrategy | None = None
    capacity_reservations: EmrCapacityReservations | None = None


@dataclass(frozen=True, kw_only=True)
class EmrSpotResizeSpecification:
    """How a fleet gets Spot instances when it grows. It changes in place.

    Args:
        allocation_strategy: How EMR chooses among the fleet's instance types. Default: EMR's default for the release.
        timeout: How long a resize tries to get instances, from 5 minutes to 7 days. Default: EMR's default.
    """

    allocation_strategy: SpotStrategy | None = None
    timeout: Duration | None = None


@dataclass(frozen=True, kw_only=True)
class EmrOnDemandResizeSpecification:
    """How a fleet gets on-demand instances when it grows. It changes in place.

    Args:
        allocation_strategy: How EMR chooses among the fleet's instance types. Default: lowest-price.
        timeout: How long a resize tries to get instances, from 5 minutes to 7 days. Default: EMR's default.
        capacity_reservations: How the new nodes use capacity reservations. Default: they use open ones that match.
    """

    allocation_strategy: OnDemandStrategy | None = None
    timeout: Duration | None = None
    capacity_reservations: EmrCapacityReservations | None = None
