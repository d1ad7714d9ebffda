"""The stable reference follows the cluster through a replacement, and ties no other stack to it."""

import json

import pytest
from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from aws_cdk.assertions import Template

from cdk_settle import EmrCluster, InvalidProps
from tests.support import steps
from tests.support.stacks import live
from tests.support.templates import Kit, emr_cluster

NAME = "/data/spark/cluster-id"


def referred_to(**props):
    return emr_cluster(also=lambda _, cluster: cluster.add_stable_reference(parameter_name=NAME), **props)


@pytest.fixture
def current(cloud, all_native_types):
    return lambda: cloud.client("ssm").get_parameter(Name=NAME)["Parameter"]["Value"]


def test_it_names_the_successor_while_the_old_cluster_finishes_its_steps(cloud, world, stack, current):
    old = stack.create(referred_to()).physical_id
    assert current() == old
    steps.submit(cloud, old, seconds=2400)

    result = stack.start_deploy(referred_to(release_label="emr-7.6.0"))
    world.run_for(1800)

    assert sorted([old, current()]) == live(cloud)
    assert world.wait(result).ok
    world.run_for(1200)
    assert [current()] == live(cloud)


def test_a_rollback_points_it_back(cloud, stack, current):
    old = stack.create(referred_to()).physical_id

    stack.refuse(referred_to(release_label="emr-7.6.0"), fail_last=True)

    assert [current()] == live(cloud) == [old]


@pytest.mark.parametrize("name", [NAME, None])
def test_a_consumer_in_another_stack_imports_nothing_that_a_replacement_changes(name):
    kit = Kit()
    reference = kit.add(EmrCluster, release_label="emr-7.5.0").add_stable_reference(parameter_name=name)
    consumer = Stack(kit.app, "Consumer")
    role = iam.Role(consumer, "Scheduler", assumed_by=iam.ServicePrincipal("states.amazonaws.com"))
    reference.grant_add_steps(role)
    reference.grant_read(role)

    exported = [output["Value"] for output in kit.template()["Outputs"].values()]
    (policy,) = Template.from_stack(consumer).find_resources("AWS::IAM::Policy").values()

    assert all("Ref" in value and not value["Ref"].startswith("It16") for value in exported)
    on_clusters = [
        one for one in policy["Properties"]["PolicyDocument"]["Statement"] if "elasticmapreduce" in json.dumps(one)
    ]
    assert [set(one["Condition"]["StringEquals"]) for one in on_clusters] == [
        {"aws:ResourceTag/settle:stack", "aws:ResourceTag/settle:logical-id"}
    ] * 2
    assert {"ssm:GetParameter", "elasticmapreduce:AddJobFlowSteps"} <= {
        action for one in policy["Properties"]["PolicyDocument"]["Statement"] for action in one["Action"]
    }


@pytest.mark.parametrize("name", ["data/id", "/aws/id", "with space", "", 5])
def test_a_name_that_ssm_would_refuse_fails_at_synth(name):
    with pytest.raises(InvalidProps, match=f"App/It: parameter_name is {name!r}, but must be"):
        emr_cluster(also=lambda _, cluster: cluster.add_stable_reference(parameter_name=name))


def test_a_cluster_has_only_one():
    with pytest.raises(InvalidProps, match="App/It: it has a stable reference already"):
        emr_cluster(also=lambda _, cluster: [cluster.add_stable_reference() for _ in range(2)])
