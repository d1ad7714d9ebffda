"""EMR drains a node before it removes it, and keeps as many core nodes as HDFS keeps copies."""

import pytest
from aws_cdk import Duration

from cdk_settle import EmrInstanceFleet, EmrInstanceType, EmrTaskGroup
from tests.handlers.emr.clusters import (
    assert_settled,
    capacities,
    fleet,
    fleet_cluster,
    fleets,
    groups,
    let_drain,
    sizes,
    spark_defaults,
)
from tests.support.templates import emr_cluster


def with_tasks(count, **props):
    return emr_cluster(task_groups=[EmrTaskGroup("a", instance_count=count)], **props)


def with_task_fleet(count, **props):
    return fleet_cluster(task_fleet=fleet(on_demand_capacity=count), **props)


def with_core_fleet(core_instance_count):
    return fleet_cluster(core_fleet=fleet(on_demand_capacity=core_instance_count))


@pytest.mark.parametrize(
    ("build", "running"),
    [(with_tasks, lambda *of: sizes(*of)["a"]), (with_task_fleet, lambda *of: capacities(*of)["TASK"][0])],
    ids=["group", "fleet"],
)
def test_a_deploy_does_not_wait_for_busy_nodes_to_drain(cloud, world, stack, build, running):
    cluster = stack.create(build(4))
    cloud.faults.emr_nodes_are_busy()

    shrunk = stack.update(build(1))

    assert (shrunk.result.duration < 120, running(cloud, cluster)) == (True, 4)
    assert_settled(stack, build(1))
    world.run_for(3600)
    assert running(cloud, cluster) == 1


def test_a_shrink_that_is_draining_is_rolled_back(cloud, world, stack):
    cluster = stack.create(with_tasks(4))
    cloud.faults.emr_nodes_are_busy()
    template = with_tasks(1)

    result = stack.refuse(template, fail_last=True)

    assert ("ModifyInstanceGroups" in [call.operation for call in result.writes], result.duration < 600) == (True, True)
    world.run_for(3700)
    assert sizes(cloud, cluster)["a"] == 4


def configured(value):
    return {"reconfigure_in_place": True, "configurations": spark_defaults(a=value)}


def task_nodes(cloud, cluster, build):
    """How many run, and their setting."""
    if build is with_tasks:
        group = groups(cloud, cluster)["a"]
        return group["RunningInstanceCount"], group["LastSuccessfullyAppliedConfigurations"][0]["Properties"]["a"]
    task = fleets(cloud, cluster)["TASK"]
    (only_type,) = task["InstanceTypeSpecifications"]
    return task["ProvisionedOnDemandCapacity"], only_type["Configurations"][0]["Properties"]["a"]


@pytest.mark.parametrize("build", [with_tasks, with_task_fleet], ids=["group", "fleet"])
@pytest.mark.parametrize(
    ("before", "after", "is_rolled_back"),
    [(4, 1, False), (4, 1, True), (1, 4, True)],
    ids=["shrink", "undone", "grown"],
)
@pytest.mark.slow
def test_a_drain_holds_up_no_deploy_that_also_reconfigures(cloud, world, stack, build, before, after, is_rolled_back):
    cluster = stack.create(build(before, **configured("old")))
    cloud.faults.emr_nodes_are_busy()

    result = stack.deploy(build(after, **configured("new")), fail_last=is_rolled_back)

    assert result.status == ("UPDATE_ROLLBACK_COMPLETE" if is_rolled_back else "UPDATE_COMPLETE")
    assert result.duration < 900
    world.run_for(4000)
    assert task_nodes(cloud, cluster, build) == ((before, "old") if is_rolled_back else (after, "new"))


@pytest.mark.parametrize("build", [with_tasks, with_task_fleet], ids=["group", "fleet"])
def test_the_next_deploy_can_take_a_shrink_back(cloud, world, stack, build):
    cluster = stack.create(build(4, **configured("old")))
    cloud.faults.emr_nodes_are_busy()
    stack.update(build(1, **configured("old")))

    assert stack.update(build(4, **configured("old"))).result.duration < 120
    world.run_for(3700)
    assert task_nodes(cloud, cluster, build) == (4, "old")


def test_a_reconfiguration_that_times_out_behind_a_drain_says_so(cloud, stack):
    stack.create(with_tasks(4, **configured("old")))
    cloud.faults.emr_nodes_are_busy()
    stack.update(with_tasks(1, **configured("old")))

    refused = stack.refuse(with_tasks(1, **configured("new"), timeout=Duration.minutes(5)))

    assert ("the tasks on the nodes that it gives up" in refused.reason, refused.writes) == (True, [])


def test_the_nodes_that_take_over_are_there_before_others_go(cloud, stack):
    cluster = stack.create(with_tasks(4))
    seen = []
    cloud.after_call.append(
        lambda call: call.operation == "ModifyInstanceGroups" and seen.append(sizes(cloud, cluster).get("b"))
    )

    stack.update(emr_cluster(task_groups=[EmrTaskGroup("b", instance_count=4)]))

    assert seen == [4]


@pytest.mark.parametrize("build", [emr_cluster, with_core_fleet], ids=["group", "fleet"])
@pytest.mark.parametrize(("first", "copies"), [(4, 2), (10, 3)])
def test_core_nodes_do_not_shrink_below_the_copies_that_hdfs_keeps(stack, build, first, copies):
    stack.create(build(core_instance_count=first))
    stack.update(build(core_instance_count=copies))

    refused = stack.refuse(build(core_instance_count=copies - 1))

    assert f"HDFS keeps {copies} copies of each block" in refused.reason
    assert refused.writes == []


def test_the_copies_follow_the_size_at_launch(cloud, stack):
    cluster = stack.create(emr_cluster(core_instance_count=2))
    stack.update(emr_cluster(core_instance_count=6))

    stack.update(emr_cluster(core_instance_count=1))

    let_drain(cloud)
    assert sizes(cloud, cluster)["Core"] == 1


def test_a_declared_number_of_copies_counts(cloud, stack):
    one_copy = [{"Classification": "hdfs-site", "Properties": {"dfs.replication": "1"}}]
    cluster = stack.create(emr_cluster(core_instance_count=4, configurations=one_copy))

    stack.update(emr_cluster(core_instance_count=1, configurations=one_copy))

    let_drain(cloud)
    assert sizes(cloud, cluster)["Core"] == 1


def test_a_fleet_counts_nodes_by_their_weight_and_copies_by_its_own_configurations(cloud, stack):
    def weighted(units, **own):
        return fleet_cluster(core_fleet=EmrInstanceFleet([EmrInstanceType("m5.xlarge", 4, **own)], units))

    cluster = stack.create(weighted(16))
    assert "does not shrink the core nodes to 1" in stack.refuse(weighted(4)).reason

    stack.update(weighted(4, configurations=[{"Classification": "hdfs-site", "Properties": {"dfs.replication": "1"}}]))
    let_drain(cloud)
    assert capacities(cloud, cluster)["CORE"] == (4, 0)
