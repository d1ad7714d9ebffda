"""Test values for each field of an ECS cluster, with the values that ECS must then report."""

from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3

from cdk_settle_testing import Timings
from tests.model.cases.story import FieldScenario, tags_scenario
from tests.support.kinds import describe_cluster
from tests.support.templates import ecs_cluster

KEY = "arn:aws:kms:us-east-1:000000000000:key/"
NAMESPACE = "arn:aws:servicediscovery:us-east-1:000000000000:namespace/"
BOTH = ["FARGATE", "FARGATE_SPOT"]


def key(kit, name):
    return kms.Key.from_key_arn(kit.stack, name, KEY + name)


def logging_to_cloudwatch(kit):
    group = logs.LogGroup.from_log_group_name(kit.stack, "Logs", "sessions")
    where = ecs.ExecuteCommandLogConfiguration(cloud_watch_log_group=group, cloud_watch_encryption_enabled=True)
    return ecs.ExecuteCommandConfiguration(
        kms_key=key(kit, "a"), logging=ecs.ExecuteCommandLogging.OVERRIDE, log_configuration=where
    )


def logging_to_s3(kit):
    bucket = s3.Bucket.from_bucket_name(kit.stack, "Bucket", "sessions")
    where = ecs.ExecuteCommandLogConfiguration(s3_bucket=bucket, s3_key_prefix="web", s3_encryption_enabled=True)
    return ecs.ExecuteCommandConfiguration(
        kms_key=key(kit, "b"), logging=ecs.ExecuteCommandLogging.OVERRIDE, log_configuration=where
    )


def two_storage_keys(kit):
    return ecs.ManagedStorageConfiguration(kms_key=key(kit, "a"), fargate_ephemeral_storage_kms_key=key(kit, "b"))


def one_storage_key(kit):
    return ecs.ManagedStorageConfiguration(kms_key=key(kit, "c"))


def share(provider, **numbers):
    return ecs.CapacityProviderStrategy(capacity_provider=provider, **numbers)


def overriding(key_name, **where):
    off = {"cloudWatchEncryptionEnabled": False, "s3EncryptionEnabled": False}
    return {"kmsKeyId": KEY + key_name, "logging": "OVERRIDE", "logConfiguration": {**off, **where}}


# Each prop has its update operation, a function that reads it, and (declared, reported) values for three deploys.
IN_PLACE = {
    "container_insights": (
        "UpdateCluster",
        lambda cluster: cluster["settings"][0]["value"],
        [(ecs.ContainerInsights.ENABLED, "enabled"), (ecs.ContainerInsights.ENHANCED, "enhanced"), (None, "disabled")],
    ),
    "execute_command_configuration": (
        "UpdateCluster",
        lambda cluster: cluster["configuration"]["executeCommandConfiguration"],
        [
            (
                logging_to_cloudwatch,
                overriding("a", cloudWatchLogGroupName="sessions", cloudWatchEncryptionEnabled=True),
            ),
            (logging_to_s3, overriding("b", s3BucketName="sessions", s3KeyPrefix="web", s3EncryptionEnabled=True)),
            (None, {"logging": "DEFAULT"}),
        ],
    ),
    "managed_storage_configuration": (
        "UpdateCluster",
        lambda cluster: cluster["configuration"]["managedStorageConfiguration"],
        [
            (two_storage_keys, {"kmsKeyId": KEY + "a", "fargateEphemeralStorageKmsKeyId": KEY + "b"}),
            (one_storage_key, {"kmsKeyId": KEY + "c"}),
            (None, {}),
        ],
    ),
    "capacity_providers": (
        "PutClusterCapacityProviders",
        lambda cluster: cluster["capacityProviders"],
        [(["FARGATE"], ["FARGATE"]), (BOTH[::-1], BOTH), (None, [])],
    ),
    "default_capacity_provider_strategy": (
        "PutClusterCapacityProviders",
        lambda cluster: [(s["capacityProvider"], s["weight"], s["base"]) for s in cluster[STRATEGY]],
        [
            ([share("FARGATE", weight=1)], [("FARGATE", 1, 0)]),
            ([share("FARGATE_SPOT", weight=3), share("FARGATE", base=2)], [("FARGATE_SPOT", 3, 0), ("FARGATE", 0, 2)]),
            (None, []),
        ],
    ),
    "service_connect_namespace": (
        "UpdateCluster",
        lambda cluster: cluster.get("serviceConnectDefaults", {}).get("namespace"),
        [(NAMESPACE + "ns-a", NAMESPACE + "ns-a"), (NAMESPACE + "ns-b", NAMESPACE + "ns-b"), (None, None)],
    ),
}
STRATEGY = "defaultCapacityProviderStrategy"


def in_place(field, call, read, stages):
    always = {"capacity_providers": BOTH} if field == "default_capacity_provider_strategy" else {}

    def check_writes(deployed, is_first):
        assert deployed.writes == ["CreateCluster" if is_first else call]

    return FieldScenario(
        field,
        lambda _: ((ecs_cluster(**always, **{field: value}), shown) for value, shown in stages),
        lambda cloud, deployed: read(describe_cluster(cloud, deployed.arn)),
        False,
        Timings(),
        check_writes,
    )


SCENARIOS = [
    *(in_place(field, *case) for field, case in IN_PLACE.items()),
    FieldScenario(
        "cluster_name",
        lambda _: ((ecs_cluster(cluster_name=name), name) for name in ("blue", "green")),
        lambda cloud, deployed: describe_cluster(cloud, deployed.arn)["clusterName"],
        True,
        Timings(),
    ),
    tags_scenario(ecs_cluster),
]
