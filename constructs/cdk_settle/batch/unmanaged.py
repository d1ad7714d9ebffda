"""The unmanaged compute environment construct."""

from __future__ import annotations

from collections.abc import Mapping

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle_handlers.kinds.batch.iam import SERVICE_POLICY
from cdk_settle_handlers.kinds.batch.rules import UNMANAGED

from .environment import BatchEnvironment


class BatchUnmanagedEnvironment(BatchEnvironment):
    """A Batch compute environment whose instances you register yourself, with the cluster at `ecs_cluster_arn`.

    Args:
        compute_environment_name: Up to 128 letters, digits, hyphens and underscores. Default: generated.
        unmanaged_vcpus: The vCPUs that fair-share scheduling may count on. Default: 4.
        service_role: The role that Batch acts with. Default: a new one, with the AWSBatchServiceRole policy.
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
        compute_environment_name: str | None = None,
        unmanaged_vcpus: int = 4,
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
        # Batch falls back on its service-linked role only for managed environments.
        role = service_role or self._own(
            iam.Role(
                self,
                "ServiceRole",
                assumed_by=iam.ServicePrincipal("batch.amazonaws.com"),
                managed_policies=[iam.ManagedPolicy.from_aws_managed_policy_name(SERVICE_POLICY)],
            )
        )
        self._declare_environment(
            role,
            capacity=UNMANAGED,
            compute_environment_name=compute_environment_name,
            enabled=enabled,
            delete_job_queues=delete_job_queues,
            restore_service_role=restore_service_role,
            unmanaged_vcpus=unmanaged_vcpus,
        )
