"""The nested records and shared field types of a compute environment."""

from __future__ import annotations

from ...model.fields import Model, field
from ...model.types import Text, one_of, set_of
from ...model.undeclared import unset

ROLE_ARN = Text(r"arn:[^:]+:iam::[0-9]+:role/.+", "the ARN of an IAM role")
INSTANCE_TYPE = Text(r"[a-z][a-z0-9_-]*(\.[a-z0-9-]+)?", "an instance type or family, such as m6i.large or m6i")
USERDATA_TYPE = one_of("EKS_BOOTSTRAP_SH", "EKS_NODEADM")
ECS_IMAGE_TYPES = ("ECS_AL2023", "ECS_AL2023_NVIDIA", "ECS_AL2", "ECS_AL2_NVIDIA")
EKS_IMAGE_TYPES = ("EKS_AL2023", "EKS_AL2023_NVIDIA", "EKS_AL2", "EKS_AL2_NVIDIA")


def normalize_userdata_type(userdata_type: str) -> str | None:
    return None if userdata_type == "EKS_BOOTSTRAP_SH" else userdata_type


class Image(Model):
    image_type = field(
        one_of(*ECS_IMAGE_TYPES, *EKS_IMAGE_TYPES), "The kind of machine image.", required=True, api="imageType"
    )
    image_id = field(Text(r"ami-\w+", "the id of an AMI"), "The custom AMI of this kind.", api="imageIdOverride")
    kubernetes_version = field(
        Text(r"[0-9]+\.[0-9]+", "a Kubernetes version, such as '1.34'"),
        "The Kubernetes version of the nodes.",
        api="imageKubernetesVersion",
        aws_default=unset,
    )


class LaunchTemplate(Model):
    id = field(Text(), "The id of the launch template.", api="launchTemplateId")
    name = field(Text(), "The name of the launch template, if its id is not known.", api="launchTemplateName")
    version = field(Text(), "The version of the launch template.", default="$Default", api="version")


class LaunchTemplateOverride(Model):
    id = field(Text(), "The id of the launch template.", api="launchTemplateId")
    name = field(Text(), "The name of the launch template, if its id is not known.", api="launchTemplateName")
    # The version has no default, so that an override added outside the stack is sent back unchanged.
    version = field(
        Text(),
        "The version of the launch template.",
        api="version",
        normalizer=lambda version: None if version == "$Default" else version,
    )
    target_instance_types = field(
        set_of(INSTANCE_TYPE, minimum=1),
        "The instance types or families that start from this launch template.",
        required=True,
        api="targetInstanceTypes",
    )
    userdata_type = field(
        USERDATA_TYPE, "How a custom AMI joins the EKS cluster.", api="userdataType", normalizer=normalize_userdata_type
    )


class CapacityReservations(Model):
    group_arn = field(
        Text(r"arn:[^:]+:resource-groups:.+", "the ARN of a resource group"),
        "The group of capacity reservations to launch into.",
        api="reservationGroupArn",
    )
    preference = field(
        one_of("RESERVATIONS_ONLY", "RESERVATIONS_FIRST", "RESERVATIONS_EXCLUDED"),
        "Whether instances launch into capacity reservations always, where possible or never.",
        api="reservationPreference",
    )
