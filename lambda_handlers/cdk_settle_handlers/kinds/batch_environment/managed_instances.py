"""The fields of an environment on ECS Managed Instances, which has its own API paths even for subnets and Spot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from ...model import paths
from ...model.bindings import REPLACES, RequestPath, ResponsePath, UpdateCall
from ...model.fields import Field, Record, field
from ...model.markers import Tags
from ...model.resource import TAGS, ResourceModel
from ...model.types import Boolean, Integer, Text, Type, one_of, set_of
from ...model.undeclared import unset
from .records import INSTANCE_TYPE, ROLE_ARN, CapacityReservations
from .rules import MANAGED_INSTANCES, UPDATE_OPERATION

T = TypeVar("T")

_PROVIDER_PATH = "computeResources.managedInstancesProvider"
_LAUNCH_TEMPLATE_PATH = f"{_PROVIDER_PATH}.instanceLaunchTemplate"
_NETWORK_PATH = f"{_LAUNCH_TEMPLATE_PATH}.networkConfiguration"
# Batch rejects an empty map, so this placeholder tag is sent when the last capacity tag is removed.
_PLACEHOLDER_TAGS = {"settle:capacity-tags": "none"}


def _uses_managed_instances(model: Mapping[str, object]) -> bool:
    return model["capacity"] == MANAGED_INSTANCES


def _without_placeholder_tags(tags: Tags) -> Tags:
    return {key: value for key, value in tags.items() if key not in _PLACEHOLDER_TAGS}


def _default_fips_enabled(environment: Mapping[str, Any]) -> bool | None:
    return False if paths.get(environment, _LAUNCH_TEMPLATE_PATH) else None


def _field_with_default(type: Type[T], doc: str, path: str, usual: T, argument: str) -> Field[T | None]:
    """Declare a field with a documented default, which Batch may or may not include in its responses."""
    return field(
        type,
        doc,
        api=path,
        update=UpdateCall(UPDATE_OPERATION),
        applies=_uses_managed_instances,
        normalizer=lambda value: None if value == usual else value,
        aws_default=lambda _: usual,
        argument=argument,
    )


def _update_single_member_structure(name: str, path: str) -> UpdateCall:
    """Update a structure's only member. The member has no value that means "unset", so an empty structure unsets it."""
    structure, _, member = path.rpartition(".")
    return UpdateCall(
        UPDATE_OPERATION, RequestPath(structure, lambda model: {} if model[name] is None else {member: model[name]})
    )


class ManagedInstancesFields(ResourceModel):
    infrastructure_role = field(
        ROLE_ARN,
        "The IAM role that ECS assumes to launch and manage the instances.",
        api=f"{_PROVIDER_PATH}.infrastructureRoleArn",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION),
        applies=_uses_managed_instances,
    )
    provider_instance_profile = field(
        Text(),
        "The instance profile that gives the EC2 instances their `instance_role`.",
        api=f"{_LAUNCH_TEMPLATE_PATH}.ec2InstanceProfileArn",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION),
        applies=_uses_managed_instances,
        argument="instance_profile",
    )
    provider_subnets = field(
        set_of(Text()),
        "The subnets of `vpc` that the environment's jobs run in.",
        api=f"{_NETWORK_PATH}.subnets",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION, overwrites=_NETWORK_PATH),
        applies=_uses_managed_instances,
        argument="vpc_subnets",
    )
    provider_security_groups = field(
        set_of(Text(), minimum=1),
        "The security groups of the environment's jobs.",
        api=f"{_NETWORK_PATH}.securityGroups",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION, overwrites=_NETWORK_PATH),
        applies=_uses_managed_instances,
        argument="security_groups",
    )
    provider_spot = field(
        Boolean(),
        "Whether the environment runs its jobs on Spot capacity.",
        default=False,
        create=RequestPath(
            f"{_LAUNCH_TEMPLATE_PATH}.capacityOptionType", lambda model: "SPOT" if model.provider_spot else "ON_DEMAND"
        ),
        read=ResponsePath(f"{_LAUNCH_TEMPLATE_PATH}.capacityOptionType", parse=lambda market: market == "SPOT"),
        update=REPLACES,
        applies=_uses_managed_instances,
        argument="spot",
    )
    allowed_instance_types = field(
        set_of(INSTANCE_TYPE, minimum=1),
        "The EC2 instance types or families that ECS may launch, such as m6i.large or g5.",
        api=f"{_LAUNCH_TEMPLATE_PATH}.instanceRequirements.allowedInstanceTypes",
        update=_update_single_member_structure(
            "allowed_instance_types", f"{_LAUNCH_TEMPLATE_PATH}.instanceRequirements.allowedInstanceTypes"
        ),
        applies=_uses_managed_instances,
        aws_default=unset,
    )
    scale_in_after = field(
        Integer(-1, 3600, "seconds"),
        "How long an instance may be idle before ECS terminates it.",
        api=f"{_PROVIDER_PATH}.infrastructureOptimization.scaleInAfter",
        update=_update_single_member_structure(
            "scale_in_after", f"{_PROVIDER_PATH}.infrastructureOptimization.scaleInAfter"
        ),
        applies=_uses_managed_instances,
        aws_default=unset,
    )
    capacity_tags = field(
        TAGS,
        "The tags to put on the ECS capacity provider and its instances, for cost reports for example.",
        default={},
        create="computeResources.capacityTags",
        read=ResponsePath("computeResources.capacityTags", parse=_without_placeholder_tags),
        update=UpdateCall(
            UPDATE_OPERATION,
            RequestPath("computeResources.capacityTags", lambda model: model.capacity_tags or _PLACEHOLDER_TAGS),
        ),
        applies=_uses_managed_instances,
    )
    propagate_tags = _field_with_default(
        one_of("CAPACITY_PROVIDER", "NONE"),
        "Whether the tags of the ECS capacity provider are copied to the instances that it launches.",
        f"{_PROVIDER_PATH}.propagateTags",
        "NONE",
        "propagate_tags",
    )
    storage_size = field(
        Integer(1, 65536, "GiB"),
        "The size of each instance's root volume.",
        api=f"{_LAUNCH_TEMPLATE_PATH}.storageConfiguration.storageSizeGiB",
        update=_update_single_member_structure(
            "storage_size", f"{_LAUNCH_TEMPLATE_PATH}.storageConfiguration.storageSizeGiB"
        ),
        applies=_uses_managed_instances,
        aws_default=unset,
        argument="instance_options.storage_size",
    )
    use_local_storage = _field_with_default(
        Boolean(),
        "Whether jobs can use the instance store volumes.",
        f"{_LAUNCH_TEMPLATE_PATH}.localStorageConfiguration.useLocalStorage",
        False,
        "instance_options.use_local_storage",
    )
    monitoring = _field_with_default(
        one_of("BASIC", "DETAILED"),
        "The level of CloudWatch monitoring of the instances.",
        f"{_LAUNCH_TEMPLATE_PATH}.monitoring",
        "BASIC",
        "instance_options.monitoring",
    )
    instance_metadata_tags_propagation = _field_with_default(
        Boolean(),
        "Whether an instance's tags can be read from its metadata service.",
        f"{_LAUNCH_TEMPLATE_PATH}.instanceMetadataTagsPropagation",
        False,
        "instance_options.instance_metadata_tags_propagation",
    )
    fips_enabled = field(
        Boolean(),
        "Whether the instances use FIPS 140-2 validated cryptography.",
        create=f"{_LAUNCH_TEMPLATE_PATH}.fipsEnabled",
        read=ResponsePath(f"{_LAUNCH_TEMPLATE_PATH}.fipsEnabled", if_absent=_default_fips_enabled),
        update=REPLACES,
        applies=_uses_managed_instances,
        aws_chooses_if_unset=True,
        aws_default=unset,
        argument="instance_options.fips_enabled",
    )
    capacity_reservations = field(
        Record(CapacityReservations),
        "How the instances use capacity reservations.",
        api=f"{_LAUNCH_TEMPLATE_PATH}.capacityReservations",
        update=UpdateCall(UPDATE_OPERATION),
        reset={},
        applies=_uses_managed_instances,
        aws_default=unset,
        argument="instance_options.capacity_reservations",
    )
