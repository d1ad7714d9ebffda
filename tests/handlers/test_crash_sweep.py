"""Every point at which a request can be interrupted is tried in turn. Each run must end as if it had not been."""

import random
from collections import Counter
from functools import cache, partial
from itertools import product

import pytest

from cdk_settle import EmrStep
from cdk_settle_testing import INTERRUPTION_MODES, Assumptions, Cloud, DeploymentEmulator, Timings
from tests.support import steps
from tests.support.kinds import EMR, KINDS
from tests.support.stacks import StoryStack, live, make_provider_handler, user_tags
from tests.support.templates import LOGICAL_ID

pytestmark = pytest.mark.both_ways
# Short transitions, since a hundred polls of one state are not a hundred different points. Reads stay stale.
TIMINGS = Timings.brief(stale_reads=2, listing_lag=20, emr_starting=12, emr_resizing=12, emr_terminating=12)
LAUNCHES = {
    "CreateCluster",
    "CreateComputeEnvironment",
    "RunJobFlow",
    "AddInstanceGroups",
    "AddInstanceFleet",
    "AddJobFlowSteps",
}
THINNING = 23  # A prime, so that the modes take turns.
DECLARED = [EmrStep(name, ["echo", name]) for name in ("first", "second", "third")]


@cache
def template(kind, stage):
    props = {"first": {}, "changed": kind.in_place, "replaced": kind.replacing}[stage]
    return kind.template(tags={stage: "yes"}, **props)


def run(assumptions, kind, operation, disturb):
    """Returns the operation's result, and how often each call that makes something took effect."""
    random.seed(0)
    with Cloud(timings=TIMINGS, assumptions=assumptions) as cloud:
        world = DeploymentEmulator(cloud, make_provider_handler)
        stack = StoryStack(world)
        before = None if operation == "create" else stack.create(template(kind, "first")).physical_id
        world.run_for(30)
        stage = {"create": "first", "update": "changed", "replace": "replaced", "delete": None}[operation]

        disturb(world)
        result = stack.update(template(kind, stage)).result if stage else stack.delete()
        world.run_until_idle()

        assert all(request.status == "SUCCESS" for request in result.requests)
        if stage is None:
            assert live(cloud) == []
        else:
            after = stack.physical_id(LOGICAL_ID)
            assert (live(cloud), user_tags(cloud, after)) == ([after], {stage: "yes"})
            assert (after == before) == (operation == "update")
            assert kind.is_changed(cloud, after) == (operation == "update")
        return result, launches_in(result, kind.by_hand.create_call)


def run_with_steps(assumptions, operation, disturb):
    """The same, for a cluster that is running its own step and two that a scheduler submitted."""
    random.seed(0)
    with Cloud(timings=TIMINGS, assumptions=assumptions) as cloud:
        world = DeploymentEmulator(cloud, make_provider_handler)
        stack = StoryStack(world)
        old = stack.create(EMR.template(steps=DECLARED[:1])).physical_id
        world.run_for(30)
        steps.submit(cloud, old, 2, seconds=100)
        edit = {"append": {}, "replace": EMR.replacing, "append, and roll back": {}}[operation]
        edited = EMR.template(steps=DECLARED, **edit)

        disturb(world)
        result = stack.refuse(edited, fail_last=True) if "roll back" in operation else stack.update(edited).result
        world.run_until_idle()
        new = stack.update(edited).physical_id
        world.run_for(300)

        assert (live(cloud), new != old) == ([new], operation == "replace")
        assert [name for name in steps.names(cloud, new) if name != "job"] == [step.name for step in DECLARED]
        assert steps.states(cloud, old) == {"COMPLETED": 2}
        return result, launches_in(result)


def launches_in(result, *more_operations):
    counted = {*LAUNCHES, *more_operations}
    return Counter(call.operation for call in result.writes if call.operation in counted and not call.error)


@pytest.fixture
def stride(request, assumptions):
    """With the assumptions contradicted, only some interruptions are tried, unless --contradict asks for that run."""
    return 1 if assumptions == Assumptions() or request.config.getoption("--contradict") else THINNING


def sweep(run_once, stride):
    """Returns how many interruptions it tried."""
    undisturbed, launches = run_once(lambda world: None)
    tried = 0

    for (index, point), mode in list(product(enumerate(undisturbed.interruption_points), INTERRUPTION_MODES))[
        stride // 2 :: stride
    ]:
        planted = []
        try:
            _, made = run_once(lambda world: planted.append(world.interrupt_call(index, mode)))  # noqa: B023
            assert made == launches
            assert planted[0].interrupted_call_name == point
        except AssertionError as failure:
            raise AssertionError(f"{mode} at point {index}, {point}: {failure}") from failure
        tried += 1

    for delay in (15, 0, 1, 3000)[::stride]:

        def deliver_twice(world, delay=delay):
            world.delivers_each_request_twice, world.duplicate_request_delay_seconds = True, delay

        assert run_once(deliver_twice)[1] == launches
        tried += 1
    return tried


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["create", "update", "replace", "delete"])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_interruption_ends_with_one_answer_and_the_right_resources(
    assumptions, stride, kind, operation, record_property
):
    record_property("crash_points", sweep(partial(run, assumptions, kind, operation), stride))


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["append", "append, and roll back", "replace"])
def test_no_interruption_runs_a_declared_step_twice_or_cancels_a_submitted_one(
    assumptions, stride, operation, record_property
):
    record_property("crash_points", sweep(partial(run_with_steps, assumptions, operation), stride))
