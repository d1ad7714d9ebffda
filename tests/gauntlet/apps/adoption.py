"""Constructs that adopt resources whose network and roles are declared elsewhere."""

from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle import BatchFargateEnvironment, EcsCluster, EmrCluster
from tests.gauntlet.blueprints import APPLICATIONS, STRATEGY, Adoption, Estate


def capacity_strategy() -> list[ecs.CapacityProviderStrategy]:
    return [
        ecs.CapacityProviderStrategy(capacity_provider=name, weight=weight, base=base or None)
        for name, weight, base in STRATEGY
    ]


def add_adopters(scope: Construct, adoption: Adoption) -> None:
    """They declare the settings of a new estate."""
    ids, wiring, settings = adoption.ids, adoption.wiring, Estate()
    zones = [f"zone-{index}" for index in range(len(wiring.subnets))]
    vpc = ec2.Vpc.from_vpc_attributes(
        scope, "Vpc", vpc_id=wiring.vpc, availability_zones=zones, private_subnet_ids=list(wiring.subnets)
    )

    def group(id: str) -> ec2.ISecurityGroup:
        return ec2.SecurityGroup.from_security_group_id(scope, id, id)

    EcsCluster(
        scope,
        "Cluster",
        adopt=ids.cluster,
        container_insights=ecs.ContainerInsights.ENABLED,
        capacity_providers=[name for name, _, _ in STRATEGY],
        default_capacity_provider_strategy=capacity_strategy(),
    )
    BatchFargateEnvironment(
        scope,
        "Jobs",
        adopt=ids.environment,
        vpc=vpc,
        security_groups=[group(wiring.jobs_group)],
        max_vcpus=settings.max_vcpus,
    )
    EmrCluster(
        scope,
        "Spark",
        adopt=ids.spark,
        vpc=vpc,
        release_label=settings.release_label,
        applications=list(APPLICATIONS),
        core_instance_count=settings.core_nodes,
        service_role=iam.Role.from_role_arn(scope, "ServiceRole", wiring.service_role, mutable=False),
        instance_role=iam.Role.from_role_arn(scope, "InstanceRole", wiring.instance_role, mutable=False),
        instance_profile=iam.InstanceProfile.from_instance_profile_name(scope, "Profile", wiring.instance_profile),
        primary_security_group=group(wiring.primary_group),
        core_security_group=group(wiring.core_group),
        service_access_security_group=group(wiring.service_access_group),
    )
