"""The IAM permissions that the provider and a DriftCheck need for Batch compute environments."""

from __future__ import annotations

from collections.abc import Sequence

from ...model.api import update_api_operations
from ...model.iam import IamAllowStatement, IamCondition, StackIamContext
from .model import BATCH_SERVICE_TAG_KEY, ComputeEnvironmentModel

BATCH_SERVICE_ROLE_POLICY = "service-role/AWSBatchServiceRole"

ENVIRONMENT_DELETION_IAM_ACTIONS = (
    "autoscaling:DeleteAutoScalingGroup",
    "autoscaling:DeleteLaunchConfiguration",
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:DescribeLaunchConfigurations",
    "ec2:DeleteLaunchTemplate",
    "ec2:DescribeAccountAttributes",
    "ec2:DescribeInstances",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ecs:DeleteCluster",
    "ecs:DeregisterContainerInstance",
    "ecs:DescribeClusters",
    "ecs:DescribeContainerInstances",
    "ecs:DescribeTasks",
    "ecs:ListClusters",
    "ecs:ListContainerInstances",
    "ecs:ListTasks",
)
"""The actions in the permissions boundary of a Batch service role that the provider recreates.

The actions let Batch delete an environment, but not launch anything or pass a role.
"""

_BATCH_ECS_CLUSTER_NAME_PATTERNS = ("*_Batch_*", "AWSBatch-*")
_BATCH_READ_GRANT = IamAllowStatement(
    ["batch:DescribeComputeEnvironments", "batch:DescribeJobQueues", "batch:ListJobs", "batch:DescribeJobs"]
)


def base(scope: StackIamContext) -> list[IamAllowStatement]:
    environments = [scope.arn("batch", "compute-environment/*")]
    changes = [
        f"batch:{name}" for name in (*update_api_operations(ComputeEnvironmentModel), "DeleteComputeEnvironment")
    ]
    return [
        _BATCH_READ_GRANT,
        IamAllowStatement(
            ["batch:CreateComputeEnvironment", "batch:TagResource"], environments, scope.if_request_has_stack_tag
        ),
        IamAllowStatement(
            [*changes, "batch:TagResource", "batch:UntagResource"], environments, scope.if_owned_by_stack
        ),
        IamAllowStatement(["ecs:DescribeClusters"], _ecs_cluster_arn_patterns(scope, None)),
        scope.allow_service_linked_role("batch"),
    ]


def allow_tagging_ecs_cluster(
    scope: StackIamContext, environment_name: str | None, tag_keys: Sequence[str] | None
) -> list[IamAllowStatement]:
    """Allow copying an environment's tags to its ECS cluster. An argument is None if it is unknown at synth.

    An update changes this policy before it removes a tag, so UntagResource cannot be limited to the declared keys.
    """
    clusters = _ecs_cluster_arn_patterns(scope, environment_name)
    not_reserved = {"ForAllValues:StringNotLike": {"aws:TagKeys": ["settle:*", BATCH_SERVICE_TAG_KEY]}}
    if tag_keys is None:
        return [IamAllowStatement(["ecs:TagResource", "ecs:UntagResource"], clusters, not_reserved)]
    declared = {"ForAllValues:StringEquals": {"aws:TagKeys": sorted(tag_keys)}}
    tagging = [IamAllowStatement(["ecs:TagResource"], clusters, declared)] if tag_keys else []
    return [*tagging, IamAllowStatement(["ecs:UntagResource"], clusters, not_reserved)]


def allow_undoing_adoption(scope: StackIamContext) -> list[IamAllowStatement]:
    """Allow tagging any ECS cluster of Batch, so that a rollback can restore tags after losing the narrower policy."""
    return allow_tagging_ecs_cluster(scope, None, None)


def _ecs_cluster_arn_patterns(scope: StackIamContext, environment_name: str | None) -> list[str]:
    """Return ARN patterns for both formats in which Batch has named an environment's ECS cluster."""
    names = (f"{environment_name}_Batch_*", f"AWSBatch-{environment_name}-*")
    return [
        scope.arn("ecs", f"cluster/{name}")
        for name in (names if environment_name else _BATCH_ECS_CLUSTER_NAME_PATTERNS)
    ]


def check_removal(scope: StackIamContext) -> list[IamAllowStatement]:
    return [_BATCH_READ_GRANT, IamAllowStatement(["ecs:DescribeClusters"], [scope.arn("ecs", "cluster/*")])]


def allow_default_vpc_lookup() -> list[IamAllowStatement]:
    return [IamAllowStatement(["ec2:DescribeVpcs", "ec2:DescribeSubnets", "ec2:DescribeSecurityGroups"])]


def allow_reading_launch_templates() -> list[IamAllowStatement]:
    return [IamAllowStatement(["ec2:DescribeLaunchTemplateVersions"])]


def allow_passing_roles(role_arns: list[str]) -> list[IamAllowStatement]:
    # iam:PassRole has no iam:PassedToService condition here, as in AWS's own policies for Batch.
    return [IamAllowStatement(["iam:PassRole"], role_arns)]


def allow_setting_capacity_tags(scope: StackIamContext) -> list[IamAllowStatement]:
    """SetCapacityTags is checked only within a create or update call, so the tag conditions on those calls limit it."""
    return [IamAllowStatement(["batch:SetCapacityTags"], [scope.arn("batch", "compute-environment/*")])]


def allow_managing_eks_access_entry(
    scope: StackIamContext, cluster_arn: str, cluster_name: str
) -> list[IamAllowStatement]:
    """Batch creates its EKS access entry with the caller's credentials.

    The conditions allow only Batch's own role and access policy.
    """
    role = "AWSServiceRoleForBatch"
    principal = f"arn:{scope.partition}:iam::{scope.account}:role/aws-service-role/batch.amazonaws.com/{role}"
    entries = [scope.arn("eks", f"access-entry/{cluster_name}/role/{scope.account}/{role}/*")]
    policy = f"arn:{scope.partition}:eks::aws:cluster-access-policy/AWSBatchClusterPolicy"
    return [
        IamAllowStatement(["eks:DescribeCluster"], [cluster_arn]),
        IamAllowStatement(["eks:CreateAccessEntry"], [cluster_arn], {"StringEquals": {"eks:principalArn": principal}}),
        IamAllowStatement(["eks:AssociateAccessPolicy"], entries, {"StringEquals": {"eks:policyArn": policy}}),
        IamAllowStatement(["eks:DescribeAccessEntry", "eks:DeleteAccessEntry"], entries),
    ]


def allow_deleting_job_queues(scope: StackIamContext) -> list[IamAllowStatement]:
    resources = [scope.arn("batch", "job-queue/*")]
    return [IamAllowStatement(["batch:UpdateJobQueue", "batch:DeleteJobQueue"], resources)]


def allow_restoring_service_role(scope: StackIamContext, role_arn: str, boundary_arn: str) -> list[IamAllowStatement]:
    """Allow recreating a deleted Batch service role, but only with a permissions boundary.

    The boundary prevents privilege escalation, because IAM cannot restrict a new role's trust policy.
    """
    role = [role_arn]
    ours, marked = scope.if_owned_by_stack["StringEquals"], scope.if_request_has_stack_tag["StringEquals"]
    bounded = {"iam:PermissionsBoundary": boundary_arn}
    pinned = {"iam:PolicyARN": f"arn:{scope.partition}:iam::aws:policy/{BATCH_SERVICE_ROLE_POLICY}"}
    return [
        IamAllowStatement(["iam:GetRole"], role),
        IamAllowStatement(["iam:CreateRole"], role, {"StringEquals": {**bounded, **marked}}),
        IamAllowStatement(["iam:TagRole"], role, scope.if_request_has_stack_tag),
        IamAllowStatement(
            ["iam:AttachRolePolicy", "iam:DetachRolePolicy"], role, {"StringEquals": {**bounded, **pinned, **ours}}
        ),
        IamAllowStatement(["iam:DeleteRole"], role, scope.if_owned_by_stack),
    ]


def check_drift(scope: StackIamContext) -> list[IamAllowStatement]:
    return [
        IamAllowStatement(["batch:DescribeComputeEnvironments"]),
        IamAllowStatement(["ecs:DescribeClusters"], [scope.arn("ecs", "cluster/*")]),
        *allow_default_vpc_lookup(),
        *allow_reading_launch_templates(),
    ]


def repair_drift(scope: StackIamContext, if_owned_by_stack: IamCondition) -> list[IamAllowStatement]:
    writes = ["batch:TagResource", "batch:UntagResource", "batch:UpdateComputeEnvironment"]
    return [IamAllowStatement(writes, [scope.arn("batch", "compute-environment/*")], if_owned_by_stack)]
