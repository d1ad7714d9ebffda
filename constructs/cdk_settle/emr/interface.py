"""The interface that declared and imported EMR clusters share."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, cast

from aws_cdk import aws_iam as iam
from constructs import IConstruct

from ..resource.metrics import create_cloudwatch_metric

if TYPE_CHECKING:
    from aws_cdk import aws_cloudwatch as cloudwatch
    from aws_cdk import aws_ec2 as ec2

ADD_STEPS_IAM_ACTIONS = ("AddJobFlowSteps", "CancelSteps", "DescribeCluster", "DescribeStep", "ListSteps")
READ_CLUSTER_IAM_ACTIONS = (
    "DescribeCluster",
    "DescribeStep",
    *(f"List{what}" for what in ("BootstrapActions", "InstanceFleets", "InstanceGroups", "Instances", "Steps")),
)


class IEmrCluster:
    """An EMR cluster: an `EmrCluster`, or one from `EmrCluster.from_cluster_id` or `from_cluster_attributes`."""

    @property
    @abstractmethod
    def cluster_id(self) -> str:
        """The id of the cluster, such as j-2AXXXXXXGAPLF."""

    @property
    @abstractmethod
    def cluster_arn(self) -> str:
        """The ARN of the cluster."""

    @property
    @abstractmethod
    def grant_principal(self) -> iam.IPrincipal:
        """The principal that receives grants such as `bucket.grant_read(cluster)`, which is the instance role."""

    @property
    @abstractmethod
    def connections(self) -> ec2.Connections:
        """The network access of the cluster's nodes."""

    def grant(self, grantee: iam.IGrantable, *actions: str) -> iam.Grant:
        """Allow `grantee` to perform the given IAM actions on this cluster.

        Args:
            grantee: The role, user or construct that gets the permission.
            *actions: The IAM actions to allow, each with its service prefix.
        """
        return iam.Grant.add_to_principal(grantee=grantee, actions=list(actions), resource_arns=[self.cluster_arn])

    def grant_add_steps(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow `grantee` to add, follow and cancel steps on the cluster. Steps run with the instance role."""
        return self._grant_emr_actions(grantee, *ADD_STEPS_IAM_ACTIONS)

    def grant_read(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow `grantee` to describe the cluster, its nodes and its steps."""
        return self._grant_emr_actions(grantee, *READ_CLUSTER_IAM_ACTIONS)

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        """A CloudWatch metric of this cluster, from the AWS/ElasticMapReduce namespace.

        Args:
            metric_name: The name of the metric, such as IsIdle.
            **options: The keyword arguments of `cloudwatch.Metric`, such as `period` and `statistic`.
        """
        return create_cloudwatch_metric(
            cast(IConstruct, self), "AWS/ElasticMapReduce", metric_name, {"JobFlowId": self.cluster_id}, options
        )

    def metric_is_idle(self, **options: Any) -> cloudwatch.Metric:
        """The metric that is 1 while the cluster is running, and so billed, but has no work."""
        return self.metric("IsIdle", **options)

    def metric_apps_pending(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the number of YARN applications that are waiting for capacity."""
        return self.metric("AppsPending", **options)

    def metric_yarn_memory_available_percentage(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of YARN's memory that is free."""
        return self.metric("YARNMemoryAvailablePercentage", **options)

    def metric_hdfs_utilization(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of HDFS storage that is in use."""
        return self.metric("HDFSUtilization", **options)

    def _grant_emr_actions(self, grantee: iam.IGrantable, *actions: str) -> iam.Grant:
        return self.grant(grantee, *(f"elasticmapreduce:{action}" for action in actions))
