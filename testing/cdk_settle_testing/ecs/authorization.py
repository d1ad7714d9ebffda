"""The IAM permissions that each ECS operation requires."""

from collections.abc import Iterator
from typing import Any

from cdk_settle_testing.core.cloud_access import CloudAccess
from cdk_settle_testing.iam.policy import RequiredPermission, as_list
from cdk_settle_testing.iam.rules import (
    AuthorizationRule,
    CallToAuthorize,
    ServiceIamRules,
    require_action_on_all_resources,
    require_action_on_named_resource,
)


def _cluster_arn(call: CallToAuthorize) -> str:
    return call.arn("cluster", call.params.get("cluster", "default"))


def _iam_rule_for_resource_in_cluster(kind: str, key: str) -> AuthorizationRule:
    def rule(call: CallToAuthorize) -> Iterator[RequiredPermission]:
        parent = f"{kind}/{_cluster_arn(call).rpartition('/')[2]}"
        for name in as_list(call.params[key]):
            yield call.required_permission(call.arn(parent, name), {"ecs:cluster": _cluster_arn(call)})

    return rule


def list_services_or_tasks_permissions(call: CallToAuthorize) -> Iterator[RequiredPermission]:
    yield call.required_permission("*", {"ecs:cluster": _cluster_arn(call)})


def _describe_kms_key_permissions(call: CallToAuthorize) -> Iterator[RequiredPermission]:
    for section in call.params.get("configuration", {}).values():
        for key in filter(None, (section.get("kmsKeyId"), section.get("fargateEphemeralStorageKmsKeyId"))):
            yield RequiredPermission(
                "kms:DescribeKey", key if key.startswith("arn:") else call.cloud.arn("kms", f"key/{key}")
            )


def _create_cluster_permissions(call: CallToAuthorize) -> Iterator[RequiredPermission]:
    cluster = call.arn("cluster", call.params.get("clusterName", "default"))
    yield call.required_permission(cluster)
    yield from call.tag_on_create_permissions("ecs:TagResource", cluster, {"ecs:CreateAction": "CreateCluster"})
    yield from _describe_kms_key_permissions(call)
    yield from call.service_linked_role_permissions("ecs.amazonaws.com", "AWSServiceRoleForECS")


def _update_cluster_permissions(call: CallToAuthorize) -> Iterator[RequiredPermission]:
    yield call.required_permission(_cluster_arn(call))
    yield from _describe_kms_key_permissions(call)


def _read_resource_tags(cloud: CloudAccess, arn: str) -> Any:
    if ":cluster/" not in arn:
        return cloud.client("ecs").list_tags_for_resource(resourceArn=arn).get("tags")
    clusters = cloud.client("ecs").describe_clusters(clusters=[arn], include=["TAGS"])["clusters"]
    return next((one.get("tags") for one in clusters if one["status"] != "INACTIVE"), None)


ECS_IAM_AUTHORIZATION_RULES = ServiceIamRules(
    prefix="ecs",
    read_resource_tags=_read_resource_tags,
    rules={
        "CreateCluster": _create_cluster_permissions,
        "UpdateCluster": _update_cluster_permissions,
        "DescribeClusters": require_action_on_named_resource("cluster", "clusters", "default"),
        "UpdateClusterSettings PutClusterCapacityProviders DeleteCluster": require_action_on_named_resource(
            "cluster", "cluster"
        ),
        "ListContainerInstances DeregisterContainerInstance": require_action_on_named_resource(
            "cluster", "cluster", "default"
        ),
        "TagResource UntagResource ListTagsForResource": require_action_on_named_resource("cluster", "resourceArn"),
        "ListClusters ListAccountSettings": require_action_on_all_resources,
        "ListServices ListTasks": list_services_or_tasks_permissions,
        "DescribeServices": _iam_rule_for_resource_in_cluster("service", "services"),
        "UpdateService DeleteService": _iam_rule_for_resource_in_cluster("service", "service"),
        "DescribeTasks": _iam_rule_for_resource_in_cluster("task", "tasks"),
        "StopTask": _iam_rule_for_resource_in_cluster("task", "task"),
        "DescribeContainerInstances UpdateContainerInstancesState": _iam_rule_for_resource_in_cluster(
            "container-instance", "containerInstances"
        ),
        "DescribeCapacityProviders": require_action_on_named_resource("capacity-provider", "capacityProviders"),
        "DeleteCapacityProvider": require_action_on_named_resource("capacity-provider", "capacityProvider"),
    },
)
