"""The IAM permissions that each EMR operation requires."""

from collections.abc import Iterator
from typing import Any

from cdk_settle_testing.core.cloud_access import CloudAccess
from cdk_settle_testing.iam.policy import Permission
from cdk_settle_testing.iam.rules import Authorization, CallToAuthorize, on_all_resources, on_parameter


def run_job_flow(call: CallToAuthorize) -> Iterator[Permission]:
    yield call.permission("*")
    yield from call.tag_on_create("elasticmapreduce:AddTags", call.arn("cluster", "*"))
    yield from call.pass_role(call.params.get("ServiceRole"), "elasticmapreduce.amazonaws.com")
    yield from call.pass_role(call.params.get("AutoScalingRole"), "application-autoscaling.amazonaws.com")
    yield from call.pass_profile(call.params.get("JobFlowRole"))
    yield from call.create_linked_role("elasticmapreduce.amazonaws.com", "AWSServiceRoleForEMRCleanup")


def _read_tags(cloud: CloudAccess, arn: str) -> Any:
    if ":cluster/" not in arn:
        return None
    return cloud.client("emr").describe_cluster(ClusterId=arn.rpartition("/")[2])["Cluster"].get("Tags")


AUTHORIZATION = Authorization(
    prefix="elasticmapreduce",
    read_tags=_read_tags,
    has_own_request_tag_key=True,
    rules={
        "RunJobFlow": run_job_flow,
        "ListClusters DescribeReleaseLabel ListReleaseLabels DescribeSecurityConfiguration": on_all_resources,
        "DescribeCluster DescribeStep ListSteps ListBootstrapActions ListInstances ListInstanceGroups"
        " ListInstanceFleets ModifyCluster ModifyInstanceGroups ModifyInstanceFleet AddInstanceFleet CancelSteps"
        " GetAutoTerminationPolicy PutAutoTerminationPolicy RemoveAutoTerminationPolicy"
        " GetManagedScalingPolicy PutManagedScalingPolicy RemoveManagedScalingPolicy"
        " PutAutoScalingPolicy RemoveAutoScalingPolicy": on_parameter("cluster", "ClusterId"),
        "AddInstanceGroups AddJobFlowSteps": on_parameter("cluster", "JobFlowId"),
        "SetTerminationProtection SetKeepJobFlowAliveWhenNoSteps SetUnhealthyNodeReplacement SetVisibleToAllUsers"
        " TerminateJobFlows": on_parameter("cluster", "JobFlowIds"),
        "AddTags RemoveTags": on_parameter("cluster", "ResourceId"),
    },
)
