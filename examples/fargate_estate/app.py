"""A blue/green web service on Fargate and Fargate Spot, and a standalone task. plain_cdk.py is the same in plain CDK.

cdk deploy
cdk deploy -c version=1.29    a blue/green deployment of another image
cdk destroy
"""

from typing import Any

from aws_cdk import App, CfnOutput, Duration, Fn, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_servicediscovery as cloud_map
from constructs import Construct

from cdk_settle import EcsCluster, FargateWebService


class FargateEstate(Stack):
    def __init__(self, scope: Construct, id: str, **options: Any) -> None:
        super().__init__(scope, id, **options)
        # max_azs=3 would give only two zones to a stack that names no account.
        zones = [Fn.select(index, Fn.get_azs()) for index in range(3)]
        self.vpc = ec2.Vpc(self, "Vpc", availability_zones=zones, nat_gateways=1)
        self.namespace = cloud_map.HttpNamespace(self, "Namespace", name="fargate-estate")
        self.cluster = self.add_cluster("Cluster")
        self.web = self.add_web_service("Web")
        CfnOutput(self, "Url", value=self.web.url)

        arm = ecs.RuntimePlatform(cpu_architecture=ecs.CpuArchitecture.ARM64)
        self.task = ecs.FargateTaskDefinition(
            self, "Standalone", runtime_platform=arm, volumes=[ecs.Volume(name="tmp")]
        )
        linux = ecs.ContainerImage.from_registry("public.ecr.aws/amazonlinux/amazonlinux:2023-minimal")
        shell = self.task.add_container("shell", image=linux, command=["df", "/tmp"])
        shell.add_mount_points(ecs.MountPoint(source_volume="tmp", container_path="/tmp", read_only=False))

    def add_cluster(self, id: str, **props: Any) -> EcsCluster:
        return EcsCluster(
            self,
            id,
            vpc=self.vpc,
            cluster_name="fargate-estate",
            container_insights=ecs.ContainerInsights.ENABLED,
            capacity_providers=["FARGATE", "FARGATE_SPOT"],
            default_capacity_provider_strategy=[
                ecs.CapacityProviderStrategy(capacity_provider="FARGATE", weight=50, base=20),
                ecs.CapacityProviderStrategy(capacity_provider="FARGATE_SPOT", weight=50),
            ],
            **props,
        )

    def add_web_service(self, id: str, **props: Any) -> FargateWebService:
        version = self.node.try_get_context("version") or "1.28"
        return FargateWebService(
            self,
            id,
            cluster=self.cluster,
            image=ecs.ContainerImage.from_registry(f"public.ecr.aws/nginx/nginx:{version}"),
            cpu=1024,
            memory_limit_mib=4096,
            blue_green=True,
            bake_time=Duration.minutes(2),
            enable_execute_command=True,
            service_connect_name="web",
            service_connect_namespace=self.namespace,
            firelens=True,
            max_task_count=40,
            target_cpu_percent=60,
            target_memory_percent=75,
            service_tags={"tier": "frontend"},
            **props,
        )


if __name__ == "__main__":
    app = App()
    FargateEstate(app, "FargateEstate")
    app.synth()
