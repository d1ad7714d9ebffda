"""The fields of a Batch environment on ECS Managed Instances, which Batch's API keeps in a separate structure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from ...model import paths
from ...model.bindings import REQUIRES_REPLACEMENT, ApiRequestPath, ApiResponsePath, UpdateApiCall
from ...model.fields import NestedModelType, ResourceField, field
from ...model.markers import Tags
from ...model.resource import TAG_MAP_FORMAT, ResourceModel
from ...model.types import BooleanType, IntegerType, PropertyType, StringType, one_of_strings, unordered_list_of
from ...model.undeclared import reset_to_none_after_removal
from .records import INSTANCE_TYPE_FORMAT, ROLE_ARN_FORMAT, CapacityReservations
from .rules import MANAGED_INSTANCES, UPDATE_ENVIRONMENT_API

T = TypeVar("T")

_MANAGED_INSTANCES_API_PATH = "computeResources.managedInstancesProvider"
_LAUNCH_TEMPLATE_API_PATH = f"{_MANAGED_INSTANCES_API_PATH}.instanceLaunchTemplate"
_NETWORK_CONFIG_API_PATH = f"{_LAUNCH_TEMPLATE_API_PATH}.networkConfiguration"
# Batch rejects an empty tag map, so this dummy tag is sent when the last of the `capacity_tags` is removed.
_PLACEHOLDER_FOR_EMPTY_TAGS = {"settle:capacity-tags": "none"}


def _uses_managed_instances(model: Mapping[str, object]) -> bool:
    return model["capacity"] == MANAGED_INSTANCES


def _without_placeholder_tags(tags: Tags) -> Tags:
    return {key: value for key, value in tags.items() if key not in _PLACEHOLDER_FOR_EMPTY_TAGS}


def _default_fips_enabled(environment: Mapping[str, Any]) -> bool | None:
    return False if paths.get_at_path(environment, _LAUNCH_TEMPLATE_API_PATH) else None


def _field_with_aws_default(
    type: PropertyType[T], doc: str, path: str, usual: T, argument: str
) -> ResourceField[T | None]:
    """Declare a field with a documented default, which Batch may or may not include in its responses."""
    return field(
        type,
        doc,
        api=path,
        update=UpdateApiCall(UPDATE_ENVIRONMENT_API),
        applies_if=_uses_managed_instances,
        normalizer=lambda value: None if value == usual else value,
        default_after_removal=lambda _: usual,
        construct_prop_name=argument,
    )


def _update_call_for_single_member_structure(name: str, path: str) -> UpdateApiCall:
    """Define the update call for a field that is a structure's only member. An empty structure unsets the field."""
    structure, _, member = path.rpartition(".")
    return UpdateApiCall(
        UPDATE_ENVIRONMENT_API,
        ApiRequestPath(structure, lambda model: {} if model[name] is None else {member: model[name]}),
    )


class ManagedInstancesFields(ResourceModel):
    infrastructure_role = field(
        ROLE_ARN_FORMAT,
        "The IAM role that ECS assumes to launch and manage the instances.",
        api=f"{_MANAGED_INSTANCES_API_PATH}.infrastructureRoleArn",
        used_by_running_jobs=True,
        update=UpdateApiCall(UPDATE_ENVIRONMENT_API),
        applies_if=_uses_managed_instances,
    )
    provider_instance_profile = field(
        StringType(),
        "The instance profile that gives the EC2 instances their `instance_role`.",
        api=f"{_LAUNCH_TEMPLATE_API_PATH}.ec2InstanceProfileArn",
        used_by_running_jobs=True,
        update=UpdateApiCall(UPDATE_ENVIRONMENT_API),
        applies_if=_uses_managed_instances,
        construct_prop_name="instance_profile",
    )
    provider_subnets = field(
        unordered_list_of(StringType()),
        "The subnets of `vpc` that the environment's jobs run in.",
        api=f"{_NETWORK_CONFIG_API_PATH}.subnets",
        used_by_running_jobs=True,
        update=UpdateApiCall(UPDATE_ENVIRONMENT_API, path_of_structure_aws_overwrites=_NETWORK_CONFIG_API_PATH),
        applies_if=_uses_managed_instances,
        construct_prop_name="vpc_subnets",
    )
    provider_security_groups = field(
        unordered_list_of(StringType(), minimum=1),
        "The security groups of the environment's jobs.",
        api=f"{_NETWORK_CONFIG_API_PATH}.securityGroups",
        used_by_running_jobs=True,
        update=UpdateApiCall(UPDATE_ENVIRONMENT_API, path_of_structure_aws_overwrites=_NETWORK_CONFIG_API_PATH),
        applies_if=_uses_managed_instances,
        construct_prop_name="security_groups",
    )
    provider_spot = field(
        BooleanType(),
        "Whether the environment runs its jobs on Spot capacity.",
        default=False,
        create=ApiRequestPath(
            f"{_LAUNCH_TEMPLATE_API_PATH}.capacityOptionType",
            lambda model: "SPOT" if model.provider_spot else "ON_DEMAND",
        ),
        read=ApiResponsePath(f"{_LAUNCH_TEMPLATE_API_PATH}.capacityOptionType", parse=lambda market: market == "SPOT"),
        update=REQUIRES_REPLACEMENT,
        applies_if=_uses_managed_instances,
        construct_prop_name="spot",
    )
    allowed_instance_types = field(
        unordered_list_of(INSTANCE_TYPE_FORMAT, minimum=1),
        "The EC2 instance types or families that ECS may launch, such as m6i.large or g5.",
        api=f"{_LAUNCH_TEMPLATE_API_PATH}.instanceRequirements.allowedInstanceTypes",
        update=_update_call_for_single_member_structure(
            "allowed_instance_types", f"{_LAUNCH_TEMPLATE_API_PATH}.instanceRequirements.allowedInstanceTypes"
        ),
        applies_if=_uses_managed_instances,
        default_after_removal=reset_to_none_after_removal,
    )
    scale_in_after = field(
        IntegerType(-1, 3600, "seconds"),
        "How long an instance may be idle before ECS terminates it.",
        api=f"{_MANAGED_INSTANCES_API_PATH}.infrastructureOptimization.scaleInAfter",
        update=_update_call_for_single_member_structure(
            "scale_in_after", f"{_MANAGED_INSTANCES_API_PATH}.infrastructureOptimization.scaleInAfter"
        ),
        applies_if=_uses_managed_instances,
        default_after_removal=reset_to_none_after_removal,
    )
    capacity_tags = field(
        TAG_MAP_FORMAT,
        "The tags to put on the ECS capacity provider and its instances, for cost reports for example.",
        default={},
        create="computeResources.capacityTags",
        read=ApiResponsePath("computeResources.capacityTags", parse=_without_placeholder_tags),
        update=UpdateApiCall(
            UPDATE_ENVIRONMENT_API,
            ApiRequestPath(
                "computeResources.capacityTags", lambda model: model.capacity_tags or _PLACEHOLDER_FOR_EMPTY_TAGS
            ),
        ),
        applies_if=_uses_managed_instances,
    )
    propagate_tags = _field_with_aws_default(
        one_of_strings("CAPACITY_PROVIDER", "NONE"),
        "Whether the tags of the ECS capacity provider are copied to the instances that it launches.",
        f"{_MANAGED_INSTANCES_API_PATH}.propagateTags",
        "NONE",
        "propagate_tags",
    )
    storage_size = field(
        IntegerType(1, 65536, "GiB"),
        "The size of each instance's root volume.",
        api=f"{_LAUNCH_TEMPLATE_API_PATH}.storageConfiguration.storageSizeGiB",
        update=_update_call_for_single_member_structure(
            "storage_size", f"{_LAUNCH_TEMPLATE_API_PATH}.storageConfiguration.storageSizeGiB"
        ),
        applies_if=_uses_managed_instances,
        default_after_removal=reset_to_none_after_removal,
        construct_prop_name="instance_options.storage_size",
    )
    use_local_storage = _field_with_aws_default(
        BooleanType(),
        "Whether jobs can use the instance store volumes.",
        f"{_LAUNCH_TEMPLATE_API_PATH}.localStorageConfiguration.useLocalStorage",
        False,
        "instance_options.use_local_storage",
    )
    monitoring = _field_with_aws_default(
        one_of_strings("BASIC", "DETAILED"),
        "The level of CloudWatch monitoring of the instances.",
        f"{_LAUNCH_TEMPLATE_API_PATH}.monitoring",
        "BASIC",
        "instance_options.monitoring",
    )
    instance_metadata_tags_propagation = _field_with_aws_default(
        BooleanType(),
        "Whether an instance's tags can be read from its metadata service.",
        f"{_LAUNCH_TEMPLATE_API_PATH}.instanceMetadataTagsPropagation",
        False,
        "instance_options.instance_metadata_tags_propagation",
    )
    fips_enabled = field(
        BooleanType(),
        "Whether the instances use FIPS 140-2 validated cryptography.",
        create=f"{_LAUNCH_TEMPLATE_API_PATH}.fipsEnabled",
        read=ApiResponsePath(f"{_LAUNCH_TEMPLATE_API_PATH}.fipsEnabled", default_if_absent=_default_fips_enabled),
        update=REQUIRES_REPLACEMENT,
        applies_if=_uses_managed_instances,
        aws_chooses_if_unset=True,
        default_after_removal=reset_to_none_after_removal,
        construct_prop_name="instance_options.fips_enabled",
    )
    capacity_reservations = field(
        NestedModelType(CapacityReservations),
        "How the instances use capacity reservations.",
        api=f"{_LAUNCH_TEMPLATE_API_PATH}.capacityReservations",
        update=UpdateApiCall(UPDATE_ENVIRONMENT_API),
        value_sent_to_unset={},
        applies_if=_uses_managed_instances,
        default_after_removal=reset_to_none_after_removal,
        construct_prop_name="instance_options.capacity_reservations",
    )
