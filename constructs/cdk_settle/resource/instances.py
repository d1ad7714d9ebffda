"""Helpers for the constructs that launch EC2 instances."""

from __future__ import annotations

from typing import Any

from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from .base import CustomResourceConstruct


def instance_type_name(instance_type: ec2.InstanceType | str | None) -> Any:
    return instance_type.to_string() if isinstance(instance_type, ec2.InstanceType) else instance_type


def instance_role_and_profile(
    owner: CustomResourceConstruct, role: iam.IRole | None, profile: iam.IInstanceProfile | None, *managed_policies: str
) -> tuple[iam.IRole, iam.IInstanceProfile]:
    """Return the IAM role and instance profile for EC2 instances, and create whichever the user did not give."""
    if profile is not None:
        role = role or profile.role
        if role is None:
            raise owner._props_error(
                "instance_profile is imported without its role, which the handler must be allowed to pass: "
                "give that as instance_role"
            )
        return role, profile
    role = role or owner._retain_construct_when_resource_is_retained(
        iam.Role(
            owner,
            "InstanceRole",
            assumed_by=iam.ServicePrincipal("ec2.amazonaws.com"),
            managed_policies=[iam.ManagedPolicy.from_aws_managed_policy_name(name) for name in managed_policies],
        )
    )
    return role, owner._retain_construct_when_resource_is_retained(
        iam.InstanceProfile(owner, "InstanceProfile", role=role)
    )
