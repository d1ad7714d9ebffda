"""The estate of app.py, from native constructs only.

cdk deploy --app "python plain_cdk.py"

All but the cluster has the same ids as in app.py, so that a deployed stack can move from this file to that one.
The cluster's differs, because CloudFormation cannot change the type of a resource.
"""

from typing import Any

from aws_cdk import App, CfnOutput, Duration, Fn, RemovalPolicy, Stack, Tags
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_elasticloadbalancingv2 as elbv2
from aws_cdk import aws_logs as logs
from aws_cdk import aws_servicediscovery as cloud_map
from constructs import Construct


class PlainFargateEstate(Stack):
    def __init__(self, scope: Construct, id: str, **options: Any) -> None:
        super().__init__(scope, id, **options)
        zones = [Fn.select(index, Fn.get_azs()) for index in range(3)]
        self.vpc = ec2.Vpc(self, "Vpc", availability_zones=zones, nat_gateways=1)
        self.namespace = cloud_map.HttpNamespace(self, "Namespace", name="fargate-estate")
        self.cluster = ecs.Cluster(
            self,
            "NativeCluster",
            vpc=self.vpc,
            cluster_name="fargate-estate",
            container_insights_v2=ecs.ContainerInsights.ENABLED,
            enable_fargate_capacity_providers=True,
        )
        strategy = [
            ecs.CapacityProviderStrategy(capacity_provider="FARGATE", weight=50, base=20),
            ecs.CapacityProviderStrategy(capacity_provider="FARGATE_SPOT", weight=50),
        ]
        self.cluster.add_default_capacity_provider_strategy(strategy)

        web = Construct(self, "Web")
        group = logs.LogGroup(web, "Logs", retention=logs.RetentionDays.ONE_MONTH, removal_policy=RemovalPolicy.DESTROY)
        task = ecs.FargateTaskDefinition(web, "Task", cpu=1024, memory_limit_mib=4096)
        version = self.node.try_get_context("version") or "1.28"
        output = {"Name": "cloudwatch_logs", "region": self.region, "log_group_name": group.log_group_name}
        task.add_container(
            "app",
            image=ecs.ContainerImage.from_registry(f"public.ecr.aws/nginx/nginx:{version}"),
            port_mappings=[ecs.PortMapping(name="http", container_port=80, app_protocol=ecs.AppProtocol.http)],
            logging=ecs.LogDrivers.firelens(options={**output, "log_stream_prefix": "app/"}),
        )
        group.grant_write(task.task_role)
        task.add_firelens_log_router(
            "log-router",
            image=ecs.ContainerImage.from_registry("public.ecr.aws/aws-observability/aws-for-fluent-bit:stable"),
            firelens_config=ecs.FirelensConfig(type=ecs.FirelensLogRouterType.FLUENTBIT),
            memory_reservation_mib=50,
            logging=ecs.LogDrivers.aws_logs(stream_prefix="firelens", log_group=group),
        )

        self.service = ecs.FargateService(
            web,
            "Service",
            cluster=self.cluster,
            task_definition=task,
            # Without this, CDK sets a launch type, and the service never uses Spot.
            capacity_provider_strategies=strategy,
            security_groups=[ec2.SecurityGroup(web, "SecurityGroup", vpc=self.vpc)],
            circuit_breaker=ecs.DeploymentCircuitBreaker(enable=True, rollback=True),
            min_healthy_percent=100,
            deployment_strategy=ecs.DeploymentStrategy.BLUE_GREEN,
            bake_time=Duration.minutes(2),
            enable_execute_command=True,
            propagate_tags=ecs.PropagatedTagSource.TASK_DEFINITION,
            service_connect_configuration=ecs.ServiceConnectProps(
                namespace=self.namespace.namespace_arn,
                services=[ecs.ServiceConnectService(port_mapping_name="http", discovery_name="web", dns_name="web")],
                log_driver=ecs.LogDrivers.aws_logs(stream_prefix="service-connect", log_group=group),
            ),
        )
        self.service.node.add_dependency(self.cluster)
        Tags.of(self.service).add("tier", "frontend", include_resource_types=["AWS::ECS::Service"])
        scaling = self.service.auto_scale_task_count(min_capacity=2, max_capacity=40)
        scaling.scale_on_cpu_utilization("Cpu", target_utilization_percent=60)
        scaling.scale_on_memory_utilization("Memory", target_utilization_percent=75)

        self.load_balancer = elbv2.ApplicationLoadBalancer(
            web,
            "LoadBalancer",
            vpc=self.vpc,
            internet_facing=True,
            drop_invalid_header_fields=True,
            security_group=ec2.SecurityGroup(web, "LoadBalancerSecurityGroup", vpc=self.vpc, allow_all_outbound=False),
        )
        blue, green = (
            elbv2.ApplicationTargetGroup(
                web,
                name,
                vpc=self.vpc,
                port=80,
                target_type=elbv2.TargetType.IP,
                deregistration_delay=Duration.seconds(60),
            )
            for name in ("Blue", "Green")
        )
        weights = [
            elbv2.WeightedTargetGroup(target_group=blue, weight=100),
            elbv2.WeightedTargetGroup(target_group=green, weight=0),
        ]

        def route(id: str, listener_id: str, port: int) -> ecs.ListenerRuleConfiguration:
            not_found = elbv2.ListenerAction.fixed_response(404)
            rule = elbv2.ApplicationListenerRule(
                web,
                id,
                listener=self.load_balancer.add_listener(
                    listener_id, port=port, open=port == 80, default_action=not_found
                ),
                priority=1000,
                conditions=[elbv2.ListenerCondition.path_patterns(["/*"])],
                action=elbv2.ListenerAction.weighted_forward(weights),
            )
            return ecs.ListenerRuleConfiguration.application_listener_rule(rule)

        alternate = ecs.AlternateTarget(
            "Traffic",
            alternate_target_group=green,
            production_listener=route("ProductionRule", "Http", 80),
            test_listener=route("TestRule", "Test", 8080),
        )
        blue.add_target(self.service.load_balancer_target(container_name="app", alternate_target=alternate))
        CfnOutput(self, "Url", value=f"http://{self.load_balancer.load_balancer_dns_name}")

        arm = ecs.RuntimePlatform(cpu_architecture=ecs.CpuArchitecture.ARM64)
        self.task = ecs.FargateTaskDefinition(
            self, "Standalone", runtime_platform=arm, volumes=[ecs.Volume(name="tmp")]
        )
        linux = ecs.ContainerImage.from_registry("public.ecr.aws/amazonlinux/amazonlinux:2023-minimal")
        shell = self.task.add_container("shell", image=linux, command=["df", "/tmp"])
        shell.add_mount_points(ecs.MountPoint(source_volume="tmp", container_path="/tmp", read_only=False))


if __name__ == "__main__":
    app = App()
    PlainFargateEstate(app, "FargateEstate")
    app.synth()
