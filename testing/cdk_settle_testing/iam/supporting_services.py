"""The IAM permissions that calls to EC2, IAM and the other services without a `Service` descriptor require."""

import re
from collections.abc import Iterator
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_testing.core.cloud_access import CloudAccess
from cdk_settle_testing.iam.policy import Permission
from cdk_settle_testing.iam.rules import (
    Authorization,
    CallToAuthorize,
    on_all_resources,
    on_parameter,
)


def _on_auto_scaling_group(call: CallToAuthorize) -> Iterator[Permission]:
    name = call.params["AutoScalingGroupName"]
    yield call.permission(call.cloud.arn("autoscaling", f"autoScalingGroup:id:autoScalingGroupName/{name}"))


def _get_secret_value(call: CallToAuthorize) -> Iterator[Permission]:
    name = call.params["SecretId"]
    try:
        secret = call.cloud.client("secretsmanager").describe_secret(SecretId=name)
    except ClientError:
        secret = {"ARN": name if re.search(r"-\w{6}$", name) else f"{name}-absent"}
    yield call.permission(secret["ARN"])
    if key := secret.get("KmsKeyId"):
        yield Permission("kms:Decrypt", key, {"kms:ViaService": f"secretsmanager.{call.cloud.region}.amazonaws.com"})


def _put_metric_data(call: CallToAuthorize) -> Iterator[Permission]:
    yield call.permission("*", {"cloudwatch:namespace": call.params["Namespace"]})


def _publish_to_topic(call: CallToAuthorize) -> Iterator[Permission]:
    """Yield sns:Publish, and the use of the topic's KMS key ("Managing encryption keys" in the SNS guide)."""
    name = call.params["TopicArn"]
    topic = name if name.startswith("arn:") else call.cloud.arn("sns", name)
    yield call.permission(topic)
    try:
        attributes = call.cloud.client("sns").get_topic_attributes(TopicArn=topic)["Attributes"]
    except ClientError:
        return
    # The AWS managed key for SNS needs no permission, because its key policy allows the whole account.
    if (key := attributes.get("KmsMasterKeyId")) and not key.endswith("alias/aws/sns"):
        arn = call.cloud.client("kms").describe_key(KeyId=key)["KeyMetadata"]["Arn"]
        via = f"sns.{call.cloud.region}.amazonaws.com"
        context = {"kms:ViaService": via, "kms:EncryptionContext:aws:sns:topicArn": topic}
        yield from (Permission(action, arn, context) for action in ("kms:GenerateDataKey", "kms:Decrypt"))


def _create_role(call: CallToAuthorize) -> Iterator[Permission]:
    role = call.cloud.arn("iam", f"role{call.params.get('Path', '/')}{call.params['RoleName']}")
    yield call.permission(role, {"iam:PermissionsBoundary": call.params.get("PermissionsBoundary", [])})
    yield from call.tag_on_create("iam:TagRole", role)


def _on_role(call: CallToAuthorize) -> Iterator[Permission]:
    yield call.permission(call.iam.role_arn(call.params["RoleName"]))


def _on_role_with_boundary(call: CallToAuthorize) -> Iterator[Permission]:
    name = call.params["RoleName"]
    context = {"iam:PermissionsBoundary": call.iam.boundary(name), "iam:PolicyARN": call.params.get("PolicyArn")}
    yield call.permission(call.iam.role_arn(name), {key: value for key, value in context.items() if value})


def _on_instance_profile(call: CallToAuthorize) -> Iterator[Permission]:
    name = call.params["InstanceProfileName"]
    profile = call.iam.profile(name)
    yield call.permission(profile["Arn"] if profile else call.arn("instance-profile", name))


def _auto_scaling_tags(cloud: CloudAccess, arn: str) -> Any:
    filters = [{"Name": "auto-scaling-group", "Values": [arn.rpartition("/")[2]]}]
    return cloud.client("autoscaling").describe_tags(Filters=filters)["Tags"]


def _ec2_tags(cloud: CloudAccess, arn: str) -> Any:
    if ":security-group/" not in arn:
        return None
    return (
        cloud.client("ec2").describe_security_groups(GroupIds=[arn.rpartition("/")[2]])["SecurityGroups"][0].get("Tags")
    )


def _iam_tags(cloud: CloudAccess, arn: str) -> Any:
    return (
        cloud.client("iam").get_role(RoleName=arn.rpartition("/")[2])["Role"].get("Tags") if ":role/" in arn else None
    )


AUTHORIZATIONS = {
    "autoscaling": Authorization(
        prefix="autoscaling",
        read_tags=_auto_scaling_tags,
        rules={"DescribeAutoScalingGroups": on_all_resources, "SetInstanceProtection": _on_auto_scaling_group},
    ),
    "ec2": Authorization(
        prefix="ec2",
        read_tags=_ec2_tags,
        denial=("UnauthorizedOperation", 403),
        rules={
            "DescribeVpcs DescribeSubnets DescribeRouteTables DescribeSecurityGroups DescribeSecurityGroupRules"
            " DescribeNetworkInterfaces DescribeInstances DescribeVpcEndpoints DescribeAvailabilityZones"
            " DescribeLaunchTemplates DescribeLaunchTemplateVersions": on_all_resources,
            "RevokeSecurityGroupIngress RevokeSecurityGroupEgress": on_parameter("security-group", "GroupId"),
        },
    ),
    "iam": Authorization(
        prefix="iam",
        read_tags=_iam_tags,
        denial=("AccessDenied", 403),
        rules={
            "CreateRole": _create_role,
            "GetRole AttachRolePolicy DetachRolePolicy DeleteRole": _on_role_with_boundary,
            "TagRole UntagRole ListRoleTags ListAttachedRolePolicies": _on_role,
            "GetInstanceProfile": _on_instance_profile,
        },
    ),
    "cloudwatch": Authorization(
        prefix="cloudwatch",
        denial=("AccessDenied", 403),
        rules={"PutMetricData": _put_metric_data, "GetMetricStatistics": on_all_resources},
    ),
    "sns": Authorization(prefix="sns", denial=("AuthorizationError", 403), rules={"Publish": _publish_to_topic}),
    "secretsmanager": Authorization(prefix="secretsmanager", rules={"GetSecretValue": _get_secret_value}),
    "servicediscovery": Authorization(prefix="servicediscovery", rules={"ListNamespaces": on_all_resources}),
}
