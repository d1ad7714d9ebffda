"""The child constructs, grants, metrics and connections of the FargateWebService construct."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jsii
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_elasticloadbalancingv2 as elbv2
from aws_cdk import aws_iam as iam
from constructs import Construct

from . import nag
from .web_service_routing import WebServiceLoadBalancing

if TYPE_CHECKING:
    from aws_cdk import aws_cloudwatch as cloudwatch
    from aws_cdk import aws_logs as logs


@jsii.implements(iam.IGrantable, ec2.IConnectable)
class FargateWebServiceBase(Construct):
    """The parts, grants, metrics and connections of a `FargateWebService`."""

    _nag_suppressions = nag.WEB_SERVICE_NAG_SUPPRESSIONS
    _service: ecs.FargateService
    _task_definition: ecs.FargateTaskDefinition
    _container: ecs.ContainerDefinition
    _log_router: ecs.FirelensLogRouter | None
    _log_group: logs.ILogGroup
    _scaling: ecs.ScalableTaskCount
    _connections: ec2.Connections
    _load_balancing: WebServiceLoadBalancing

    @property
    def service(self) -> ecs.FargateService:
        """The ECS service that runs the tasks."""
        return self._service

    @property
    def task_definition(self) -> ecs.FargateTaskDefinition:
        """The service's task definition, to which you can add containers and volumes."""
        return self._task_definition

    @property
    def container(self) -> ecs.ContainerDefinition:
        """The app container, which is named `app`."""
        return self._container

    @property
    def log_router(self) -> ecs.FirelensLogRouter | None:
        """The Fluent Bit sidecar container, or None unless `firelens` is True."""
        return self._log_router

    @property
    def log_group(self) -> logs.ILogGroup:
        """The CloudWatch log group that the service's containers write to."""
        return self._log_group

    @property
    def scaling(self) -> ecs.ScalableTaskCount:
        """The service's scalable task count, to which you can add scaling policies and schedules."""
        return self._scaling

    @property
    def load_balancer(self) -> elbv2.ApplicationLoadBalancer:
        """The Application Load Balancer in front of the service."""
        return self._load_balancing.load_balancer

    @property
    def listener(self) -> elbv2.ApplicationListener:
        """The listener for production traffic. Rules that you add with a priority below 1000 are tried first."""
        return self._load_balancing.listener

    @property
    def production_rule(self) -> elbv2.ApplicationListenerRule:
        """The listener rule that sends requests to the service. With `blue_green`, changing it resets its weights."""
        return self._load_balancing.production_rule

    @property
    def target_group(self) -> elbv2.ApplicationTargetGroup:
        """The target group that the service's tasks are first registered in."""
        return self._load_balancing.target_group

    @property
    def alternate_target_group(self) -> elbv2.ApplicationTargetGroup | None:
        """The target group that takes turns with `target_group`, or None unless `blue_green` is True."""
        return self._load_balancing.alternate_target_group

    @property
    def test_listener(self) -> elbv2.ApplicationListener | None:
        """The listener that reaches new tasks before traffic moves, or None unless `blue_green` is True."""
        return self._load_balancing.test_listener

    @property
    def test_rule(self) -> elbv2.ApplicationListenerRule | None:
        """The listener rule of `test_listener`, or None unless `blue_green` is True."""
        return self._load_balancing.test_rule

    @property
    def url(self) -> str:
        """The URL of the load balancer. With a `certificate`, point a DNS record of its domain at this host."""
        return f"{self._load_balancing.scheme}://{self.load_balancer.load_balancer_dns_name}"

    @property
    def grant_principal(self) -> iam.IPrincipal:
        """The principal that receives grants such as `bucket.grant_read(service)`, which is the task role."""
        return self._task_definition.task_role

    @property
    def connections(self) -> ec2.Connections:
        """The network access of the service's tasks. Its default port is `container_port`."""
        return self._connections

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        """A CloudWatch metric of this service, from the AWS/ECS namespace.

        Args:
            metric_name: The name of the metric, such as CPUUtilization.
            **options: The keyword arguments of `cloudwatch.Metric`, such as `period` and `statistic`.
        """
        return self._service.metric(metric_name, **options)

    def metric_cpu_utilization(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of their CPU that the service's tasks use."""
        return self._service.metric_cpu_utilization(**options)

    def metric_memory_utilization(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the percentage of their memory that the service's tasks use."""
        return self._service.metric_memory_utilization(**options)

    # The next metrics come from the load balancer, since with blue/green each target group is idle after every other
    # deployment.

    def metric_request_count(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the number of requests that the load balancer passed to the tasks."""
        return self.load_balancer.metrics.request_count(**options)

    def metric_target_response_time(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the seconds that the tasks took to start answering a request."""
        return self.load_balancer.metrics.target_response_time(**options)

    def metric_server_errors(self, **options: Any) -> cloudwatch.Metric:
        """The metric for the number of responses from the tasks that had a 5xx status."""
        return self.load_balancer.metrics.http_code_target(elbv2.HttpCodeTarget.TARGET_5XX_COUNT, **options)
