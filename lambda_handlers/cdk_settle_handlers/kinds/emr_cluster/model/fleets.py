"""The nested records that describe EMR instance fleets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from ....model.bindings import RequestPath, ResponsePath
from ....model.fields import Field, Hook, Model, Record, field
from ....model.types import Boolean, Integer, Number, Text, one_of, set_of
from ....model.undeclared import unset
from .records import (
    AMI_ID,
    INSTANCE_TYPE,
    MAX_NODES,
    PRINTABLE_NAME,
    VOLUMES,
    bid_price_field,
    ebs_optimized_field,
    normalize_volumes,
    own_configurations_field,
)

SPOT_TIMEOUT_MINUTES = 15
_DEFAULT_SPOT_STRATEGY, _DEFAULT_ON_DEMAND_STRATEGY = "price-capacity-optimized", "lowest-price"
_STRATEGY_DOC = "How EMR chooses among the instance types."


def _case_insensitive_choice(*choices: str) -> Text:
    """Declare a choice of lower-case values, which EMR returns in upper case with underscores."""
    return replace(one_of(*choices), canonical=lambda choice: choice.lower().replace("_", "-"))


_SPOT_STRATEGY = _case_insensitive_choice(
    _DEFAULT_SPOT_STRATEGY, "capacity-optimized", "capacity-optimized-prioritized", "lowest-price", "diversified"
)
_ON_DEMAND_STRATEGY = _case_insensitive_choice(_DEFAULT_ON_DEMAND_STRATEGY, "prioritized")


class CapacityReservations(Model):
    preference = field(
        _case_insensitive_choice("open", "none"),
        "Whether nodes use open reservations.",
        api="CapacityReservationPreference",
    )
    use_first = field(
        Boolean(),
        "Whether unused reservations come before the allocation strategy.",
        default=False,
        create=RequestPath(
            "UsageStrategy", lambda options: "use-capacity-reservations-first" if options.use_first else None
        ),
        read=ResponsePath("UsageStrategy", parse=bool),
    )
    resource_group_arn = field(
        Text(r"arn:[^:]+:resource-groups:.+", "the ARN of a resource group"),
        "The group of reservations that nodes run in.",
        api="CapacityReservationResourceGroupArn",
    )


def _capacity_reservations_field() -> Field[CapacityReservations | None]:
    return field(
        Record(CapacityReservations),
        "How nodes use capacity reservations.",
        api="CapacityReservationOptions",
        normalizer=lambda options: options if options.without_defaults() else None,
        aws_default=unset,
    )


def _resize_timeout_field() -> Field[int | None]:
    doc = "How long a resize tries to get instances."
    return field(Integer(5, 10_080, "minutes"), doc, api="TimeoutDurationMinutes", aws_default=unset)


class SpotLaunchSpecification(Model):
    allocation_strategy = field(_SPOT_STRATEGY, _STRATEGY_DOC, default=_DEFAULT_SPOT_STRATEGY, api="AllocationStrategy")
    timeout = field(
        Integer(5, 1440, "minutes"),
        "How long the launch tries to get Spot instances.",
        default=SPOT_TIMEOUT_MINUTES,
        api="TimeoutDurationMinutes",
    )
    timeout_action = field(
        one_of("SWITCH_TO_ON_DEMAND", "TERMINATE_CLUSTER"),
        "What EMR does if it has not got them by then.",
        default="SWITCH_TO_ON_DEMAND",
        api="TimeoutAction",
    )


class OnDemandLaunchSpecification(Model):
    allocation_strategy = field(
        _ON_DEMAND_STRATEGY, _STRATEGY_DOC, default=_DEFAULT_ON_DEMAND_STRATEGY, api="AllocationStrategy"
    )
    capacity_reservations = _capacity_reservations_field()


class SpotResizeSpecification(Model):
    allocation_strategy = field(
        _SPOT_STRATEGY, _STRATEGY_DOC, api="AllocationStrategy", aws_default=lambda _: _DEFAULT_SPOT_STRATEGY
    )
    timeout = _resize_timeout_field()


class OnDemandResizeSpecification(Model):
    allocation_strategy = field(
        _ON_DEMAND_STRATEGY, _STRATEGY_DOC, api="AllocationStrategy", aws_default=lambda _: _DEFAULT_ON_DEMAND_STRATEGY
    )
    timeout = _resize_timeout_field()
    capacity_reservations = _capacity_reservations_field()


class FleetInstanceType(Model):
    instance_type = field(INSTANCE_TYPE, "The EC2 instance type.", required=True, api="InstanceType")
    priority = field(Number(0, 1e9), "The rank of the type, where 0 comes first.", api="Priority", aws_default=unset)
    bid_price = bid_price_field()
    bid_price_as_percentage_of_on_demand_price = field(
        Number(0.001, 1000),
        "The highest Spot price to pay, as a percentage of the on-demand price.",
        api="BidPriceAsPercentageOfOnDemandPrice",
        normalizer=lambda percentage: None if percentage == 100 else percentage,
        aws_default=unset,
    )
    custom_ami_id = field(AMI_ID, "The machine image of the type's nodes.", api="CustomAmiId", aws_default=unset)
    ebs_optimized = ebs_optimized_field()
    volumes = field(
        VOLUMES,
        "The EBS volumes of the type's nodes, instead of the fleet's.",
        default=[],
        create="EbsConfiguration.EbsBlockDeviceConfigs",
        read="EbsBlockDevices",
        normalizer=normalize_volumes,
    )
    configurations = own_configurations_field()
    # `weight` must stay the last field, because fingerprint v1 depends on the sort order of instance types.
    weight = field(
        Integer(1, 1000), "The units of capacity that one instance counts for.", default=1, api="WeightedCapacity"
    )


def _none_if_default(specification: Model) -> Model | None:
    return specification if specification.without_defaults() else None


class InstanceFleet(Model):
    instance_types = field(
        set_of(Record(FleetInstanceType), maximum=30, minimum=1),
        "The EC2 instance types that EMR may choose from.",
        required=True,
        create="InstanceTypeConfigs",
        read="InstanceTypeSpecifications",
    )
    on_demand_capacity = field(
        Integer(0, MAX_NODES), "The units of capacity to run on demand.", default=0, api="TargetOnDemandCapacity"
    )
    spot_capacity = field(
        Integer(0, MAX_NODES), "The units of capacity to run on Spot instances.", default=0, api="TargetSpotCapacity"
    )
    volumes = field(
        VOLUMES, "The EBS volumes to attach to each node of the fleet.", default=[], api=Hook("nodes.fleet_types")
    )
    name = field(PRINTABLE_NAME, "The name of the fleet.", api="Name", aws_default=unset)
    spot_specification = field(
        Record(SpotLaunchSpecification),
        "How the fleet gets its first Spot instances.",
        api="LaunchSpecifications.SpotSpecification",
        normalizer=_none_if_default,
        aws_default=unset,
    )
    on_demand_specification = field(
        Record(OnDemandLaunchSpecification),
        "How the fleet gets its first on-demand instances.",
        api="LaunchSpecifications.OnDemandSpecification",
        normalizer=_none_if_default,
        aws_default=unset,
    )
    spot_resize_specification = field(
        Record(SpotResizeSpecification),
        "How the fleet gets Spot instances when it grows.",
        api="ResizeSpecifications.SpotResizeSpecification",
        aws_default=lambda _: SpotResizeSpecification(allocation_strategy=_DEFAULT_SPOT_STRATEGY),
    )
    on_demand_resize_specification = field(
        Record(OnDemandResizeSpecification),
        "How the fleet gets on-demand instances when it grows.",
        api="ResizeSpecifications.OnDemandResizeSpecification",
        aws_default=lambda _: OnDemandResizeSpecification(allocation_strategy=_DEFAULT_ON_DEMAND_STRATEGY),
    )
    context = field(
        PRINTABLE_NAME, "A value that AWS reserves for its own programmes.", api="Context", aws_default=unset
    )

    @property
    def capacity(self) -> int:
        return self.on_demand_capacity + self.spot_capacity

    @property
    def types(self) -> Sequence[FleetInstanceType]:
        """The fleet's instance types, each with its own volumes or else the fleet's volumes."""
        types = self.instance_types if isinstance(self.instance_types, list) else []
        return [one.replace(volumes=one.volumes or self.volumes) for one in types if isinstance(one, FleetInstanceType)]

    def create_only_settings(self, role: str) -> Self:
        """Return the settings that EMR cannot update.

        For the primary fleet, these include instance types and capacity.
        """
        fixed = type(self)(
            name=None if self.name == role.capitalize() else self.name,
            spot_specification=self.spot_specification,
            on_demand_specification=self.on_demand_specification,
        )
        if role != "MASTER":
            return fixed
        types = [one.replace(configurations=[], ebs_optimized=one.ebs_optimized or None) for one in self.types]
        return fixed.replace(
            instance_types=types, on_demand_capacity=self.on_demand_capacity, spot_capacity=self.spot_capacity
        )
