"""The fields of an environment on ECS Managed Instances. Even its network and its market have places of their own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from ...model import paths
from ...model.bindings import REPLACES, RequestPath, ResponsePath, UpdateCall
from ...model.fields import Field, Record, field
from ...model.markers import Tags
from ...model.resource import TAGS, ResourceModel
from ...model.types import Flag, Integer, Text, Type, one_of, set_of
from ...model.undeclared import unset
from .records import INSTANCE_TYPE, ROLE, CapacityReservations
from .rules import MANAGED_INSTANCES, UPDATE

if TYPE_CHECKING:
    from .model import ComputeEnvironmentModel

T = TypeVar("T")

_PROVIDER = "computeResources.managedInstancesProvider"
_TEMPLATE = f"{_PROVIDER}.instanceLaunchTemplate"
_NETWORK = f"{_TEMPLATE}.networkConfiguration"
# Batch takes no empty map, so this stands in once the last capacity tag is removed.
_NO_TAGS = {"settle:capacity-tags": "none"}


def _applies(model: ComputeEnvironmentModel) -> bool:
    return model.capacity == MANAGED_INSTANCES


def _without_the_stand_in(tags: Tags) -> Tags:
    return {key: value for key, value in tags.items() if key not in _NO_TAGS}


def _implied_fips(environment: Mapping[str, Any]) -> bool | None:
    return False if paths.get(environment, _TEMPLATE) else None


def _switch(type: Type[T], doc: str, path: str, usual: T, argument: str) -> Field[T | None]:
    """A setting with a documented default, which Batch may or may not read back."""
    return field(
        type,
        doc,
        api=path,
        update=UpdateCall(UPDATE),
        applies=_applies,
        meaning=lambda value: None if value == usual else value,
        aws_default=lambda _: usual,
        argument=argument,
    )


def _emptying(name: str, path: str) -> UpdateCall:
    """For the only member of a structure. No value means "unset", so the structure is sent empty for that."""
    structure, _, member = path.rpartition(".")
    return UpdateCall(
        UPDATE, RequestPath(structure, lambda model: {} if model[name] is None else {member: model[name]})
    )


class ManagedInstancesFields(ResourceModel):
    infrastructure_role = field(
        ROLE,
        "The IAM role that ECS assumes to launch and manage the instances.",
        api=f"{_PROVIDER}.infrastructureRoleArn",
        used_by_running_work=True,
        update=UpdateCall(UPDATE),
        applies=_applies,
    )
    provider_instance_profile = field(
        Text(),
        "The instance profile that gives the EC2 instances their `instance_role`.",
        api=f"{_TEMPLATE}.ec2InstanceProfileArn",
        used_by_running_work=True,
        update=UpdateCall(UPDATE),
        applies=_applies,
        argument="instance_profile",
    )
    provider_subnets = field(
        set_of(Text()),
        "The subnets of `vpc` that the environment's jobs run in.",
        api=f"{_NETWORK}.subnets",
        used_by_running_work=True,
        update=UpdateCall(UPDATE, whole=_NETWORK),
        applies=_applies,
        argument="vpc_subnets",
    )
    provider_security_groups = field(
        set_of(Text(), least=1),
        "The security groups of the environment's jobs.",
        api=f"{_NETWORK}.securityGroups",
        used_by_running_work=True,
        update=UpdateCall(UPDATE, whole=_NETWORK),
        applies=_applies,
        argument="security_groups",
    )
    provider_spot = field(
        Flag(),
        "Whether the environment runs its jobs on Spot capacity.",
        default=False,
        create=RequestPath(
            f"{_TEMPLATE}.capacityOptionType", lambda model: "SPOT" if model.provider_spot else "ON_DEMAND"
        ),
        read=ResponsePath(f"{_TEMPLATE}.capacityOptionType", parse=lambda market: market == "SPOT"),
        update=REPLACES,
        applies=_applies,
        argument="spot",
    )
    allowed_instance_types = field(
        set_of(INSTANCE_TYPE, least=1),
        "The EC2 instance types or families that ECS may launch, such as m6i.large or g5.",
        api=f"{_TEMPLATE}.instanceRequirements.allowedInstanceTypes",
        update=_emptying("allowed_instance_types", f"{_TEMPLATE}.instanceRequirements.allowedInstanceTypes"),
        applies=_applies,
        aws_default=unset,
    )
    scale_in_after = field(
        Integer(-1, 3600, "seconds"),
        "How long an instance may be idle before ECS terminates it.",
        api=f"{_PROVIDER}.infrastructureOptimization.scaleInAfter",
        update=_emptying("scale_in_after", f"{_PROVIDER}.infrastructureOptimization.scaleInAfter"),
        applies=_applies,
        aws_default=unset,
    )
    capacity_tags = field(
        TAGS,
        "The tags to put on the ECS capacity provider and its instances, for cost reports for example.",
        default={},
        create="computeResources.capacityTags",
        read=ResponsePath("computeResources.capacityTags", parse=_without_the_stand_in),
        update=UpdateCall(
            UPDATE, RequestPath("computeResources.capacityTags", lambda model: model.capacity_tags or _NO_TAGS)
        ),
        applies=_applies,
    )
    propagate_tags = _switch(
        one_of("CAPACITY_PROVIDER", "NONE"),
        "Whether the tags of the ECS capacity provider are copied to the instances that it launches.",
        f"{_PROVIDER}.propagateTags",
        "NONE",
        "propagate_tags",
    )
    storage_size = field(
        Integer(1, 65536, "GiB"),
        "The size of each instance's root volume.",
        api=f"{_TEMPLATE}.storageConfiguration.storageSizeGiB",
        update=_emptying("storage_size", f"{_TEMPLATE}.storageConfiguration.storageSizeGiB"),
        applies=_applies,
        aws_default=unset,
        argument="instance_options.storage_size",
    )
    use_local_storage = _switch(
        Flag(),
        "Whether jobs can use the instance store volumes.",
        f"{_TEMPLATE}.localStorageConfiguration.useLocalStorage",
        False,
        "instance_options.use_local_storage",
    )
    monitoring = _switch(
        one_of("BASIC", "DETAILED"),
        "The level of CloudWatch monitoring of the instances.",
        f"{_TEMPLATE}.monitoring",
        "BASIC",
        "instance_options.monitoring",
    )
    instance_metadata_tags_propagation = _switch(
        Flag(),
        "Whether an instance's tags can be read from its metadata service.",
        f"{_TEMPLATE}.instanceMetadataTagsPropagation",
        False,
        "instance_options.instance_metadata_tags_propagation",
    )
    fips_enabled = field(
        Flag(),
        "Whether the instances use FIPS 140-2 validated cryptography.",
        create=f"{_TEMPLATE}.fipsEnabled",
        read=ResponsePath(f"{_TEMPLATE}.fipsEnabled", absent=_implied_fips),
        update=REPLACES,
        applies=_applies,
        aws_chooses_if_unset=True,
        aws_default=unset,
        argument="instance_options.fips_enabled",
    )
    capacity_reservations = field(
        Record(CapacityReservations),
        "How the instances use capacity reservations.",
        api=f"{_TEMPLATE}.capacityReservations",
        update=UpdateCall(UPDATE),
        reset={},
        applies=_applies,
        aws_default=unset,
        argument="instance_options.capacity_reservations",
    )
