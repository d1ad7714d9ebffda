"""The EC2 compute environment construct."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jsii
from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle_handlers.kinds.batch.rules import EC2, NO_UPDATE_POLICY

from ..core.instances import instance_identity, instance_type_name
from .environment import BatchManagedEnvironment

_INSTANCE_POLICY = "service-role/AmazonEC2ContainerServiceforEC2Role"


@jsii.implements(iam.IGrantable)
class BatchEc2Environment(BatchManagedEnvironment):
    """A Batch compute environment on EC2 instances, on demand or Spot, that updates in place wherever Batch allows.

    Batch changes the instances of an environment only under its service-linked role, and never for BEST_FIT. With
    a `service_role` or BEST_FIT, such a change replaces the environment, and `terminate_on_update` and
    `update_timeout` are refused.

    Args:
        vpc: Where its jobs run. Default: the default VPC, which the handler finds at deploy time.
        vpc_subnets: Which subnets its jobs use. Default: the private subnets of `vpc`.
        security_groups: Of its jobs. Default: a new one in `vpc`, or without a `vpc` the default VPC's default group.
        compute_environment_name: Up to 128 letters, digits, hyphens and underscores. Default: generated.
        spot: Whether it uses Spot instances. Default: False.
        spot_bid_percentage: The highest Spot price, as a share of the on-demand one. Default: 100.
        instance_types: Types or families, such as m6i.large or c7g, all x86 or all ARM. Default: default_x86_64,
            from which Batch chooses.
        allocation_strategy: How Batch chooses among the instance types. Default: BEST_FIT_PROGRESSIVE, or
            SPOT_PRICE_CAPACITY_OPTIMIZED for Spot.
        min_vcpus: The vCPUs that are kept running with no jobs. Default: 0.
        max_vcpus: The most vCPUs that it scales to. Default: 4.
        launch_template: A new version of it reaches the environment with the same deploy. Default: none.
        image_type: The operating system of the instances. Default: ECS_AL2023.
        instance_role: The role of the instances. Default: a new one, with ECS's policy for instances.
        instance_profile: An existing profile that holds `instance_role`. Default: a new one.
        instance_tags: For the instances, as cost reports need; `tags` and `Tags.of()` do not reach those. A change
            makes Batch replace its instances. Default: none.
        terminate_on_update: Whether an update of the instances ends running jobs at once. Default: False.
        update_timeout: How long such an update otherwise waits for them. Default: 30 minutes.
        service_role: The role that Batch acts with. Default: Batch's service-linked role.
        enabled: Whether it takes jobs from its queues. Default: True.
        delete_job_queues: Whether a delete also deletes the queues that are still attached, which ends their jobs.
            Otherwise it fails and names them. Default: False.
        restore_service_role: Whether a delete brings back a `service_role` that was deleted, for the time of the
            teardown. Default: False.
        tags: Added to those from `Tags.of()` and the stack. Default: none.
        prune_tags: Whether tags that others added are removed. Default: False.
        removal_policy: A retained one keeps the roles and security groups that were made for it. Default: DESTROY.
        timeout: How long one create, update or delete may take. An hour is accepted, but CloudFormation's own limit
            leaves 55 minutes. Default: 55 minutes.
        adopt: The name, id or ARN of an existing one to take over. While it is set, a delete only releases it.
            Default: make one.
        moved_from: The id or path that this construct had before, in the same stack. Default: it has not moved.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        security_groups: Sequence[ec2.ISecurityGroup] | None = None,
        compute_environment_name: str | None = None,
        spot: bool = False,
        spot_bid_percentage: int | None = None,
        instance_types: Sequence[ec2.InstanceType | str] | None = None,
        allocation_strategy: batch.AllocationStrategy | None = None,
        min_vcpus: int = 0,
        max_vcpus: int = 4,
        launch_template: ec2.ILaunchTemplate | None = None,
        image_type: batch.EcsMachineImageType | None = None,
        instance_role: iam.IRole | None = None,
        instance_profile: iam.IInstanceProfile | None = None,
        instance_tags: Mapping[str, str] | None = None,
        terminate_on_update: bool = False,
        update_timeout: Duration | None = None,
        service_role: iam.IRole | None = None,
        enabled: bool = True,
        delete_job_queues: bool = False,
        restore_service_role: bool = False,
        tags: Mapping[str, str] | None = None,
        prune_tags: bool = False,
        removal_policy: RemovalPolicy | None = None,
        timeout: Duration | None = None,
        adopt: str | None = None,
        moved_from: str | None = None,
    ) -> None:
        super().__init__(
            scope,
            id,
            tags=tags,
            prune_tags=prune_tags,
            removal_policy=removal_policy,
            timeout=timeout,
            adopt=adopt,
            moved_from=moved_from,
        )
        self._expect(
            instance_types=(instance_types, [object]),
            allocation_strategy=(allocation_strategy, batch.AllocationStrategy),
            image_type=(image_type, batch.EcsMachineImageType),
            launch_template=(launch_template, ec2.ILaunchTemplate),
            instance_role=(instance_role, iam.IRole),
            instance_profile=(instance_profile, iam.IInstanceProfile),
            instance_tags=(instance_tags, Mapping),
        )
        # The spec cannot tell this from the role's ARN, which is a token.
        if isinstance(service_role, iam.Role) and (terminate_on_update is True or update_timeout):
            prop = "update_timeout" if update_timeout else "terminate_on_update"
            raise self._invalid(f"{prop} is given, {NO_UPDATE_POLICY}")
        self._instance_role, profile = instance_identity(self, instance_role, instance_profile, _INSTANCE_POLICY)
        # The environment does not wait for this role's policies, so they may refer to it and to its queues.
        self._allow_passing(self._instance_role)
        # A token may turn out either way, and BEST_FIT_PROGRESSIVE suits both markets.
        usual_strategy = "SPOT_PRICE_CAPACITY_OPTIMIZED" if spot in (True, "true") else "BEST_FIT_PROGRESSIVE"
        self._declare_environment(
            service_role,
            capacity=EC2,
            compute_environment_name=compute_environment_name,
            enabled=enabled,
            delete_job_queues=delete_job_queues,
            restore_service_role=restore_service_role,
            spot=spot,
            spot_bid_percentage=spot_bid_percentage,
            instance_types=instance_types and [instance_type_name(one) for one in instance_types],
            allocation_strategy=allocation_strategy.name if allocation_strategy else usual_strategy,
            min_vcpus=min_vcpus,
            max_vcpus=max_vcpus,
            launch_template=launch_template and _template_values(launch_template),
            image_type=image_type and image_type.name,
            instance_profile=profile.instance_profile_arn,
            instance_tags=instance_tags,
            terminate_on_update=terminate_on_update,
            update_timeout=self._whole(update_timeout, "update_timeout", "minutes"),
            **self._network(vpc, vpc_subnets, security_groups),
        )

    @property
    def instance_role(self) -> iam.IRole:
        """The role of the instances. Jobs have roles of their own."""
        return self._instance_role

    @property
    def grant_principal(self) -> iam.IPrincipal:
        """Grants to the environment go to its instance role."""
        return self._instance_role


def _template_values(template: ec2.ILaunchTemplate) -> dict[str, Any]:
    # The version is a number that changes with the template. Batch would not notice a new $Latest by itself.
    by_id = template.launch_template_id
    return {"id": by_id, "name": None if by_id else template.launch_template_name, "version": template.version_number}
