"""The attributes, grants and metrics of the EcsCluster construct."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from aws_cdk import ArnFormat
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam

from cdk_settle_handlers.kinds.ecs_cluster.model import EcsClusterModel

from ..resource.base import CustomResourceConstruct
from ..resource.metrics import create_cloudwatch_metric
from . import nag

if TYPE_CHECKING:
    from aws_cdk import aws_cloudwatch as cloudwatch
    from aws_cdk.interfaces.aws_ecs import ClusterReference


class EcsClusterBase(CustomResourceConstruct):
    """The attributes, grants and metrics of an `EcsCluster`."""

    _properties_model = EcsClusterModel
    _arn_attribute_name = "ClusterArn"
    _provider_policy_name = "Ecs"
    _nag_rules = nag.ECS_NAG_RULES
    _iam_policy_nag_suppressions = nag.IAM_POLICY_NAG_SUPPRESSIONS

    @property
    def cluster_name(self) -> str:
        """The name of the cluster."""
        return self._get_attribute_token("ClusterName")

    @property
    def cluster_arn(self) -> str:
        """The ARN of the cluster."""
        return self._get_attribute_token("ClusterArn")

    @property
    def cluster_ref(self) -> ClusterReference:
        """The name and ARN of the cluster, in the form that native constructs ask for."""
        from aws_cdk.interfaces.aws_ecs import ClusterReference

        return ClusterReference(cluster_arn=self.cluster_arn, cluster_name=self.cluster_name)

    @property
    def grants(self) -> ecs.ClusterGrants:
        """The grant methods that aws-cdk-lib has for any cluster."""
        return ecs.ClusterGrants.from_cluster(cast("ecs.ICluster", self))

    def arn_for_tasks(self, key_pattern: str) -> str:
        """The ARN that matches tasks of this cluster, for use in IAM policies.

        Args:
            key_pattern: The pattern that the task ids must match, such as `*` for all tasks.
        """
        name = f"{self.cluster_name}/{key_pattern}"
        return self.stack.format_arn(
            service="ecs", resource="task", resource_name=name, arn_format=ArnFormat.SLASH_RESOURCE_NAME
        )

    def grant_task_protection(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow `grantee` to protect the cluster's tasks from scale-in."""
        return self._grant_on_tasks(grantee, "ecs:GetTaskProtection", "ecs:UpdateTaskProtection")

    def grant_execute_command(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow `grantee` to open ECS Exec sessions in the cluster's tasks."""
        on_tasks = self._grant_on_tasks(grantee, "ecs:ExecuteCommand", "ecs:DescribeTasks")
        return on_tasks.combine(self.grant(grantee, "ecs:ExecuteCommand"))

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        """A CloudWatch metric of this cluster, from the AWS/ECS namespace.

        Args:
            metric_name: The name of the metric, such as CPUUtilization.
            **options: The keyword arguments of `cloudwatch.Metric`, such as `period` and `statistic`.
        """
        return create_cloudwatch_metric(self, "AWS/ECS", metric_name, {"ClusterName": self.cluster_name}, options)

    def metric_cpu_utilization(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of the cluster's EC2 CPU that tasks use."""
        return self.metric("CPUUtilization", **options)

    def metric_memory_utilization(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of the cluster's EC2 memory that tasks use."""
        return self.metric("MemoryUtilization", **options)

    def metric_cpu_reservation(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of the cluster's EC2 CPU that tasks have reserved."""
        return self.metric("CPUReservation", **options)

    def metric_memory_reservation(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of the cluster's EC2 memory that tasks have reserved."""
        return self.metric("MemoryReservation", **options)

    def _grant_on_tasks(self, grantee: iam.IGrantable, *actions: str) -> iam.Grant:
        return iam.Grant.add_to_principal(
            grantee=grantee, actions=list(actions), resource_arns=[self.arn_for_tasks("*")]
        )
