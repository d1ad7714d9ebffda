"""Props and native constructs that the tests of EcsCluster share."""

from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_logs as logs

INSIGHTS = {
    "container_insights": ecs.ContainerInsights.ENABLED,
    "container_insights_retention": logs.RetentionDays.ONE_WEEK,
}


def of_type(template, type_name):
    return {id: one for id, one in template["Resources"].items() if one["Type"] == type_name}


def properties(template, type_name):
    (found,) = of_type(template, type_name).values()
    return found["Properties"]


def capacity(kit, image=None, **props):
    group = autoscaling.AutoScalingGroup(
        kit.stack,
        "Group",
        vpc=kit.vpc,
        instance_type=ec2.InstanceType("m6i.large"),
        machine_image=image or ecs.EcsOptimizedImage.amazon_linux2023(),
    )
    return ecs.AsgCapacityProvider(kit.stack, "Provider", auto_scaling_group=group, **props)


def managed_instances(kit, id="Managed", **props):
    return ecs.ManagedInstancesCapacityProvider(
        kit.stack, id, subnets=kit.vpc.isolated_subnets, security_groups=[kit.security_group("Nodes")], **props
    )


def strategy(*items):
    return [
        ecs.CapacityProviderStrategy(capacity_provider=name, weight=weight, base=base) for name, weight, base in items
    ]
