"""The crash sweep over a five-hour step and a two-hour Batch update.

Their thousands of polls are not different points. So each run is struck once at every turning point: when a request
arrives, when it has to answer, and when the work ends. The sweep moves the blow through the calls that follow there.
"""

import random
from dataclasses import replace
from functools import cache
from itertools import product

import pytest
from aws_cdk import Duration

from cdk_settle import EmrStep
from cdk_settle_testing import INTERRUPTION_MODES, Cloud, DeploymentEmulator, Timings
from tests.support import steps
from tests.support.kinds import FARGATE
from tests.support.stacks import StoryStack, live, make_provider_handler
from tests.support.templates import LOGICAL_ID, emr_cluster

HOUR = 3600
TIMINGS = Timings.brief(stale_reads=2, listing_lag=20, emr_starting=12)
CALLS_AT_A_TURN = 10


@cache
def with_a_step():
    return emr_cluster(steps=[EmrStep("load", ["true"])], wait_for_steps=True, timeout=Duration.hours(5.5))


@cache
def updated_environment():
    return FARGATE.template(timeout=Duration.hours(2.5), **FARGATE.in_place)


def five_hour_step(cloud, stack, disturb):
    cloud.faults.emr_step_lasts("load", 5 * HOUR)
    disturb(lambda call: call.operation == "RunJobFlow", 5 * HOUR)

    cluster = stack.create(with_a_step())

    assert live(cloud) == [one["Id"] for one in cloud.emr.list_clusters()["Clusters"]] == [cluster.physical_id]
    assert steps.states(cloud, cluster.physical_id, "load") == {"COMPLETED": 1}
    return cluster


def two_hour_update(cloud, stack, disturb):
    before = stack.create(FARGATE.template())
    cloud.timings = replace(TIMINGS, batch_updating=2 * HOUR)
    disturb(lambda call: call.operation == "UpdateComputeEnvironment", 2 * HOUR)

    after = stack.update(updated_environment())

    assert live(cloud) == [before.physical_id]
    assert FARGATE.is_changed(cloud, before.physical_id)
    assert 2 * HOUR < after.result.duration < 2 * HOUR + 900
    return after


def run(story, offset, mode):
    """Returns the points that were struck."""
    random.seed(0)
    with Cloud(timings=TIMINGS) as cloud:
        world = DeploymentEmulator(cloud, make_provider_handler)
        blows = []

        def strike():
            blows.append(world.interrupt_call(offset, mode))

        def disturb(starts_the_work, seconds):
            send = world.protocol.send_request

            def send_and_strike(fields):
                strike()
                answers_after = 3300 if fields["LogicalResourceId"] == LOGICAL_ID else 3100
                world.schedule_after(answers_after - 10, strike)
                return send(fields)

            def strike_at_the_end(call):
                if starts_the_work(call):
                    world.schedule_after(seconds, strike)

            world.protocol.send_request = send_and_strike
            cloud.after_call.append(strike_at_the_end)

        deployed = story(cloud, StoryStack(world), disturb)

        assert all(request.status == "SUCCESS" for request in deployed.result.requests)
        assert world.running_executions() == []
        return [blow.interrupted_call_name for blow in blows if blow.has_happened]


@pytest.mark.slow
@pytest.mark.parametrize("story", [five_hour_step, two_hour_update])
def test_every_interruption_of_long_work_ends_with_the_work_done_once(story, record_property):
    struck = [point for blow in product(range(CALLS_AT_A_TURN), INTERRUPTION_MODES) for point in run(story, *blow)]

    assert {"PUT", "stepfunctions:StartExecution", "stepfunctions:DescribeExecution"} < set(struck)
    assert {"emr:RunJobFlow", "batch:UpdateComputeEnvironment"} & set(struck)
    record_property("crash_points", len(struck))
