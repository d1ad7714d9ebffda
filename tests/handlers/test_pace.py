"""A stack's requests take turns, and leave a share of each rate limit to the account's other callers."""

import random
from dataclasses import replace

import pytest
from aws_cdk import Duration, RemovalPolicy

from bench.declarations import template
from bench.emulation import emulated
from cdk_settle import BatchFargateEnvironment, EcsCluster, EmrCluster
from cdk_settle_testing import AwsError, Timings
from tests.support.kinds import EMR
from tests.support.stacks import live
from tests.support.templates import ecs_cluster, emr_cluster, synth


@pytest.mark.slow
def test_starting_clusters_leave_about_half_of_emrs_descriptions_to_others(cloud, stack):
    cloud.timings = replace(cloud.timings, emr_starting=600, emr_bootstrapping=1)

    result = stack.deploy(template({"EMR": 9}))

    settled_in = (c for c in result.calls if 120 <= c.time - result.started_at < 520)
    assert result.ok
    # Every ten seconds each would be 0.9 a second, of the 1 that the account has.
    assert 0.4 < sum(call.operation == "DescribeCluster" for call in settled_in) / 400 < 0.6


def test_a_throttled_request_gives_way_instead_of_asking_again_at_once(cloud, stack):
    cloud.faults.fail_next("ecs", "CreateCluster", "ThrottlingException")

    refused, accepted = (c for c in stack.create(ecs_cluster()).result.calls if c.operation == "CreateCluster")

    assert 2 <= accepted.time - refused.time < 5


def test_a_long_queue_does_not_delay_an_answer_past_the_timeout():
    def crowd(kit):
        for number in range(60):
            kit.add(EcsCluster, f"Web{number}", timeout=Duration.seconds(10))

    # Otherwise each request's retries would hold up all the others, as on AWS they do not.
    with emulated(contended=True) as world:
        result = world.stack("App").deploy(synth(crowd), rollback=False)

    assert "timed out" in result.reason
    assert max(request.answered_at - request.sent_at for request in result.requests) < 25


def test_a_request_that_cannot_count_the_others_goes_on_alone(cloud, stack):
    def refuse(call):
        if call.operation == "ListExecutions":
            raise AwsError("ThrottlingException", "Rate exceeded")

    cloud.before_call.append(refuse)
    cloud.faults.fail_next("emr", "RunJobFlow", "ThrottlingException")

    assert [stack.create(emr_cluster()).physical_id] == live(cloud)


def test_an_update_lists_the_stacks_waiters_once(stack):
    stack.create(ecs_cluster())

    calls = stack.update(ecs_cluster(tags={"team": "a"})).result.calls

    assert sum(call.operation == "ListExecutions" for call in calls) == 1


def test_a_cancelled_replacement_is_found_in_a_stack_with_more_waiters_than_one_listing_holds(
    cloud, world, stack, monkeypatch
):
    whole = world.step_functions.list_executions
    monkeypatch.setattr(world.step_functions, "list_executions", lambda **asked: whole(**{**asked, "maxResults": 1}))
    original = stack.create(emr_cluster())

    stack.refuse(emr_cluster(release_label="emr-7.6.0"), cancel_after=30)

    assert (live(cloud), world.running_executions()) == ([original.physical_id], [])


def test_a_failed_request_does_not_give_way_while_it_removes_its_cluster(cloud, world, stack):
    def refuse_once_a_step(call):
        if call.operation == "TerminateJobFlows" and world.functions.running not in refused:
            refused.add(world.functions.running)
            raise AwsError("ThrottlingException", "Rate exceeded")

    refused = set()
    cloud.before_call.append(refuse_once_a_step)
    cloud.faults.next_never_settles("emr")

    stack.refuse(emr_cluster(timeout=Duration.minutes(5), removal_policy=RemovalPolicy.RETAIN))
    world.run_for(900)

    assert live(cloud) == []


@pytest.mark.parametrize("seed", range(3))
def test_an_update_gets_through_while_others_take_half_of_every_limit(cloud, stack, seed):
    def throttle(call):
        if call.service == "emr" and chance.random() < 0.5:
            raise AwsError("ThrottlingException", "Rate exceeded")

    chance = random.Random(seed)
    cloud.timings = Timings.brief()
    stack.create(EMR.template())
    cloud.before_call.append(throttle)

    updated = stack.update(EMR.template(**EMR.in_place, timeout=Duration.minutes(10)))

    assert EMR.is_changed(cloud, updated.physical_id)


def beside_ecs_clusters(count, construct, **props):
    def build(kit):
        for number in range(count):
            kit.add(EcsCluster, f"Web{number}", tags=props.get("tags"))
        kit.add(construct, "Youngest", **props)

    return synth(build)


@pytest.mark.slow
def test_a_wait_for_its_turn_leaves_a_request_time_to_finish(cloud, stack):
    cloud.timings = Timings.brief(throttling=True)
    assert stack.deploy(beside_ecs_clusters(110, BatchFargateEnvironment, timeout=Duration.minutes(1))).ok
    cloud.faults.fail_next("batch", "UpdateComputeEnvironment", "TooManyRequestsException")

    stack.delete()

    assert live(cloud) == []


@pytest.mark.slow
def test_a_crowd_that_has_gone_holds_nobody_up_for_long(cloud, stack):
    before, after = (beside_ecs_clusters(150, EmrCluster, release_label="emr-7.5.0", tags={"v": v}) for v in "12")
    cloud.timings = Timings.brief()
    assert stack.deploy(before).ok
    cloud.faults.fail_next("emr", "AddTags", "ThrottlingException")

    result = stack.deploy(after)

    assert (result.ok, result.duration < 180) == (True, True)
