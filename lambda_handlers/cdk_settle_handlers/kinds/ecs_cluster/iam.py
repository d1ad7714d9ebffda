"""The IAM permissions that the provider and a DriftCheck need for ECS clusters."""

from __future__ import annotations

from ...model.api import update_api_operations
from ...model.iam import IamAllowStatement, IamCondition, StackIamContext
from ...model.markers import CLOUDFORMATION_STACK_TAG, REQUEST_ID_TAG, STACK_ID_TAG
from .model import EcsClusterModel


def base(scope: StackIamContext) -> list[IamAllowStatement]:
    clusters = [scope.arn("ecs", "cluster/*")]
    on_create = {
        "StringEquals": {**scope.if_request_has_stack_tag["StringEquals"], "ecs:CreateAction": "CreateCluster"}
    }
    lacks_only_stack_tag = {
        "Null": {f"aws:ResourceTag/{STACK_ID_TAG}": "true", f"aws:ResourceTag/{REQUEST_ID_TAG}": "false"}
    }
    changes = [f"ecs:{operation}" for operation in (*update_api_operations(EcsClusterModel), "DeleteCluster")]
    return [
        IamAllowStatement(["ecs:ListClusters", "ecs:ListServices", "ecs:ListTasks"]),
        # These reads have no tag condition, since a missing cluster and another owner's cluster would both give
        # AccessDenied.
        IamAllowStatement(
            ["ecs:DescribeClusters", "ecs:ListContainerInstances", "ecs:DescribeServices"],
            [*clusters, scope.arn("ecs", "service/*")],
        ),
        # UpdateCluster must repeat a KMS key that was set outside the stack, or the cluster would lose the key.
        IamAllowStatement(
            ["ecs:DescribeCapacityProviders", "kms:DescribeKey"],
            [scope.arn("ecs", "capacity-provider/*"), scope.arn("kms", "key/*")],
        ),
        IamAllowStatement(["ecs:CreateCluster"], clusters, scope.if_request_has_stack_tag),
        IamAllowStatement(["ecs:TagResource"], clusters, on_create),
        # This statement allows restoring a removed settle:stack tag, which every other write requires.
        IamAllowStatement(["ecs:TagResource"], clusters, {**scope.if_request_has_stack_tag, **lacks_only_stack_tag}),
        IamAllowStatement([*changes, "ecs:TagResource", "ecs:UntagResource"], clusters, scope.if_owned_by_stack),
        scope.allow_service_linked_role("ecs"),
    ]


def allow_draining_cluster(scope: StackIamContext) -> list[IamAllowStatement]:
    return [
        # DeleteService and StopTask cannot be limited by tag or name: services and tasks lack their cluster's tags, and
        # a rename updates the policy before the old cluster is drained. The handler checks the cluster's tags instead.
        IamAllowStatement(
            ["ecs:DeleteService", "ecs:StopTask"], [scope.arn("ecs", "service/*"), scope.arn("ecs", "task/*")]
        ),
        IamAllowStatement(
            ["ecs:DeregisterContainerInstance"], [scope.arn("ecs", "cluster/*")], scope.if_owned_by_stack
        ),
        # This call finds the stack that owns a service. The request names no stack, so the resource must be "*".
        IamAllowStatement(["cloudformation:DescribeStackResources"]),
    ]


def check_removal(scope: StackIamContext) -> list[IamAllowStatement]:
    clusters = [scope.arn("ecs", "cluster/*")]
    return [
        IamAllowStatement(["ecs:ListServices", "ecs:ListTasks"]),
        IamAllowStatement(["ecs:DescribeClusters", "ecs:ListContainerInstances"], clusters),
    ]


def allow_removing_scale_in_protection(scope: StackIamContext) -> list[IamAllowStatement]:
    if_created_by_stack = {"StringEquals": {f"aws:ResourceTag/{CLOUDFORMATION_STACK_TAG}": scope.stack_id}}
    return [
        IamAllowStatement(["autoscaling:DescribeAutoScalingGroups"]),
        IamAllowStatement(
            ["autoscaling:SetInstanceProtection"], [scope.arn("autoscaling", "autoScalingGroup:*")], if_created_by_stack
        ),
    ]


def allow_adopting_cluster(scope: StackIamContext) -> list[IamAllowStatement]:
    return [IamAllowStatement(["ecs:TagResource"], [scope.arn("ecs", "cluster/*")], scope.if_request_has_stack_tag)]


def allow_listing_cloud_map_namespaces() -> list[IamAllowStatement]:
    return [IamAllowStatement(["servicediscovery:ListNamespaces"])]


def allow_describing_kms_keys(key_arns: list[str]) -> list[IamAllowStatement]:
    return [IamAllowStatement(["kms:DescribeKey"], key_arns)]


def check_drift(scope: StackIamContext) -> list[IamAllowStatement]:
    return [
        IamAllowStatement(["ecs:DescribeClusters"], [scope.arn("ecs", "cluster/*")]),
        IamAllowStatement(["ecs:DescribeCapacityProviders"], [scope.arn("ecs", "capacity-provider/*")]),
        *allow_listing_cloud_map_namespaces(),
    ]


def repair_drift(scope: StackIamContext, if_owned_by_stack: IamCondition) -> list[IamAllowStatement]:
    writes = ["ecs:PutClusterCapacityProviders", "ecs:TagResource", "ecs:UntagResource", "ecs:UpdateCluster"]
    return [
        IamAllowStatement(writes, [scope.arn("ecs", "cluster/*")], if_owned_by_stack),
        # After a failed drift repair, these reads find leftover clusters and the services that use a capacity provider.
        IamAllowStatement(["ecs:ListClusters", "ecs:ListServices"]),
        IamAllowStatement(["ecs:DescribeServices"], [scope.arn("ecs", "service/*")]),
        *allow_describing_kms_keys([f"arn:{scope.partition}:kms:{scope.region}:*:key/*"]),
    ]
