"""What the handler may do to ECS."""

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
    has_lost_only_that = {"Null": {f"aws:ResourceTag/{STACK}": "true", f"aws:ResourceTag/{REQUEST}": "false"}}
    changes = [f"ecs:{operation}" for operation in (*update_operations(EcsClusterModel), "DeleteCluster")]
    return [
        Grant(["ecs:ListClusters", "ecs:ListServices", "ecs:ListTasks"]),
        # Without a tag condition, or a missing cluster and a foreign one would both read as AccessDenied.
        Grant(
            ["ecs:DescribeClusters", "ecs:ListContainerInstances", "ecs:DescribeServices"],
            [*clusters, scope.arn("ecs", "service/*")],
        ),
        # UpdateCluster must repeat a key that someone else has set, or the cluster would lose it.
        Grant(
            ["ecs:DescribeCapacityProviders", "kms:DescribeKey"],
            [scope.arn("ecs", "capacity-provider/*"), scope.arn("kms", "key/*")],
        ),
        Grant(["ecs:CreateCluster"], clusters, scope.if_request_has_stack_tag),
        Grant(["ecs:TagResource"], clusters, on_create),
        # To put back the marker that every other write depends on.
        Grant(["ecs:TagResource"], clusters, {**scope.if_request_has_stack_tag, **has_lost_only_that}),
        Grant([*changes, "ecs:TagResource", "ecs:UntagResource"], clusters, scope.if_owned_by_stack),
        scope.service_linked_role("ecs"),
    ]


def drain(scope: Scope) -> list[Grant]:
    return [
        # Services and tasks do not carry their cluster's tags, and an exact name would be gone from the policy by
        # the time a renamed cluster is drained. The handler checks the cluster's markers first.
        Grant(["ecs:DeleteService", "ecs:StopTask"], [scope.arn("ecs", "service/*"), scope.arn("ecs", "task/*")]),
        Grant(["ecs:DeregisterContainerInstance"], [scope.arn("ecs", "cluster/*")], scope.if_owned_by_stack),
        # To ask which stack holds a service. The request names no stack.
        Grant(["cloudformation:DescribeStackResources"]),
    ]


def check_removal(scope: Scope) -> list[Grant]:
    clusters = [scope.arn("ecs", "cluster/*")]
    return [
        Grant(["ecs:ListServices", "ecs:ListTasks"]),
        Grant(["ecs:DescribeClusters", "ecs:ListContainerInstances"], clusters),
    ]


def lift_scale_in_protection(scope: Scope) -> list[Grant]:
    of_this_stack = {"StringEquals": {f"aws:ResourceTag/{CLOUDFORMATION_STACK_TAG}": scope.stack_id}}
    return [
        Grant(["autoscaling:DescribeAutoScalingGroups"]),
        Grant(["autoscaling:SetInstanceProtection"], [scope.arn("autoscaling", "autoScalingGroup:*")], of_this_stack),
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
        # A repair that fails looks for leftovers, and names the services that keep a provider attached.
        Grant(["ecs:ListClusters", "ecs:ListServices"]),
        Grant(["ecs:DescribeServices"], [scope.arn("ecs", "service/*")]),
        *use_keys([f"arn:{scope.partition}:kms:{scope.region}:*:key/*"]),
    ]
