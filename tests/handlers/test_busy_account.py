"""Other people's resources cost a request nothing, and the narrow questions still find all that is ours."""

from dataclasses import replace

import pytest
from aws_cdk import CfnParameter

from bench.other_resources import populate
from cdk_settle import EmrCluster
from cdk_settle_testing import AwsError
from tests.support.both_ways import assume
from tests.support.kinds import ECS, EMR, FARGATE, ONE_OF_EACH
from tests.support.stacks import live
from tests.support.templates import LOGICAL_ID, synth

OTHERS = {"EMR": 60, "ECS": 120, "Batch": 10}
GROUPS = ("primary", "core", "service_access")


def heard_of(cloud, text):
    """The handler's calls that name this, or that AWS answered with it."""
    return [c for c in cloud.calls if c.principal != "admin" and text in repr((c.params, c.response))]


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_a_whole_life_describes_nothing_of_anyone_elses(cloud, stack, kind):
    assume(cloud, replacement_rolls_back_without_update=False)
    populate(cloud, OTHERS)
    theirs = live(cloud)

    stack.refuse(kind.template(), fail_after=30)
    original = stack.create(kind.template())
    stack.refuse(kind.template(**kind.replacing), cancel_after=2)
    stack.refuse(kind.template(**kind.replacing), fail_last=True)
    assert sorted([*theirs, original.physical_id]) == live(cloud)
    stack.update(kind.template(**kind.replacing))
    stack.delete()

    assert live(cloud) == theirs
    one_page_each = {("batch", "DescribeJobQueues"), ("emr", "ListClusters")}
    assert {(call.service, call.operation) for call in heard_of(cloud, "theirs-")} <= one_page_each
    assert [call for call in cloud.calls if call.principal != "admin" and "Marker" in call.params] == []


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_a_rollback_that_cannot_read_the_earlier_waiter_searches_for_the_original(cloud, stack, kind):
    def refuse(call):
        if call.operation == "DescribeExecution":
            raise AwsError("KmsAccessDeniedException", "The key's policy does not allow this.")

    assume(cloud, replacement_rolls_back_without_update=False)
    original = stack.create(kind.template()).physical_id
    cloud.before_call.append(refuse)

    stack.refuse(kind.template(**kind.replacing), fail_last=True)

    assert (stack.physical_id(LOGICAL_ID), live(cloud)) == (original, [original])


def with_groups(*, cluster):
    def build(kit):
        groups = {f"{name}_security_group": kit.security_group(name) for name in GROUPS}
        kit.add(EmrCluster, "Stays", release_label="emr-7.5.0")
        added = kit.add(EmrCluster, release_label="emr-7.5.0", vpc=kit.vpc, **groups)
        if not cluster:
            added.node.try_remove_child(added.node.default_child.node.id)

    return synth(build)


def launch_like(cloud, cluster_id, name="nightly"):
    """As a scheduler does that was given the stack's network and roles."""
    (launch,) = (c.params for c in cloud.calls if c.operation == "RunJobFlow" and cluster_id in repr(c.response))
    tags = [tag for tag in launch["Tags"] if not tag["Key"].startswith("settle:")]
    return cloud.emr.run_job_flow(**{**launch, "Name": name, "Tags": tags})["JobFlowId"]


def emrs_rules(cloud, cluster_id):
    network = cloud.emr.describe_cluster(ClusterId=cluster_id)["Cluster"]["Ec2InstanceAttributes"]
    (group,) = cloud.ec2.describe_security_groups(GroupIds=[network["EmrManagedSlaveSecurityGroup"]])["SecurityGroups"]
    return [pair["GroupId"] for rule in group["IpPermissions"] for pair in rule["UserIdGroupPairs"]]


def deny_describing_instances(cloud):
    def deny(call):
        if call.operation == "DescribeInstances":
            raise AwsError("UnauthorizedOperation", "You are not authorized to perform this operation.", 403)

    cloud.before_call.append(deny)


@pytest.mark.parametrize("theirs", ["is running", "has no nodes yet", "has ended"])
def test_the_rules_stay_while_someone_elses_cluster_needs_them(cloud, world, stack, theirs):
    ours = stack.create(with_groups(cluster=True)).physical_id
    if theirs == "has no nodes yet":
        cloud.timings = replace(cloud.timings, emr_node_lag=3600)
        cloud.faults.next_never_settles("emr")
    other = launch_like(cloud, ours)
    world.run_for(1300)
    if theirs == "has ended":
        cloud.emr.terminate_job_flows(JobFlowIds=[other])

    assert stack.deploy(with_groups(cluster=False)).ok

    assert ours not in live(cloud)
    assert len(emrs_rules(cloud, other)) == (0 if theirs == "has ended" else 3)


def test_a_role_that_may_not_describe_instances_fails_the_delete_by_name(cloud, stack):
    stack.create(EMR.template(vpc=lambda kit: kit.vpc))
    deny_describing_instances(cloud)

    result = stack.destroy()

    assert (result.status, "DescribeInstances" in result.reason, live(cloud)) == ("DELETE_FAILED", True, [])


def launch_a_wave(cloud, count):
    """Others' clusters, which are new enough to fill the pages in which a launch looks for its own."""
    populate(cloud, {"EMR": 1})
    (launch,) = (call.params for call in cloud.calls if call.operation == "RunJobFlow")
    for _ in range(count):
        cloud.emr.run_job_flow(**launch)


def allow_one_page_a_step(cloud, world):
    served = set()

    def throttle(call):
        if call.operation == "ListClusters":
            if world.functions.running in served:
                raise AwsError("ThrottlingException", "Rate exceeded")
            served.add(world.functions.running)

    cloud.before_call.append(throttle)


def test_a_listing_that_is_always_throttled_gets_to_its_end(cloud, world, stack):
    launch_a_wave(cloud, 120)
    allow_one_page_a_step(cloud, world)

    assert stack.create(EMR.template()).physical_id in live(cloud)


def test_a_step_that_dies_after_its_launch_does_not_go_on_with_the_listing_from_before(cloud, world, stack):
    launch_a_wave(cloud, 120)
    allow_one_page_a_step(cloud, world)
    cloud.faults.crash_after("emr", "RunJobFlow")

    made = stack.create(EMR.template())

    last_page = [one["Id"] for one in list(cloud.emr.get_paginator("list_clusters").paginate())[-1]["Clusters"]]
    assert made.physical_id not in last_page, "it would be found anyway"
    assert made.writes.count("RunJobFlow") == 1


@pytest.mark.parametrize("kind", [ECS, FARGATE, EMR], ids=str)
def test_what_an_overtaken_request_made_is_found_under_a_name_that_no_template_has_any_more(cloud, world, stack, kind):
    original = stack.create(kind.template())
    cloud.faults.next_never_settles(kind.service)
    stack.deploy(kind.template(**{kind.name_prop: "forgotten"}), cancel_after=30, rollback=False)
    (leftover,) = set(live(cloud)) - {original.physical_id}
    world.wait_for_operation(stack.start_rollback(skip=[LOGICAL_ID]))
    assert len(world.running_executions()) == 1
    world.schedule_after(30, lambda: cloud.faults.let_settle(leftover))

    # Lambda delays the next update past its rollback, whose event then tells of neither name.
    world.interrupt_call(0, "kill_before")
    stack.refuse(kind.template(**kind.in_place), cancel_after=5)

    assert live(cloud) == [original.physical_id]


@pytest.mark.parametrize("kind", [ECS, FARGATE], ids=str)
def test_the_rollback_of_an_impossible_name_does_not_ask_aws_for_it(cloud, stack, kind):
    original = stack.create(kind.template())

    def from_a_parameter(kit):
        return CfnParameter(kit.stack, "Name", default="no such name!").value_as_string

    stack.refuse(kind.template(**{kind.name_prop: from_a_parameter}))

    assert [call for call in heard_of(cloud, "no such name!") if call.service == kind.service] == []
    assert live(cloud) == [original.physical_id]
