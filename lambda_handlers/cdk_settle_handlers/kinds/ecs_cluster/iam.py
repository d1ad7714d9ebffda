"""The IAM permissions that the provider and a DriftCheck need for ECS clusters."""

from __future__ import annotations

from ...model.api import update_operations
from ...model.iam import Condition, Grant, Scope
from ...model.markers import CLOUDFORMATION_STACK_TAG, REQUEST, STACK
from .model import EcsClusterModel


def base(scope: Scope) -> list[Grant]:
    clusters = [scope.arn("ecs", "cluster/*")]
    on_create = {
        "StringEquals": {**scope.if_request_has_stack_tag["StringEquals"], "ecs:CreateAction": "CreateCluster"}
    }
    lacks_only_stack_tag = {"Null": {f"aws:ResourceTag/{STACK}": "true", f"aws:ResourceTag/{REQUEST}": "false"}}
    changes = [f"ecs:{operation}" for operation in (*update_operations(EcsClusterModel), "DeleteCluster")]
    return [
        Grant(["ecs:ListClusters", "ecs:ListServices", "ecs:ListTasks"]),
        # These reads have no tag condition, since a missing cluster and another owner's cluster would both give
        # AccessDenied.
        Grant(
            ["ecs:DescribeClusters", "ecs:ListContainerInstances", "ecs:DescribeServices"],
            [*clusters, scope.arn("ecs", "service/*")],
        ),
        # UpdateCluster must repeat a KMS key that was set outside the stack, or the cluster would lose the key.
        Grant(
            ["ecs:DescribeCapacityProviders", "kms:DescribeKey"],
            [scope.arn("ecs", "capacity-provider/*"), scope.arn("kms", "key/*")],
        ),
        Grant(["ecs:CreateCluster"], clusters, scope.if_request_has_stack_tag),
        Grant(["ecs:TagResource"], clusters, on_create),
        # This grant restores a removed settle:stack tag, on which every other write is conditioned.
        Grant(["ecs:TagResource"], clusters, {**scope.if_request_has_stack_tag, **lacks_only_stack_tag}),
        Grant([*changes, "ecs:TagResource", "ecs:UntagResource"], clusters, scope.if_owned_by_stack),
        scope.service_linked_role("ecs"),
    ]


def drain(scope: Scope) -> list[Grant]:
    return [
        # Services and tasks do not have their cluster's tags, and a renamed cluster's name would leave the policy
        # before the cluster is drained. So the handler, and not IAM, checks the cluster's marker tags.
        Grant(["ecs:DeleteService", "ecs:StopTask"], [scope.arn("ecs", "service/*"), scope.arn("ecs", "task/*")]),
        Grant(["ecs:DeregisterContainerInstance"], [scope.arn("ecs", "cluster/*")], scope.if_owned_by_stack),
        # This call finds the stack that owns a service. The request names no stack, so the resource must be "*".
        Grant(["cloudformation:DescribeStackResources"]),
    ]


def check_removal(scope: Scope) -> list[Grant]:
    clusters = [scope.arn("ecs", "cluster/*")]
    return [
        Grant(["ecs:ListServices", "ecs:ListTasks"]),
        Grant(["ecs:DescribeClusters", "ecs:ListContainerInstances"], clusters),
    ]


def lift_scale_in_protection(scope: Scope) -> list[Grant]:
    if_created_by_stack = {"StringEquals": {f"aws:ResourceTag/{CLOUDFORMATION_STACK_TAG}": scope.stack_id}}
    return [
        Grant(["autoscaling:DescribeAutoScalingGroups"]),
        Grant(
            ["autoscaling:SetInstanceProtection"], [scope.arn("autoscaling", "autoScalingGroup:*")], if_created_by_stack
        ),
    ]


def adopt(scope: Scope) -> list[Grant]:
    return [Grant(["ecs:TagResource"], [scope.arn("ecs", "cluster/*")], scope.if_request_has_stack_tag)]


def find_namespace() -> list[Grant]:
    return [Grant(["servicediscovery:ListNamespaces"])]


def use_keys(key_arns: list[str]) -> list[Grant]:
    return [Grant(["kms:DescribeKey"], key_arns)]


def check_drift(scope: Scope) -> list[Grant]:
    return [
        Grant(["ecs:DescribeClusters"], [scope.arn("ecs", "cluster/*")]),
        Grant(["ecs:DescribeCapacityProviders"], [scope.arn("ecs", "capacity-provider/*")]),
        *find_namespace(),
    ]


def repair_drift(scope: Scope, if_owned_by_stack: Condition) -> list[Grant]:
    writes = ["ecs:PutClusterCapacityProviders", "ecs:TagResource", "ecs:UntagResource", "ecs:UpdateCluster"]
    return [
        Grant(writes, [scope.arn("ecs", "cluster/*")], if_owned_by_stack),
        # A failed repair looks for leftover clusters, and names the services that keep a capacity provider attached.
        Grant(["ecs:ListClusters", "ecs:ListServices"]),
        Grant(["ecs:DescribeServices"], [scope.arn("ecs", "service/*")]),
        *use_keys([f"arn:{scope.partition}:kms:{scope.region}:*:key/*"]),
    ]
