"""Makes the instances of an Auto Scaling group join a cluster."""

from __future__ import annotations

from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam


def join_cluster(group: autoscaling.AutoScalingGroup, image: ecs.MachineImageType, name: str, arn: str) -> None:
    """The name and ARN must not refer to the cluster resource, which itself refers to the group's provider."""
    if group.os_type is ec2.OperatingSystemType.WINDOWS:
        group.add_user_data("Import-Module ECSTools", f"Initialize-ECSAgent -Cluster '{name}' -EnableTaskIAMRole")
    elif image is ecs.MachineImageType.BOTTLEROCKET:
        group.add_user_data("[settings.ecs]", f'cluster = "{name}"')
    else:
        group.add_user_data(f"echo ECS_CLUSTER={name} >> /etc/ecs/ecs.config")

    on_cluster = ["RegisterContainerInstance", "DeregisterContainerInstance"]
    on_cluster += [f"Submit{what}" for what in ("AttachmentStateChanges", "ContainerStateChange", "TaskStateChange")]
    for statement in (
        iam.PolicyStatement(actions=[f"ecs:{action}" for action in on_cluster], resources=[arn]),
        iam.PolicyStatement(
            actions=["ecs:Poll", "ecs:StartTelemetrySession"],
            resources=["*"],
            conditions={"ArnEquals": {"ecs:cluster": arn}},
        ),
        iam.PolicyStatement(
            actions=[
                "ecs:DiscoverPollEndpoint",
                "ecr:GetAuthorizationToken",
                "logs:CreateLogStream",
                "logs:PutLogEvents",
            ],
            resources=["*"],
        ),
    ):
        group.add_to_role_policy(statement)
