"""What a declared ECS cluster offers to the rest of an app: attributes, grants and metrics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aws_cdk import ArnFormat
from aws_cdk import aws_iam as iam

from cdk_settle_handlers.kinds.ecs.model import EcsClusterModel

from ..core.metrics import metric
from ..core.resource import SettledResource

if TYPE_CHECKING:
    from aws_cdk import aws_cloudwatch as cloudwatch
    from aws_cdk.interfaces.aws_ecs import ClusterReference


class EcsClusterBase(SettledResource):
    """The attributes, grants and metrics of an `EcsCluster`."""

    _model = EcsClusterModel
    _arn_attribute = "ClusterArn"

    @property
    def cluster_name(self) -> str:
        """The name of the cluster."""
        return self._attribute("ClusterName")

    @property
    def cluster_arn(self) -> str:
        """The ARN of the cluster."""
        return self._attribute("ClusterArn")

    @property
    def cluster_ref(self) -> ClusterReference:
        """The name and ARN together, as native constructs ask for them."""
        from aws_cdk.interfaces.aws_ecs import ClusterReference

        return ClusterReference(cluster_arn=self.cluster_arn, cluster_name=self.cluster_name)

    def arn_for_tasks(self, key_pattern: str) -> str:
        """The ARN of the cluster's tasks that match a pattern, such as `*`."""
        name = f"{self.cluster_name}/{key_pattern}"
        return self.stack.format_arn(
            service="ecs", resource="task", resource_name=name, arn_format=ArnFormat.SLASH_RESOURCE_NAME
        )

    def grant_task_protection(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow protecting the cluster's tasks from scale-in."""
        return self._grant_on_tasks(grantee, "ecs:GetTaskProtection", "ecs:UpdateTaskProtection")

    def grant_execute_command(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow opening an ECS Exec session in the cluster's tasks."""
        on_tasks = self._grant_on_tasks(grantee, "ecs:ExecuteCommand", "ecs:DescribeTasks")
        return on_tasks.combine(self.grant(grantee, "ecs:ExecuteCommand"))

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        """A metric of this cluster in AWS/ECS. The options are those of `cloudwatch.Metric`."""
        return metric(self, "AWS/ECS", metric_name, {"ClusterName": self.cluster_name}, options)

    def metric_cpu_utilization(self, **options: Any) -> cloudwatch.Metric:
        """The share of the instances' CPU that tasks use."""
        return self.metric("CPUUtilization", **options)

    def metric_memory_utilization(self, **options: Any) -> cloudwatch.Metric:
        """The share of the instances' memory that tasks use."""
        return self.metric("MemoryUtilization", **options)

    def metric_cpu_reservation(self, **options: Any) -> cloudwatch.Metric:
        """The share of the instances' CPU that tasks have reserved."""
        return self.metric("CPUReservation", **options)

    def metric_memory_reservation(self, **options: Any) -> cloudwatch.Metric:
        """The share of the instances' memory that tasks have reserved."""
        return self.metric("MemoryReservation", **options)

    def _grant_on_tasks(self, grantee: iam.IGrantable, *actions: str) -> iam.Grant:
        return iam.Grant.add_to_principal(
            grantee=grantee, actions=list(actions), resource_arns=[self.arn_for_tasks("*")]
        )
