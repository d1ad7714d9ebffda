"""No update, rollback or adoption takes away what someone set by hand for safety, or undoes what it did not write."""

import pytest
from aws_cdk import aws_ecs as ecs

from cdk_settle import EmrManagedScaling
from cdk_settle_testing import Timings
from tests.support import work
from tests.support.kinds import ECS, EMR, FARGATE, describe_cluster, describe_emr, describe_environment
from tests.support.outsiders import add_tags, as_made_by_hand, make_foreign
from tests.support.stacks import live, user_tags
from tests.support.templates import batch_environment, ecs_cluster, emr_cluster

pytestmark = pytest.mark.both_ways
LIMITS = {"ComputeLimits": {"UnitType": "Instances", "MinimumCapacityUnits": 3, "MaximumCapacityUnits": 9}}


@pytest.fixture(autouse=True)
def brisk(cloud):
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20)


def safeguards(cloud, cluster):
    """Whether it is protected, and its core nodes."""
    groups = cloud.emr.list_instance_groups(ClusterId=cluster)["InstanceGroups"]
    (core,) = (one for one in groups if one["InstanceGroupType"] == "CORE")
    return describe_emr(cloud, cluster)["TerminationProtected"], core["RequestedInstanceCount"]


@pytest.fixture
def grown(cloud, stack):
    cluster = stack.create(emr_cluster()).physical_id
    work.protect(cloud, cluster)
    cloud.faults.emr_scale(cluster, 8)
    stack.emulator.run_for(120)
    return cluster


def test_a_replacement_is_refused_every_time_and_its_rollback_writes_nothing(cloud, stack, grown):
    for _ in range(2):
        result = stack.refuse(emr_cluster(**EMR.replacing))

        assert "it has termination protection. It was turned on outside the stack" in result.reason
        assert (result.writes, live(cloud), safeguards(cloud, grown)) == ([], [grown], (True, 8))


def test_another_edit_keeps_the_protection_and_the_core_nodes(cloud, stack, grown):
    assert stack.update(emr_cluster(tags={"a": "1"})).writes == ["AddTags"]

    assert safeguards(cloud, grown) == (True, 8)


def test_an_edit_of_those_props_takes_them_away(cloud, stack, grown):
    stack.update(emr_cluster(termination_protected=True))

    stack.update(emr_cluster(termination_protected=False, core_instance_count=4))

    assert safeguards(cloud, grown) == (False, 4)


def test_a_rollback_returns_to_the_live_values_and_not_to_the_declared_ones(cloud, stack, grown):
    stack.refuse(emr_cluster(termination_protected=True, core_instance_count=10), fail_last=True)

    assert safeguards(cloud, grown) == (True, 8)


def test_a_rollback_takes_away_the_protection_and_the_nodes_that_its_update_added(cloud, stack):
    cluster = stack.create(emr_cluster()).physical_id

    stack.refuse(emr_cluster(termination_protected=True, core_instance_count=2), fail_last=True)

    assert safeguards(cloud, cluster) == (False, 1)


def test_a_rollback_puts_back_the_drift_that_its_update_overwrote(cloud, stack):
    created = stack.create(batch_environment(max_vcpus=8, tags={"team": "a"}))
    cloud.batch.update_compute_environment(computeEnvironment=created.arn, computeResources={"maxvCpus": 64})
    add_tags(cloud, FARGATE, created.arn, {"team": "by hand"})
    stack.emulator.run_for(60)

    stack.refuse(batch_environment(max_vcpus=8, tags={"team": "a", "new": "1"}), fail_last=True)

    assert describe_environment(cloud, created.arn)["computeResources"]["maxvCpus"] == 64
    assert user_tags(cloud, created.arn) == {"team": "by hand"}


def test_a_rollback_does_not_repair_what_changed_during_the_deploy(cloud, world, stack):
    created = stack.create(batch_environment(max_vcpus=8))

    def resize(*_):
        world.after_put.clear()
        cloud.batch.update_compute_environment(computeEnvironment=created.arn, computeResources={"maxvCpus": 64})

    world.after_put.append(resize)
    stack.refuse(batch_environment(max_vcpus=8, tags={"new": "1"}), fail_last=True)

    assert describe_environment(cloud, created.arn)["computeResources"]["maxvCpus"] == 64
    assert user_tags(cloud, created.arn) == {}


def test_an_encryption_key_that_was_set_by_hand_outlasts_another_edit(cloud, stack):
    cluster, key = stack.create(ecs_cluster()).physical_id, cloud.client("kms").create_key()["KeyMetadata"]["Arn"]
    cloud.ecs.update_cluster(cluster=cluster, configuration={"executeCommandConfiguration": {"kmsKeyId": key}})
    stack.emulator.run_for(60)

    stack.update(ecs_cluster(container_insights=ecs.ContainerInsights.ENABLED))

    assert describe_cluster(cloud, cluster)["configuration"]["executeCommandConfiguration"]["kmsKeyId"] == key


@pytest.mark.usefixtures("all_native_types")
def test_a_native_association_keeps_its_providers_and_strategy(cloud, stack):
    def associate(kit, cluster):
        strategy = ecs.CfnClusterCapacityProviderAssociations.CapacityProviderStrategyProperty
        ecs.CfnClusterCapacityProviderAssociations(
            kit.stack,
            "Providers",
            cluster=cluster.cluster_name,
            capacity_providers=["FARGATE_SPOT"],
            default_capacity_provider_strategy=[strategy(capacity_provider="FARGATE_SPOT", weight=1)],
        )

    cluster = stack.create(ecs_cluster(also=associate)).physical_id
    stack.emulator.run_for(60)

    assert stack.update(ecs_cluster(also=associate, tags={"a": "1"})).writes == ["TagResource"]
    assert describe_cluster(cloud, cluster)["capacityProviders"] == ["FARGATE_SPOT"]


class TestAdoption:
    @pytest.fixture
    def theirs(self, cloud):
        cluster = make_foreign(cloud, EMR, "theirs", {"Applications": [{"Name": "Spark"}], "EbsRootVolumeSize": 80})
        work.protect(cloud, cluster)
        cloud.faults.emr_scale(cluster, 3)
        cloud.emr.put_managed_scaling_policy(ClusterId=cluster, ManagedScalingPolicy=LIMITS)
        cloud.clock.advance(120)
        return cluster

    @pytest.fixture
    def as_it_is(self, cloud):
        live = {"termination_protected": True, "core_instance_count": 3, "managed_scaling": EmrManagedScaling(3, 9)}
        return live | as_made_by_hand(cloud, EMR)

    def test_it_is_refused_with_the_lines_to_add(self, cloud, stack, theirs):
        result = stack.refuse(emr_cluster(adopt=theirs, **as_made_by_hand(cloud, EMR)))

        lines = (
            "termination_protected=True",
            "core_instance_count=3",
            "managed_scaling=EmrManagedScaling(min_capacity=3",
        )
        assert [line for line in lines if line not in result.reason] == []
        assert (result.writes, safeguards(cloud, theirs)) == ([], (True, 3))

    def test_its_rollback_puts_back_what_it_changed(self, cloud, stack, theirs, as_it_is):
        changed = as_it_is | {"managed_scaling": EmrManagedScaling(3, 20), "step_concurrency_level": 4}

        stack.refuse(emr_cluster(adopt=theirs, tags={"team": "a"}, **changed), fail_last=True)

        assert (safeguards(cloud, theirs), describe_emr(cloud, theirs)["StepConcurrencyLevel"]) == ((True, 3), 1)
        limits = cloud.emr.get_managed_scaling_policy(ClusterId=theirs)["ManagedScalingPolicy"]["ComputeLimits"]
        assert (limits["MaximumCapacityUnits"], describe_emr(cloud, theirs)["Tags"]) == (9, [])

    def test_ignore_changes_keeps_a_setting_without_declaring_it(self, cloud, stack):
        cluster = make_foreign(cloud, ECS, "theirs")
        cloud.ecs.update_cluster_settings(cluster=cluster, settings=[{"name": "containerInsights", "value": "enabled"}])
        cloud.clock.advance(60)

        stack.create(ecs_cluster(adopt="theirs", ignore_changes=["container_insights"]))

        assert describe_cluster(cloud, cluster)["settings"][0]["value"] == "enabled"

    @pytest.mark.parametrize("is_forgotten", [False, True])
    def test_a_relaunch_has_the_same_settings_or_is_refused(self, cloud, stack, theirs, as_it_is, is_forgotten):
        stack.create(emr_cluster(adopt=theirs, **as_it_is))
        stack.update(emr_cluster(**as_it_is))
        work.protect(cloud, theirs, is_on=False)
        cloud.emr.terminate_job_flows(JobFlowIds=[theirs])
        stack.emulator.run_for(600)

        if is_forgotten:
            cloud.faults.emr_forget(theirs)
            assert f"allow_replacement_of={theirs!r}" in stack.refuse(emr_cluster(tags={"a": "1"}, **as_it_is)).reason
            stack.update(emr_cluster(allow_replacement_of=theirs, **as_it_is))
        else:
            again = describe_emr(cloud, stack.update(emr_cluster(tags={"a": "1"}, **as_it_is)).physical_id)
            assert ([one["Name"] for one in again["Applications"]], again["EbsRootVolumeSize"]) == (["Spark"], 80)
