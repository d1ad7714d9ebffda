"""Provisioning, capacity providers and their attachments."""

from base64 import b64decode

from aws_cdk import Duration
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs

from cdk_settle_testing import Timings
from tests.support.kinds import describe_cluster
from tests.support.stacks import live, operations
from tests.support.templates import ecs_cluster


def with_instances(kit, cluster):
    group = autoscaling.AutoScalingGroup(
        kit.stack,
        "Group",
        vpc=kit.vpc,
        instance_type=ec2.InstanceType("m6i.large"),
        machine_image=ec2.MachineImage.generic_linux({"us-east-1": "ami-12345678"}),
    )
    provider = ecs.AsgCapacityProvider(kit.stack, "Provider", auto_scaling_group=group, capacity_provider_name="own")
    cluster.add_asg_capacity_provider(provider)


def attachments(cloud, name="web"):
    return cloud.ecs.describe_clusters(clusters=[name], include=["ATTACHMENTS"])["clusters"][0]["attachmentsStatus"]


def test_new_account_cannot_assume_the_service_linked_role_at_first(cloud, stack):
    cloud.faults.ecs_role_race(times=3)

    created = stack.create(ecs_cluster(capacity_providers=["FARGATE"]))

    cluster = describe_cluster(cloud, created.arn)
    assert (live(cloud), cluster["status"], cluster["capacityProviders"]) == ([created.arn], "ACTIVE", ["FARGATE"])


def test_service_linked_role_that_never_comes_fails_within_minutes(cloud, stack):
    cloud.faults.ecs_role_race(times=1000)

    result = stack.refuse(ecs_cluster())

    assert "Unable to assume the service linked role" in result.reason
    assert "AWSServiceRoleForECS" in result.reason
    assert result.duration < 300


def test_cluster_that_ends_failed_is_removed(cloud, stack):
    cloud.faults.ecs_cluster_fails()

    result = stack.refuse(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))

    assert "web is FAILED" in result.reason
    assert live(cloud) == []


def test_cluster_that_stays_provisioning_times_out_with_that_state(cloud, stack):
    cloud.faults.next_never_settles("ecs")

    result = stack.deploy(ecs_cluster(cluster_name="web", timeout=Duration.minutes(1)), rollback=False)

    assert "timed out after 1" in result.reason
    assert "Last seen: web is PROVISIONING" in result.reason


def test_update_waits_for_the_attachments(cloud, stack):
    stack.create(ecs_cluster(cluster_name="web"))
    cloud.timings = Timings(ecs_attachments=90)

    stack.update(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))

    assert attachments(cloud) == "UPDATE_COMPLETE"


def test_attachments_that_someone_else_is_changing_are_awaited(cloud, stack):
    stack.create(ecs_cluster(cluster_name="web"))
    cloud.timings = Timings(ecs_attachments=90)
    cloud.ecs.put_cluster_capacity_providers(
        cluster="web", capacityProviders=["FARGATE_SPOT"], defaultCapacityProviderStrategy=[]
    )

    updated = stack.update(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))

    assert describe_cluster(cloud, "web")["capacityProviders"] == ["FARGATE"]
    assert updated.writes == ["PutClusterCapacityProviders"]


def test_attachments_that_fail_once_are_sent_again(cloud, stack):
    stack.create(ecs_cluster(cluster_name="web"))
    cloud.faults.ecs_attachments_fail()

    stack.update(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))

    assert (describe_cluster(cloud, "web")["capacityProviders"], attachments(cloud)) == (["FARGATE"], "UPDATE_COMPLETE")


def test_attachments_that_keep_failing_fail_the_update(cloud, stack):
    stack.create(ecs_cluster(cluster_name="web"))
    cloud.faults.ecs_attachments_fail(times=100)

    result = stack.refuse(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))

    assert "attachments UPDATE_FAILED" in result.reason
    assert result.duration < 600


def test_provider_that_a_service_uses_cannot_be_removed(cloud, stack, workloads):
    stack.create(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))
    workloads.service("api", provider="FARGATE")
    workloads.service("bystander")

    result = stack.refuse(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE_SPOT"]))

    assert "FARGATE cannot leave web while in use by service api." in result.reason
    assert result.duration < 60
    assert describe_cluster(cloud, "web")["capacityProviders"] == ["FARGATE"]


def test_provider_that_does_not_exist_fails_at_once(cloud, stack):
    result = stack.refuse(ecs_cluster(capacity_providers=["missing"]))

    assert "'missing' is not in an ACTIVE state or does not exist" in result.reason
    assert result.duration < 60


def test_cluster_with_an_auto_scaling_provider_and_an_instance_goes_at_the_first_attempt(cloud, stack, workloads):
    stack.create(ecs_cluster(cluster_name="web", also=with_instances))
    assert describe_cluster(cloud, "web")["capacityProviders"] == ["own"]
    workloads.instance()

    result = stack.delete()

    assert describe_cluster(cloud, "web")["status"] == "INACTIVE"
    assert operations(result.writes) == ["DeregisterContainerInstance", "PutClusterCapacityProviders", "DeleteCluster"]


def test_unnamed_cluster_gets_the_name_that_its_instances_know(cloud, stack):
    created = stack.create(ecs_cluster(also=with_instances))

    (user_data,) = (one.properties["UserData"] for one in stack.resources.values() if "UserData" in one.properties)
    assert created.name.endswith(stack.stack_id.rpartition("/")[2])
    assert f"ECS_CLUSTER={created.name} " in b64decode(user_data).decode()


def test_instances_added_to_a_cluster_with_a_generated_name_ask_for_that_name(cloud, stack):
    created = stack.create(ecs_cluster())

    result = stack.refuse(ecs_cluster(also=with_instances))
    assert f"Set cluster_name={created.name!r}" in result.reason

    stack.update(ecs_cluster(cluster_name=created.name, also=with_instances))
    assert describe_cluster(cloud, created.arn)["capacityProviders"] == ["own"]
