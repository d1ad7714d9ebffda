"""Dataclasses for the less common settings of compute environments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from aws_cdk import Size
from aws_cdk import aws_ec2 as ec2

if TYPE_CHECKING:
    from aws_cdk import aws_ecs as ecs


@dataclass(frozen=True)
class BatchLaunchTemplateOverride:
    """A launch template for some of an environment's instance types, in place of its `launch_template`.

    Args:
        launch_template: The EC2 launch template that Batch starts those instances from.
        target_instance_types: The instance types or families that start from this launch template. They must be among
            the environment's `instance_types`, and no two may overlap.
        userdata_type: How a custom AMI joins the EKS cluster. One that is based on Amazon Linux 2023 needs
            EKS_NODEADM. Default: EKS_BOOTSTRAP_SH.
    """

    launch_template: ec2.ILaunchTemplate
    target_instance_types: Sequence[ec2.InstanceType | str]
    userdata_type: Literal["EKS_BOOTSTRAP_SH", "EKS_NODEADM"] | None = None


@dataclass(frozen=True)
class BatchCapacityReservations:
    """How the instances of a `BatchManagedInstancesEnvironment` use On-Demand Capacity Reservations.

    Args:
        preference: Whether instances launch into capacity reservations always, where possible or never.
        group_arn: The ARN of the group of capacity reservations to launch into. Default: no particular group.
    """

    preference: Literal["RESERVATIONS_ONLY", "RESERVATIONS_FIRST", "RESERVATIONS_EXCLUDED"]
    group_arn: str | None = None


@dataclass(frozen=True)
class BatchInstanceOptions:
    """How ECS sets up each instance of a `BatchManagedInstancesEnvironment`. A change reaches new instances only.

    Args:
        storage_size: The size of each instance's root volume, in whole GiB. Default: ECS chooses.
        use_local_storage: Whether jobs can use the instance store volumes. Default: False.
        monitoring: The level of CloudWatch monitoring of the instances. Default: BASIC.
        instance_metadata_tags_propagation: Whether an instance's tags can be read from its metadata service.
            Default: False.
        fips_enabled: Whether the instances use FIPS 140-2 validated cryptography. Changing it replaces the
            environment. Default: only in GovCloud.
        capacity_reservations: How the instances use capacity reservations. Default: ECS chooses.
    """

    storage_size: Size | None = None
    use_local_storage: bool | None = None
    monitoring: ecs.InstanceMonitoring | None = None
    instance_metadata_tags_propagation: bool | None = None
    fips_enabled: bool | None = None
    capacity_reservations: BatchCapacityReservations | None = None
