"""The IAM permissions that the provider and a DriftCheck need for Batch compute environments."""

from __future__ import annotations

from collections.abc import Sequence

from ...model.api import update_operations
from ...model.iam import Condition, Grant, Scope
from .model import ComputeEnvironmentModel

SERVICE_POLICY = "service-role/AWSBatchServiceRole"

TEARDOWN_ACTIONS = (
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
"""The actions in a restored service role's permissions boundary.

They can delete an environment, but cannot launch anything or pass a role.
"""

_ANY_ECS_CLUSTER_NAMES = ("*_Batch_*", "AWSBatch-*")
_READS = Grant(["batch:DescribeComputeEnvironments", "batch:DescribeJobQueues", "batch:ListJobs", "batch:DescribeJobs"])


def base(scope: Scope) -> list[Grant]:
    environments = [scope.arn("batch", "compute-environment/*")]
    changes = [f"batch:{name}" for name in (*update_operations(ComputeEnvironmentModel), "DeleteComputeEnvironment")]
    return [
        _READS,
        Grant(["batch:CreateComputeEnvironment", "batch:TagResource"], environments, scope.if_request_has_stack_tag),
        Grant([*changes, "batch:TagResource", "batch:UntagResource"], environments, scope.if_owned_by_stack),
        Grant(["ecs:DescribeClusters"], _ecs_clusters(scope, None)),
        scope.service_linked_role("batch"),
    ]


def tag_ecs_cluster(scope: Scope, environment_name: str | None, tag_keys: Sequence[str] | None) -> list[Grant]:
    """To copy an environment's tags to the ECS cluster that Batch creates. None stands for an unknown name or keys.

    An update changes this policy before it removes a tag, so UntagResource cannot be limited to the declared keys.
    """
    clusters = _ecs_clusters(scope, environment_name)
    not_reserved = {"ForAllValues:StringNotLike": {"aws:TagKeys": ["settle:*", "AWSBatchServiceTag"]}}
    if tag_keys is None:
        return [Grant(["ecs:TagResource", "ecs:UntagResource"], clusters, not_reserved)]
    declared = {"ForAllValues:StringEquals": {"aws:TagKeys": sorted(tag_keys)}}
    tagging = [Grant(["ecs:TagResource"], clusters, declared)] if tag_keys else []
    return [*tagging, Grant(["ecs:UntagResource"], clusters, not_reserved)]


def _ecs_clusters(scope: Scope, environment_name: str | None) -> list[str]:
    """Batch has named the ECS cluster of an environment in both of these ways."""
    names = (f"{environment_name}_Batch_*", f"AWSBatch-{environment_name}-*")
    return [scope.arn("ecs", f"cluster/{name}") for name in (names if environment_name else _ANY_ECS_CLUSTER_NAMES)]


def check_removal(scope: Scope) -> list[Grant]:
    return [_READS, Grant(["ecs:DescribeClusters"], [scope.arn("ecs", "cluster/*")])]


def find_default_network() -> list[Grant]:
    return [Grant(["ec2:DescribeVpcs", "ec2:DescribeSubnets", "ec2:DescribeSecurityGroups"])]


def read_launch_templates() -> list[Grant]:
    return [Grant(["ec2:DescribeLaunchTemplateVersions"])]


def pass_roles(role_arns: list[str]) -> list[Grant]:
    # AWS's own Batch policies set no iam:PassedToService condition for these roles.
    return [Grant(["iam:PassRole"], role_arns)]


def set_capacity_tags(scope: Scope) -> list[Grant]:
    """SetCapacityTags is checked only within a create or update call, so the tag conditions on those calls limit it."""
    return [Grant(["batch:SetCapacityTags"], [scope.arn("batch", "compute-environment/*")])]


def join_eks_cluster(scope: Scope, cluster_arn: str, cluster_name: str) -> list[Grant]:
    """Batch creates its EKS access entry with the caller's credentials.

    The conditions allow only Batch's own role and access policy.
    """
    role = "AWSServiceRoleForBatch"
    principal = f"arn:{scope.partition}:iam::{scope.account}:role/aws-service-role/batch.amazonaws.com/{role}"
    entries = [scope.arn("eks", f"access-entry/{cluster_name}/role/{scope.account}/{role}/*")]
    policy = f"arn:{scope.partition}:eks::aws:cluster-access-policy/AWSBatchClusterPolicy"
    return [
        Grant(["eks:DescribeCluster"], [cluster_arn]),
        Grant(["eks:CreateAccessEntry"], [cluster_arn], {"StringEquals": {"eks:principalArn": principal}}),
        Grant(["eks:AssociateAccessPolicy"], entries, {"StringEquals": {"eks:policyArn": policy}}),
        Grant(["eks:DescribeAccessEntry", "eks:DeleteAccessEntry"], entries),
    ]


def delete_job_queues(scope: Scope) -> list[Grant]:
    resources = [scope.arn("batch", "job-queue/*")]
    return [Grant(["batch:UpdateJobQueue", "batch:DeleteJobQueue"], resources)]


def restore_service_role(scope: Scope, role_arn: str, boundary_arn: str) -> list[Grant]:
    """IAM cannot restrict a new role's trust policy, so the permissions boundary prevents privilege escalation."""
    role = [role_arn]
    ours, marked = scope.if_owned_by_stack["StringEquals"], scope.if_request_has_stack_tag["StringEquals"]
    bounded = {"iam:PermissionsBoundary": boundary_arn}
    pinned = {"iam:PolicyARN": f"arn:{scope.partition}:iam::aws:policy/{SERVICE_POLICY}"}
    return [
        Grant(["iam:GetRole"], role),
        Grant(["iam:CreateRole"], role, {"StringEquals": {**bounded, **marked}}),
        Grant(["iam:TagRole"], role, scope.if_request_has_stack_tag),
        Grant(["iam:AttachRolePolicy", "iam:DetachRolePolicy"], role, {"StringEquals": {**bounded, **pinned, **ours}}),
        Grant(["iam:DeleteRole"], role, scope.if_owned_by_stack),
    ]


def check_drift(scope: Scope) -> list[Grant]:
    return [
        Grant(["batch:DescribeComputeEnvironments"]),
        Grant(["ecs:DescribeClusters"], [scope.arn("ecs", "cluster/*")]),
        *find_default_network(),
        *read_launch_templates(),
    ]


def repair_drift(scope: Scope, if_owned_by_stack: Condition) -> list[Grant]:
    writes = ["batch:TagResource", "batch:UntagResource", "batch:UpdateComputeEnvironment"]
    return [Grant(writes, [scope.arn("batch", "compute-environment/*")], if_owned_by_stack)]
