"""Auto Scaling groups and Managed Instances providers, from the first deploy to the destroy."""

from base64 import b64decode

import pytest
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs

from cdk_settle import EcsCluster
from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_testing import Timings
from tests.constructs.ecs.parts import capacity, managed_instances
from tests.support.both_ways import assume
from tests.support.inventory import inventory
from tests.support.kinds import describe_cluster
from tests.support.stacks import StoryStack, live, operations
from tests.support.templates import ecs_cluster, synth

LAUNCH_TEMPLATES = {"@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig": True}


@pytest.fixture
def drifted(cloud):
    account = Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep)
    return lambda: [one.path for finding in drift.detect_drift(account, "App").findings for one in finding.differences]


@pytest.fixture
def leftovers(cloud, all_native_types):
    """What exists now that did not before the test."""
    before = inventory(cloud)
    return lambda: [*(kind for kind, found in inventory(cloud).items() if found != before[kind]), *providers(cloud)]


def providers(cloud):
    found = cloud.ecs.describe_capacity_providers()["capacityProviders"]
    return {one["name"]: one for one in found if not one["name"].startswith("FARGATE")}


def groups(cloud):
    return cloud.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]


def user_data(cloud, group):
    template = group["LaunchTemplate"]
    (version,) = cloud.ec2.describe_launch_template_versions(
        LaunchTemplateId=template["LaunchTemplateId"], Versions=[template["Version"]]
    )["LaunchTemplateVersions"]
    return b64decode(version["LaunchTemplateData"]["UserData"]).decode()


def with_capacity(cluster_name=None, **options):
    return ecs_cluster(
        cluster_name=cluster_name,
        vpc=lambda kit: kit.vpc,
        enable_fargate_capacity_providers=True,
        capacity=ecs.AddCapacityOptions(instance_type=ec2.InstanceType("m6i.large"), **options),
    )


def with_managed_instances(monitoring=None, **props):
    def add(kit, cluster):
        provider = managed_instances(kit, monitoring=monitoring)
        cluster.add_managed_instances_capacity_provider(provider)
        task = ecs.FargateTaskDefinition(kit.stack, "Task")
        task.add_container("App", image=ecs.ContainerImage.from_registry("app"))
        strategy = [ecs.CapacityProviderStrategy(capacity_provider=provider.capacity_provider_name, weight=1)]
        ecs.FargateService(
            kit.stack, "Api", cluster=cluster, task_definition=task, capacity_provider_strategies=strategy
        )

    return ecs_cluster(vpc=lambda kit: kit.vpc, also=add, **{"cluster_name": "web", **props})


def add_provider_by_hand(cloud):
    launch = {"ec2InstanceProfileArn": "profile", "networkConfiguration": {}}
    settings = {"infrastructureRoleArn": "role", "instanceLaunchTemplate": launch}
    cloud.ecs.create_capacity_provider(name="theirs", cluster="web", managedInstancesProvider=settings)
    cloud.clock.advance(30)


def test_capacity_is_deployed_moved_to_spot_and_destroyed(cloud, stack, drifted, leftovers):
    created = stack.create(with_capacity())
    ((name, provider),), (group,) = providers(cloud).items(), groups(cloud)
    assert describe_cluster(cloud, created.arn)["capacityProviders"] == [name, "FARGATE", "FARGATE_SPOT"]
    assert provider["autoScalingGroupProvider"]["managedDraining"] == "ENABLED"
    assert f"ECS_CLUSTER={created.name} " in user_data(cloud, group)
    assert "SPOT" not in user_data(cloud, group)

    updated = stack.update(with_capacity(max_capacity=3, spot_price="0.05", spot_instance_draining=True))
    (group,) = groups(cloud)
    assert (updated.arn, list(providers(cloud)), group["MaxSize"], drifted()) == (created.arn, [name], 3, [])
    assert "ECS_ENABLE_SPOT_INSTANCE_DRAINING=true" in user_data(cloud, group)

    cloud.ecs.register_container_instance(cluster=created.arn)
    stack.delete()
    assert leftovers() == []


def test_capacity_follows_a_rename_and_can_be_removed(cloud, stack, drifted, all_native_types):
    stack.create(with_capacity("web"))

    renamed = stack.update(with_capacity("shop"))
    (name,), (group,) = providers(cloud), groups(cloud)
    assert (live(cloud), name in describe_cluster(cloud, "shop")["capacityProviders"]) == ([renamed.arn], True)
    assert "ECS_CLUSTER=shop " in user_data(cloud, group)

    stack.update(ecs_cluster(cluster_name="shop"))
    assert (providers(cloud), groups(cloud), live(cloud), drifted()) == ({}, [], [renamed.arn], [])


def test_instances_that_are_protected_from_scale_in_do_not_hold_up_a_destroy(cloud, stack, leftovers):
    stack.create(
        ecs_cluster(context=LAUNCH_TEMPLATES, also=lambda kit, it: it.add_asg_capacity_provider(capacity(kit)))
    )
    assert [one["ProtectedFromScaleIn"] for group in groups(cloud) for one in group["Instances"]] == [True]
    launching = "The instance i-1 is not in InService or EnteringStandby or Standby."
    cloud.faults.fail_next("autoscaling", "SetInstanceProtection", "ValidationError", launching, times=3)

    stack.delete()

    assert leftovers() == []


def test_a_denial_to_lift_scale_in_protection_fails_the_removal_by_name(cloud, stack, all_native_types):
    named = {"cluster_name": "web", "context": LAUNCH_TEMPLATES}
    stack.create(ecs_cluster(**named, also=lambda kit, it: it.add_asg_capacity_provider(capacity(kit))))
    cloud.faults.fail_next("autoscaling", "SetInstanceProtection", "AccessDenied", "Denied by a policy", times=999)

    result = stack.refuse(ecs_cluster(**named))

    assert "SetInstanceProtection" in result.reason
    (cluster,) = cloud.ecs.describe_clusters(clusters=["web"])["clusters"]
    assert (len(cluster["capacityProviders"]), len(groups(cloud))) == (1, 1)


def test_a_protected_group_can_be_removed_while_the_cluster_stays(cloud, stack, all_native_types):
    named = {"cluster_name": "web", "context": LAUNCH_TEMPLATES}
    created = stack.create(ecs_cluster(**named, also=lambda kit, it: it.add_asg_capacity_provider(capacity(kit))))

    stack.update(ecs_cluster(**named))

    assert (groups(cloud), providers(cloud), live(cloud)) == ([], {}, [created.arn])


def test_the_rollback_of_adding_a_protected_group_removes_it(cloud, stack, all_native_types):
    named = {"cluster_name": "web", "context": LAUNCH_TEMPLATES}
    stack.create(ecs_cluster(**named))

    stack.refuse(ecs_cluster(**named, also=lambda kit, it: it.add_asg_capacity_provider(capacity(kit))), fail_last=True)

    assert (groups(cloud), providers(cloud)) == ([], {})


def test_instances_of_another_stack_stay_protected(cloud, world, stack, all_native_types):
    theirs = synth(lambda kit: capacity(kit, capacity_provider_name="theirs"), LAUNCH_TEMPLATES)
    assert StoryStack(world, "Theirs").deploy(theirs).ok
    stack.create(ecs_cluster(capacity_providers=["theirs"]))

    stack.delete()

    assert live(cloud) == []
    assert [one["ProtectedFromScaleIn"] for group in groups(cloud) for one in group["Instances"]] == [True]


def test_managed_instances_are_deployed_updated_and_destroyed(cloud, stack, drifted, leftovers):
    stack.create(with_managed_instances())
    (name,) = providers(cloud)
    assert (describe_cluster(cloud, "web")["capacityProviders"], drifted()) == ([name], [])

    stack.update(with_managed_instances(ecs.InstanceMonitoring.DETAILED, capacity_providers=["FARGATE"]))
    assert (describe_cluster(cloud, "web")["capacityProviders"], drifted()) == (["FARGATE", name], [])
    assert providers(cloud)[name]["managedInstancesProvider"]["instanceLaunchTemplate"]["monitoring"] == "DETAILED"

    stack.delete()
    assert leftovers() == []


def test_managed_instances_that_ecs_describes_only_with_their_cluster_are_no_drift(
    cloud, stack, drifted, all_native_types
):
    assume(cloud, ecs_describes_provider_without_cluster=False)
    stack.create(with_managed_instances())

    stack.update(with_managed_instances(capacity_providers=["FARGATE"]))
    assert (len(describe_cluster(cloud, "web")["capacityProviders"]), drifted()) == (2, [])

    stack.delete()
    assert live(cloud) == []


def test_managed_instances_follow_a_rename_and_can_be_removed(cloud, stack, drifted, all_native_types):
    stack.create(with_managed_instances())

    renamed = stack.update(with_managed_instances(cluster_name="shop"))
    assert ([one["cluster"] for one in providers(cloud).values()], live(cloud)) == (["shop"], [renamed.arn])

    stack.update(ecs_cluster(cluster_name="shop", tags={"team": "web"}))
    assert (providers(cloud), describe_cluster(cloud, "shop")["capacityProviders"], drifted()) == ({}, [], [])


@pytest.mark.both_ways
def test_managed_instances_provider_from_elsewhere_is_left_alone(cloud, stack, drifted):
    stack.create(ecs_cluster(cluster_name="web"))
    add_provider_by_hand(cloud)

    updated = stack.update(ecs_cluster(cluster_name="web", tags={"team": "web"}))

    assert (updated.writes, drifted()) == (["TagResource"], [])
    assert describe_cluster(cloud, "web")["capacityProviders"] == ["theirs"]


@pytest.mark.parametrize("is_kept", [True, False])
def test_managed_instances_provider_that_ecs_detaches_with_another_change_is_named(cloud, stack, is_kept):
    assume(cloud, ecs_put_keeps_managed_instances=is_kept)
    stack.create(ecs_cluster(cluster_name="web"))
    add_provider_by_hand(cloud)

    (request,) = stack.update(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"])).result.requests

    assert ("theirs" in describe_cluster(cloud, "web")["capacityProviders"]) == is_kept
    assert ("capacity provider theirs" in request.response.get("Reason", "")) != is_kept


def test_auto_scaling_provider_from_elsewhere_is_drift_once_the_stack_declares_providers(cloud, stack, drifted):
    stack.create(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))
    cloud.ecs.create_capacity_provider(name="theirs", autoScalingGroupProvider={"autoScalingGroupArn": "group"})
    cloud.ecs.put_cluster_capacity_providers(
        cluster="web", capacityProviders=["FARGATE", "theirs"], defaultCapacityProviderStrategy=[]
    )
    cloud.clock.advance(30)

    assert drifted() == ["capacity_providers"]


@pytest.mark.both_ways
def test_managed_instances_provider_from_elsewhere_is_named_before_anything_is_drained(cloud, stack, workloads):
    stack.create(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"]))
    add_provider_by_hand(cloud)
    workloads.service("api")

    result = stack.destroy()

    assert (result.status, result.writes) == ("DELETE_FAILED", [])
    assert "web still has the Managed Instances capacity provider theirs" in result.reason
    assert result.duration < 60


def test_managed_instances_provider_that_is_being_deleted_is_awaited(cloud, stack):
    stack.create(ecs_cluster(cluster_name="web"))
    add_provider_by_hand(cloud)
    cloud.timings = Timings(ecs_deprovisioning=600)
    cloud.ecs.delete_capacity_provider(capacityProvider="theirs")

    result = stack.delete()

    assert (operations(result.writes), live(cloud)) == (["DeleteCluster"], [])


def test_another_stack_runs_a_service_in_an_imported_cluster(cloud, world, stack, drifted, all_native_types):
    def guest(kit):
        cluster = EcsCluster.from_cluster_attributes(kit.stack, "Web", cluster_name="web", vpc=kit.vpc)
        task = ecs.FargateTaskDefinition(kit.stack, "Task")
        task.add_container("App", image=ecs.ContainerImage.from_registry("app"))
        ecs.FargateService(kit.stack, "Api", cluster=cluster, task_definition=task)

    host, other = stack.create(ecs_cluster(cluster_name="web")), StoryStack(world, "Guest")

    assert other.deploy(synth(guest)).ok
    assert (describe_cluster(cloud, "web")["activeServicesCount"], drifted()) == (1, [])

    other.delete()
    assert (describe_cluster(cloud, "web")["activeServicesCount"], live(cloud)) == (0, [host.arn])
