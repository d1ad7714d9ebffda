"""Each property of an ECS cluster is set, changed and removed, and ECS shows it every time."""

from functools import cache

import pytest
from aws_cdk import CfnParameter
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3

from tests.support.kinds import describe_cluster
from tests.support.reconcile import assert_settled, reconciling
from tests.support.stacks import live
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


# For each property: the one call that changes it, where it shows, and (declared, shown) at create, change and removal.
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


@pytest.mark.slow
@pytest.mark.parametrize("prop", IN_PLACE)
def test_property_is_set_changed_and_reset_in_place(cloud, stack, prop):
    call, read, stages = IN_PLACE[prop]
    always = {"capacity_providers": BOTH} if prop == "default_capacity_provider_strategy" else {}
    for (value, shown), expected_call in zip(stages, ["CreateCluster", call, call], strict=True):
        template = ecs_cluster(**always, **{prop: value})
        deployed = stack.update(template)

        assert read(describe_cluster(cloud, deployed.arn)) == shown
        assert deployed.writes == [expected_call]
        assert_settled(stack, template)


def test_reconcile_that_these_tests_force_is_the_one_of_the_context():
    assert reconciling(ecs_cluster()) == ecs_cluster(context={"settle:reconcile": "1"})


def test_new_name_replaces_the_cluster_and_no_name_keeps_it(cloud, stack):
    stack.create(ecs_cluster(cluster_name="blue"))
    renamed = stack.update(ecs_cluster(cluster_name="green"))
    unnamed = stack.update(ecs_cluster())

    arn = "arn:aws:ecs:us-east-1:000000000000:cluster/green"
    assert renamed.attributes == unnamed.attributes == {"ClusterName": "green", "ClusterArn": arn}
    assert (live(cloud), unnamed.writes) == ([arn], [])


def test_changing_exec_logging_leaves_insights_on(cloud, stack):
    insights = {"container_insights": ecs.ContainerInsights.ENABLED}
    stack.create(ecs_cluster(**insights))
    silent = ecs.ExecuteCommandConfiguration(logging=ecs.ExecuteCommandLogging.NONE)

    cluster = describe_cluster(cloud, stack.update(ecs_cluster(**insights, execute_command_configuration=silent)).arn)

    assert cluster["configuration"]["executeCommandConfiguration"] == {"logging": "NONE"}
    assert cluster["settings"][0]["value"] == "enabled"


def test_removing_insights_namespace_and_providers_together_resets_all(cloud, stack):
    props = {"container_insights": ecs.ContainerInsights.ENABLED, "service_connect_namespace": NAMESPACE + "ns-a"}
    stack.create(ecs_cluster(capacity_providers=BOTH, **props))

    cluster = describe_cluster(cloud, stack.update(ecs_cluster()).arn)

    assert (cluster["settings"][0]["value"], cluster["capacityProviders"]) == ("disabled", [])
    assert not cluster.get("serviceConnectDefaults")


def test_change_that_ecs_ignores_fails_by_name(cloud, stack):
    stack.create(ecs_cluster())
    cloud.faults.ignore_next("ecs", "UpdateCluster")

    result = stack.refuse(ecs_cluster(container_insights=ecs.ContainerInsights.ENABLED))

    assert 'container_insights is "disabled", not "enabled"' in result.reason


def test_namespace_given_by_name_is_found(cloud, stack):
    cloud_map = cloud.client("servicediscovery")
    for name in ("other", "web"):
        cloud_map.create_http_namespace(Name=name)
    (arn,) = (one["Arn"] for one in cloud_map.list_namespaces()["Namespaces"] if one["Name"] == "web")

    created = stack.create(ecs_cluster(service_connect_namespace="web"))

    assert describe_cluster(cloud, created.arn)["serviceConnectDefaults"] == {"namespace": arn}
    assert_settled(stack, ecs_cluster(service_connect_namespace="web"))


def test_unknown_namespace_is_refused_before_ecs_would_make_one(stack):
    result = stack.refuse(ecs_cluster(service_connect_namespace="wbe"))

    assert "service_connect_namespace is 'wbe', but no Cloud Map namespace has that name" in result.reason
    assert result.writes == []


def test_namespace_deleted_since_does_not_wedge_the_rollback(cloud, stack):
    cloud_map = cloud.client("servicediscovery")
    cloud_map.create_http_namespace(Name="web")
    stack.create(ecs_cluster(service_connect_namespace="web"))
    cloud_map.delete_namespace(Id=cloud_map.list_namespaces()["Namespaces"][0]["Id"])

    result = stack.refuse(ecs_cluster(service_connect_namespace="web", tags={"team": "web"}))

    assert "no Cloud Map namespace has that name" in result.reason


GOOD_PARAMETERS = {"Name": "web", "Providers": "FARGATE,FARGATE_SPOT", "Weight": "7"}


@cache
def from_parameters():
    def weight(kit):
        return CfnParameter(kit.stack, "Weight", type="Number").value_as_number

    return ecs_cluster(
        cluster_name=lambda kit: CfnParameter(kit.stack, "Name").value_as_string,
        capacity_providers=lambda kit: CfnParameter(kit.stack, "Providers", type="CommaDelimitedList").value_as_list,
        default_capacity_provider_strategy=lambda kit: [share("FARGATE_SPOT", weight=weight(kit))],
    )


def test_parameters_reach_the_cluster(cloud, stack):
    stack.create(from_parameters(), parameters=GOOD_PARAMETERS)

    cluster = describe_cluster(cloud, "web")
    assert (cluster["capacityProviders"], cluster[STRATEGY][0]["weight"]) == (BOTH, 7)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ({"Name": "my web"}, "cluster_name is 'my web', but must be 1 to 255 letters"),
        ({"Weight": "1001"}, "weight is '1001', but must be a whole number from 0 to 1000"),
        ({"Providers": "FARGATE"}, "names 'FARGATE_SPOT', but capacity_providers is ['FARGATE']"),
    ],
)
def test_bad_parameter_is_refused_before_any_write(stack, bad, problem):
    result = stack.refuse(from_parameters(), parameters={**GOOD_PARAMETERS, **bad})

    assert problem in result.reason
    assert result.writes == []


def test_a_cluster_that_declares_no_configuration_is_given_none(cloud, stack):
    arn = stack.create(ecs_cluster()).physical_id
    assert "configuration" not in describe_cluster(cloud, arn)

    stack.update(ecs_cluster(container_insights=ecs.ContainerInsights.ENABLED))

    cluster = describe_cluster(cloud, arn)
    assert (cluster["settings"][0]["value"], "configuration" in cluster) == ("enabled", False)
