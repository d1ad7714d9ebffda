"""Makes the instances of an Auto Scaling group join a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam


@dataclass(frozen=True)
class EcsAgentConfig:
    """The settings of the ECS agent on a group's instances."""

    cluster_name: str
    image_type: ecs.MachineImageType
    is_spot_draining_enabled: bool
    is_awslogs_enabled_on_windows: bool

    def user_data(self, system: ec2.OperatingSystemType) -> Iterator[str]:
        if system is ec2.OperatingSystemType.WINDOWS:
            return self._windows_user_data()
        return (
            self._bottlerocket_user_data()
            if self.image_type is ecs.MachineImageType.BOTTLEROCKET
            else self._linux_user_data()
        )

    def _linux_user_data(self) -> Iterator[str]:
        yield f"echo ECS_CLUSTER={self.cluster_name} >> /etc/ecs/ecs.config"
        if self.is_spot_draining_enabled:
            yield "echo ECS_ENABLE_SPOT_INSTANCE_DRAINING=true >> /etc/ecs/ecs.config"

    def _bottlerocket_user_data(self) -> Iterator[str]:
        yield "[settings.ecs]"
        yield f'cluster = "{self.cluster_name}"'
        if self.is_spot_draining_enabled:
            yield "enable-spot-instance-draining = true"

    def _windows_user_data(self) -> Iterator[str]:
        start = f"Initialize-ECSAgent -Cluster '{self.cluster_name}' -EnableTaskIAMRole"
        yield "Import-Module ECSTools"
        if self.is_spot_draining_enabled:
            yield _powershell_to_set_variable_true("ECS_ENABLE_SPOT_INSTANCE_DRAINING")
        if self.is_awslogs_enabled_on_windows:
            yield _powershell_to_set_variable_true("ECS_ENABLE_AWSLOGS_EXECUTIONROLE_OVERRIDE")
            start += """ -LoggingDrivers '["json-file","awslogs"]'"""
        yield start


def _powershell_to_set_variable_true(variable: str) -> str:
    return f'[Environment]::SetEnvironmentVariable("{variable}", "true", "Machine")'


def configure_instances_to_join_cluster(group: autoscaling.AutoScalingGroup, agent: EcsAgentConfig, arn: str) -> None:
    """Configure a group's instances to join a cluster.

    The cluster's name and ARN must be literal, since the cluster itself refers to the group's capacity provider.
    """
    group.add_user_data(*agent.user_data(group.os_type))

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
