"""The nested settings classes and shared field types of a Batch compute environment."""

from __future__ import annotations

from ...model.fields import SettingsModel, field
from ...model.types import StringType, one_of_strings, unordered_list_of
from ...model.undeclared import reset_to_none_after_removal

ROLE_ARN_FORMAT = StringType(r"arn:[^:]+:iam::[0-9]+:role/.+", "the ARN of an IAM role")
INSTANCE_TYPE_FORMAT = StringType(
    r"[a-z][a-z0-9_-]*(\.[a-z0-9-]+)?", "an instance type or family, such as m6i.large or m6i"
)
EKS_USERDATA_TYPE_CHOICES = one_of_strings("EKS_BOOTSTRAP_SH", "EKS_NODEADM")
ECS_IMAGE_TYPES = ("ECS_AL2023", "ECS_AL2023_NVIDIA", "ECS_AL2", "ECS_AL2_NVIDIA")
EKS_IMAGE_TYPES = ("EKS_AL2023", "EKS_AL2023_NVIDIA", "EKS_AL2", "EKS_AL2_NVIDIA")


def normalize_userdata_type(userdata_type: str) -> str | None:
    return None if userdata_type == "EKS_BOOTSTRAP_SH" else userdata_type


class BatchMachineImage(SettingsModel):
    image_type = field(
        one_of_strings(*ECS_IMAGE_TYPES, *EKS_IMAGE_TYPES), "The kind of machine image.", required=True, api="imageType"
    )
    image_id = field(StringType(r"ami-\w+", "the id of an AMI"), "The custom AMI of this kind.", api="imageIdOverride")
    kubernetes_version = field(
        StringType(r"[0-9]+\.[0-9]+", "a Kubernetes version, such as '1.34'"),
        "The Kubernetes version of the nodes.",
        api="imageKubernetesVersion",
        default_after_removal=reset_to_none_after_removal,
    )


class LaunchTemplate(SettingsModel):
    id = field(StringType(), "The id of the launch template.", api="launchTemplateId")
    name = field(StringType(), "The name of the launch template, if its id is not known.", api="launchTemplateName")
    version = field(StringType(), "The version of the launch template.", default="$Default", api="version")


class LaunchTemplateOverride(SettingsModel):
    id = field(StringType(), "The id of the launch template.", api="launchTemplateId")
    name = field(StringType(), "The name of the launch template, if its id is not known.", api="launchTemplateName")
    # The launch template version has no default, so that an override added outside the stack is resent unchanged.
    version = field(
        StringType(),
        "The version of the launch template.",
        api="version",
        normalizer=lambda version: None if version == "$Default" else version,
    )
    target_instance_types = field(
        unordered_list_of(INSTANCE_TYPE_FORMAT, minimum=1),
        "The instance types or families that start from this launch template.",
        required=True,
        api="targetInstanceTypes",
    )
    userdata_type = field(
        EKS_USERDATA_TYPE_CHOICES,
        "How a custom AMI joins the EKS cluster.",
        api="userdataType",
        normalizer=normalize_userdata_type,
    )


class CapacityReservations(SettingsModel):
    group_arn = field(
        StringType(r"arn:[^:]+:resource-groups:.+", "the ARN of a resource group"),
        "The group of capacity reservations to launch into.",
        api="reservationGroupArn",
    )
    preference = field(
        one_of_strings("RESERVATIONS_ONLY", "RESERVATIONS_FIRST", "RESERVATIONS_EXCLUDED"),
        "Whether instances launch into capacity reservations always, where possible or never.",
        api="reservationPreference",
    )
