"""The Fargate compute environment construct."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle_handlers.kinds.batch.rules import FARGATE

from .environment import BatchManagedEnvironment


class BatchFargateEnvironment(BatchManagedEnvironment):
    """A Batch compute environment on Fargate, whose tags change in place and which recovers from INVALID.

    Args:
        vpc: Where its jobs run. Default: the default VPC, which the handler finds at deploy time.
        vpc_subnets: Which subnets its jobs use. Default: the private subnets of `vpc`.
        security_groups: Of its jobs. Default: a new one in `vpc`, or without a `vpc` the default VPC's default group.
        compute_environment_name: Up to 128 letters, digits, hyphens and underscores. Default: generated.
        spot: Whether it uses Fargate Spot. Default: False.
        max_vcpus: The most vCPUs that its jobs may use at once. Default: 4.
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
        max_vcpus: int = 4,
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
        self._declare_environment(
            service_role,
            capacity=FARGATE,
            compute_environment_name=compute_environment_name,
            enabled=enabled,
            delete_job_queues=delete_job_queues,
            restore_service_role=restore_service_role,
            spot=spot,
            max_vcpus=max_vcpus,
            **self._network(vpc, vpc_subnets, security_groups),
        )
