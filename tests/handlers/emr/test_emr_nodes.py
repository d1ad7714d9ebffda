"""Instance groups, fleets and managed scaling."""

import pytest
from aws_cdk import Size
from botocore.exceptions import ReadTimeoutError

from cdk_settle import EmrManagedScaling, EmrTaskGroup, EmrVolume
from tests.handlers.emr.clusters import (
    assert_settled,
    capacities,
    fleet,
    fleet_cluster,
    groups,
    let_drain,
    reconciled,
    sent,
    sizes,
)
from tests.support.kinds import describe_emr
from tests.support.stacks import live
from tests.support.templates import emr_cluster

SCALING = EmrManagedScaling(1, 10)
VOLUMES = [EmrVolume(Size.gibibytes(64))]


def test_a_primary_only_cluster_is_replaced_to_get_core_nodes(cloud, stack):
    alone = stack.create(emr_cluster(core_instance_count=0))
    assert sizes(cloud, alone) == {"Primary": 1}

    grown = stack.update(emr_cluster())
    assert sizes(cloud, grown) == {"Primary": 1, "Core": 1}
    assert live(cloud) == [grown.physical_id] != [alone.physical_id]


def test_three_primaries_are_not_left_with_the_protection_that_emr_gives_them(cloud, stack):
    cluster = stack.create(fleet_cluster(vpc=lambda kit: kit.vpc, primary_instance_count=3))

    found = describe_emr(cloud, cluster.physical_id)
    assert capacities(cloud, cluster)["MASTER"] == (3, 0)
    assert len(found["Ec2InstanceAttributes"]["RequestedEc2SubnetIds"]) == 2
    assert found["TerminationProtected"] is False


def test_a_task_group_is_added_as_declared_and_others_groups_are_left(cloud, stack):
    cluster = stack.create(emr_cluster())
    theirs = {"Name": "theirs", "InstanceRole": "TASK", "InstanceType": "m5.xlarge", "InstanceCount": 4}
    cloud.emr.add_instance_groups(JobFlowId=cluster.physical_id, InstanceGroups=[theirs])

    stack.update(emr_cluster(task_groups=[EmrTaskGroup("spot", "c6i.xlarge", 2, spot=True, volumes=VOLUMES)]))
    added = groups(cloud, cluster)["spot"]
    assert (added["InstanceType"], added["Market"], added["RunningInstanceCount"]) == ("c6i.xlarge", "SPOT", 2)
    assert [one["VolumeSpecification"]["SizeInGB"] for one in added["EbsBlockDevices"]] == [64]

    stack.update(emr_cluster())
    let_drain(cloud)
    assert sizes(cloud, cluster) == {"Primary": 1, "Core": 1, "spot": 0, "theirs": 4}


def test_a_task_fleet_that_someone_added_is_left_until_one_is_declared(cloud, stack):
    cluster = stack.create(fleet_cluster())
    types = [{"InstanceType": "m5.xlarge"}]
    theirs = {"InstanceFleetType": "TASK", "TargetSpotCapacity": 4, "InstanceTypeConfigs": types}
    cloud.emr.add_instance_fleet(ClusterId=cluster.physical_id, InstanceFleet=theirs)
    cloud.clock.advance(100)

    assert_settled(stack, fleet_cluster())
    assert capacities(cloud, cluster)["TASK"] == (0, 4)
    stack.update(fleet_cluster(task_fleet=fleet(spot_capacity=1)))
    let_drain(cloud)
    assert capacities(cloud, cluster)["TASK"] == (0, 1)


def test_a_task_group_that_is_still_provisioning_is_not_added_twice(cloud, stack):
    cluster = stack.create(emr_cluster())

    def lose_the_reply(call):
        if call.operation == "AddInstanceGroups":
            raise ReadTimeoutError(endpoint_url="emr")

    cloud.after_call.append(lose_the_reply)
    stack.update(emr_cluster(task_groups=[EmrTaskGroup("a", instance_count=2)]))

    assert len(sent(cloud, "AddInstanceGroups")) == 1
    assert sizes(cloud, cluster)["a"] == 2


@pytest.mark.parametrize(
    ("field", "changed"),
    [("instance_type", {"instance_type": "c6i.xlarge"}), ("spot", {"spot": True}), ("volumes", {"volumes": []})],
)
def test_what_is_fixed_in_a_task_group_is_refused_by_name(stack, field, changed):
    stack.create(emr_cluster(task_groups=[EmrTaskGroup("a", volumes=VOLUMES)]))
    result = stack.refuse(emr_cluster(task_groups=[EmrTaskGroup("a", **{"volumes": VOLUMES, **changed})]))

    assert "task_groups.a cannot change" in result.reason
    assert f"EMR cannot change a group's {field}" in result.reason
    assert result.writes == []


def test_resizing_a_fleet_sends_both_targets(cloud, stack):
    cluster = stack.create(fleet_cluster())
    stack.update(fleet_cluster(core_fleet=fleet(on_demand_capacity=2), task_fleet=fleet(spot_capacity=3)))

    (request,) = sent(cloud, "ModifyInstanceFleet")
    assert (request["InstanceFleet"]["TargetOnDemandCapacity"], request["InstanceFleet"]["TargetSpotCapacity"]) == (
        2,
        0,
    )
    assert capacities(cloud, cluster) == {"MASTER": (1, 0), "CORE": (2, 0), "TASK": (0, 3)}


def test_the_size_that_managed_scaling_chose_stays_until_the_declaration_changes(cloud, world, stack):
    cluster = stack.create(emr_cluster(core_instance_count=2, managed_scaling=SCALING))
    cloud.faults.emr_scale(cluster.physical_id, 6)

    tagged = stack.update(emr_cluster(core_instance_count=2, managed_scaling=SCALING, tags={"team": "a"}))
    assert (tagged.writes, sizes(cloud, cluster)["Core"]) == (["AddTags"], 6)

    stack.update(emr_cluster(core_instance_count=3, managed_scaling=SCALING))
    world.run_for(100)
    assert sizes(cloud, cluster)["Core"] == 3

    cloud.faults.emr_scale(cluster.physical_id, 6)
    stack.update(emr_cluster(core_instance_count=3))
    let_drain(cloud)
    assert sizes(cloud, cluster)["Core"] == 6

    stack.update(emr_cluster(core_instance_count=4))
    let_drain(cloud)
    assert sizes(cloud, cluster)["Core"] == 4


def test_managed_scaling_gets_the_empty_task_group_that_was_declared_for_it(cloud, stack):
    declared = emr_cluster(task_groups=[EmrTaskGroup("spot", instance_count=0, spot=True)], managed_scaling=SCALING)
    cluster = stack.create(declared)

    assert groups(cloud, cluster)["spot"]["Market"] == "SPOT"
    assert_settled(stack, declared)


def test_managed_scaling_gets_the_empty_task_fleet_and_moves_it_freely(cloud, stack):
    declared = fleet_cluster(task_fleet=fleet(), managed_scaling=SCALING)
    cluster = stack.create(declared)
    cloud.faults.emr_scale(cluster.physical_id, 0, "TASK", spot=5)

    assert_settled(stack, declared)
    assert capacities(cloud, cluster)["TASK"] == (0, 5)


@pytest.mark.parametrize(
    ("build", "larger"),
    [(emr_cluster, {"core_instance_count": 3}), (fleet_cluster, {"core_fleet": fleet(on_demand_capacity=3)})],
    ids=["group", "fleet"],
)
def test_a_suspended_resize_fails_with_emrs_reason_and_is_rolled_back(cloud, stack, build, larger):
    stack.create(build())
    cloud.faults.emr_resize_suspends("Exceeded EC2 Instance Quota")
    result = stack.refuse(build(**larger))

    assert "SUSPENDED with 1 of 3 (INSTANCE_FAILURE: Exceeded EC2 Instance Quota)" in result.reason
    assert result.duration < 300
    assert_settled(stack, build())


def test_a_resize_that_was_left_suspended_is_asked_for_again(cloud, stack):
    cluster = stack.create(emr_cluster())
    cloud.faults.emr_resize_suspends()
    assert not stack.deploy(emr_cluster(core_instance_count=3), rollback=False).ok

    stack.update(reconciled(emr_cluster(core_instance_count=3)))
    assert sizes(cloud, cluster)["Core"] == 3


def test_spot_task_capacity_that_never_comes_does_not_fail_the_deploy(cloud, stack):
    cluster = stack.create(emr_cluster())
    cloud.faults.emr_resize_suspends("No Spot capacity")
    updated = stack.update(emr_cluster(task_groups=[EmrTaskGroup("spot", spot=True)]))

    assert sizes(cloud, cluster)["spot"] == 0
    assert 15 * 60 < updated.result.duration < 16 * 60
