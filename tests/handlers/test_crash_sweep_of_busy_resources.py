"""The crash sweep over refusals, retirements and rollbacks. The world fails any run in which work is lost."""

import random
from dataclasses import replace
from functools import cache, partial

import pytest
from aws_cdk import Duration

from cdk_settle import EcsCluster, EmrBootstrapAction
from cdk_settle_testing import Cloud, DeploymentEmulator
from tests.handlers.test_crash_sweep import TIMINGS, launches_in, stride, sweep  # noqa: F401
from tests.support import steps, work
from tests.support.kinds import ECS, describe_cluster, describe_emr, describe_environment
from tests.support.outsiders import make_foreign
from tests.support.stacks import StoryStack, live, make_provider_handler, user_tags
from tests.support.templates import batch_environment, ec2_environment, emr_cluster, synth
from tests.support.work import MINUTE, with_queue

pytestmark = [pytest.mark.both_ways, pytest.mark.slow]
SHORT = {"timeout": Duration.minutes(4)}
"""A deploy then waits two minutes for work, since a hundred polls are not a hundred different points."""
WORK = 6 * MINUTE


def other(kit, *_):
    kit.add(EcsCluster, "Other")


@cache
def only_the_other():
    return synth(other)


@cache
def spark(name):
    script = EmrBootstrapAction("setup", f"s3://code/{name}.sh")
    return emr_cluster(bootstrap_actions=[script], **SHORT)


@cache
def queued(build, **props):
    return build(
        also=with_queue, **SHORT, **{name: list(v) if isinstance(v, tuple) else v for name, v in props.items()}
    )


@cache
def beside_the_other():
    return emr_cluster(also=other)


def retire_a_cluster(cloud, stack):
    old = stack.create(spark("first")).physical_id
    steps.submit(cloud, old, seconds=WORK)
    yield
    new = stack.update(spark("second"))
    assert old in live(cloud)
    yield new.result
    assert (steps.states(cloud, old), live(cloud)) == ({"COMPLETED": 1}, [new.physical_id])


def retire_an_environment(cloud, stack):
    old = stack.create(queued(batch_environment)).physical_id
    job = work.submit_job(cloud, WORK)
    yield
    new = stack.update(queued(batch_environment, spot=True))
    assert old in live(cloud)
    yield new.result
    assert (work.job_status(cloud, job), live(cloud)) == ("SUCCEEDED", [new.physical_id])


def destroy_while_one_retires(cloud, stack):
    steps.submit(cloud, stack.create(spark("first")).physical_id, seconds=10 * WORK)
    stack.update(spark("second"))
    yield
    with stack.emulator.expecting_lost_running_work("step"):
        result = stack.delete()
    assert live(cloud) == []
    yield result


def refuse_a_removal(cloud, stack):
    work.protect(cloud, stack.create(beside_the_other()).physical_id)
    before = live(cloud), work.roles(cloud)
    yield
    result = stack.refuse(only_the_other())
    yield result
    assert ("termination protection" in result.reason, live(cloud), work.roles(cloud)) == (True, *before)


def update_twice_under_a_job(cloud, stack):
    held = stack.create(queued(ec2_environment, instance_types=("m6i",))).physical_id
    job = work.submit_job(cloud, WORK)
    stack.update(queued(ec2_environment, instance_types=("c6i",)))
    yield
    yield stack.update(queued(ec2_environment, instance_types=("r6i",))).result
    stack.emulator.run_for(WORK)
    types = describe_environment(cloud, held)["computeResources"]["instanceTypes"]
    assert (work.job_status(cloud, job), types) == ("SUCCEEDED", ["r6i"])


def roll_back_to_what_was_set_by_hand(cloud, stack):
    held = stack.create(emr_cluster()).physical_id
    work.protect(cloud, held)
    cloud.emr.modify_cluster(ClusterId=held, StepConcurrencyLevel=7)
    cloud.clock.advance(30)
    yield
    yield stack.refuse(emr_cluster(step_concurrency_level=2, tags={"a": "1"}), fail_last=True)
    found = describe_emr(cloud, held)
    assert (found["TerminationProtected"], found["StepConcurrencyLevel"], user_tags(cloud, held)) == (True, 7, {})


def roll_back_an_adoption(cloud, stack):
    theirs = make_foreign(cloud, ECS, "theirs")
    yield
    yield stack.refuse(ECS.template(adopt="theirs", **ECS.in_place), fail_last=True)
    found = describe_cluster(cloud, theirs)
    assert (found["settings"][0]["value"], found["capacityProviders"], found["tags"]) == ("disabled", [], [])


def run(assumptions, story, disturb):
    """A story yields before the deploy that is disturbed, and then that deploy's result."""
    random.seed(0)
    with Cloud(timings=TIMINGS, assumptions=assumptions) as cloud:
        world = DeploymentEmulator(cloud, make_provider_handler)
        playing = story(cloud, StoryStack(world))
        next(playing)
        first = len(world.interruption_points)
        disturb(world)
        result = next(playing)
        world.run_until_idle()
        # The points of the waiters that go on after the deploy are tried too.
        result = replace(result, interruption_points=world.interruption_points[first:])
        next(playing, None)
        world.assert_no_violations()
        return result, launches_in(result)


@pytest.mark.parametrize(
    "story",
    [
        retire_a_cluster,
        retire_an_environment,
        destroy_while_one_retires,
        refuse_a_removal,
        update_twice_under_a_job,
        roll_back_to_what_was_set_by_hand,
        roll_back_an_adoption,
    ],
)
def test_no_interruption_loses_work_or_leaves_anything(assumptions, stride, story, record_property):  # noqa: F811
    record_property("crash_points", sweep(partial(run, assumptions, story), stride))
