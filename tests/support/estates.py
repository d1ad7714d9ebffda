"""One stack that turns on every construct and every permission of the provider.

The compatibility tests hold this as a program written against a release: add builders, and do not change these.
"""

from aws_cdk import Duration, Size
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_servicediscovery as cloud_map

import cdk_settle as settle


def ecs_cluster_with_everything(scope, vpc, **more):
    key = kms.Key(vpc.stack, "Key", enable_key_rotation=True)
    return settle.EcsCluster(
        *scope,
        vpc=vpc,
        container_insights=ecs.ContainerInsights.ENABLED,
        container_insights_retention=logs.RetentionDays.ONE_WEEK,
        execute_command_configuration=ecs.ExecuteCommandConfiguration(kms_key=key),
        managed_storage_configuration=ecs.ManagedStorageConfiguration(fargate_ephemeral_storage_kms_key=key),
        capacity_providers=["FARGATE", "FARGATE_SPOT"],
        default_capacity_provider_strategy=[ecs.CapacityProviderStrategy(capacity_provider="FARGATE", weight=1)],
        service_connect_namespace=cloud_map.HttpNamespace(vpc.stack, "Mesh", name="mesh").namespace_arn,
        default_cloud_map_namespace=ecs.CloudMapNamespaceOptions(name="internal"),
        tags={"team": "web"},
        **more,
    )


def fargate_environment_with_everything(scope, vpc, **more):
    return settle.BatchFargateEnvironment(*scope, spot=True, delete_job_queues=True, tags={"team": "data"}, **more)


def ec2_environment_with_everything(scope, vpc, **more):
    return settle.BatchEc2Environment(
        *scope,
        vpc=vpc,
        spot=True,
        instance_types=["m6i", "c6i.large"],
        image_type=batch.EcsMachineImageType.ECS_AL2023,
        launch_template=ec2.LaunchTemplate(vpc.stack, "Template", require_imdsv2=True),
        instance_tags={"bill": "data"},
        update_timeout=Duration.minutes(10),
        **more,
    )


def unmanaged_environment_with_everything(scope, vpc, **more):
    return settle.BatchUnmanagedEnvironment(*scope, restore_service_role=True, **more)


def emr_cluster_with_everything(scope, vpc, **more):
    return settle.EmrCluster(
        *scope,
        vpc=vpc,
        release_label="emr-7.5.0",
        applications=["Spark", "Hadoop"],
        configurations=[{"Classification": "spark-defaults", "Properties": {"spark.speculation": "true"}}],
        core_instance_count=2,
        core_volumes=[settle.EmrVolume(Size.gibibytes(64), count=2)],
        task_groups=[settle.EmrTaskGroup("spot", instance_count=2, spot=True)],
        managed_scaling=settle.EmrManagedScaling(2, 8),
        bootstrap_actions=[settle.EmrBootstrapAction("prepare", "s3://scripts/prepare.sh", ["--fast"])],
        steps=[settle.EmrStep.spark("report", "s3://scripts/report.py")],
        log_uri="s3://logs/emr/",
        idle_timeout=Duration.hours(1),
        **more,
    )


BUILDERS = {
    "Cluster": ecs_cluster_with_everything,
    "Fargate": fargate_environment_with_everything,
    "Ec2": ec2_environment_with_everything,
    "Unmanaged": unmanaged_environment_with_everything,
    "Spark": emr_cluster_with_everything,
}


def everything(kit, **more):
    return {id: build((kit.stack, id), kit.vpc, **more) for id, build in BUILDERS.items()}
