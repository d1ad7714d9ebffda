"""A replaced resource that is still busy finishes its work, however long that takes, and then goes by itself."""

import pytest
from aws_cdk import RemovalPolicy

from cdk_settle import RunningSteps
from cdk_settle_testing import Timings
from tests.support import steps, work
from tests.support.kinds import describe_emr, describe_environment
from tests.support.retiring import BRISK, BUSY, NEXT, retire
from tests.support.stacks import live
from tests.support.templates import LOGICAL_ID, batch_environment, ecs_cluster, emr_cluster, synth
from tests.support.work import DAY, HOUR, MINUTE

every_busy_kind = pytest.mark.parametrize("kind", BUSY.values(), ids=BUSY)


@pytest.fixture(autouse=True)
def brisk(cloud):
    cloud.timings = Timings.brief(**BRISK)


@pytest.mark.both_ways
@every_busy_kind
def test_hours_of_work_complete_and_the_old_one_then_goes(cloud, world, stack, kind):
    _, new, has_succeeded = retire(cloud, stack, kind, 3 * HOUR)

    world.run_for(3 * HOUR)

    assert (has_succeeded(), live(cloud), world.running_executions()) == (True, [new], [])


@pytest.mark.slow
def test_days_of_work_stay_within_the_history_of_each_waiter(cloud, world, stack):
    _, new, has_succeeded = retire(cloud, stack, BUSY["batch"], 3.5 * DAY)

    world.run_until_idle()

    assert (has_succeeded(), live(cloud)) == (True, [new])
    assert max(len(one.history) for one in world.executions) < 10_000


@every_busy_kind
@pytest.mark.slow
def test_it_holds_through_further_deploys_and_rollbacks(cloud, world, stack, kind):
    first, second, has_succeeded = retire(cloud, stack, kind, 5 * HOUR)
    stack.update(kind.template(1, tags={"a": "1"}))
    stack.refuse(kind.template(2), fail_last=True)
    so_has_the_next = kind.start(cloud, second, 2 * HOUR)

    third = stack.update(kind.template(2)).physical_id
    assert live(cloud) == sorted([first, second, third])
    world.run_until_idle()

    assert (has_succeeded(), so_has_the_next(), live(cloud)) == (True, True, [third])


@every_busy_kind
def test_it_outlasts_a_function_that_does_not_run_for_hours(cloud, world, stack, kind):
    _, new, has_succeeded = retire(cloud, stack, kind, 2 * HOUR)
    revive = world.kill_every_invocation()
    world.run_for(4 * HOUR)

    revive()
    world.run_until_idle()

    assert (has_succeeded(), live(cloud)) == (True, [new])


def stop_the_waiters(cloud, world):
    for one in world.running_executions():
        cloud.client("stepfunctions").stop_execution(executionArn=one.arn)


def test_emr_ends_the_cluster_even_without_the_waiter(cloud, world, stack):
    _, new, has_succeeded = retire(cloud, stack, BUSY["emr"], 2 * HOUR)
    stop_the_waiters(cloud, world)

    world.run_for(2 * HOUR)

    assert (has_succeeded(), live(cloud)) == (True, [new])


def test_the_next_update_starts_a_waiter_again_that_someone_stopped(cloud, world, stack):
    _, new, has_succeeded = retire(cloud, stack, BUSY["batch"], 2 * HOUR)
    stop_the_waiters(cloud, world)

    stack.update(BUSY["batch"].template(1, max_vcpus=8))
    world.run_until_idle()

    assert (has_succeeded(), live(cloud)) == (True, [new])


@pytest.mark.parametrize("is_stopped", [False, True], ids=["its waiter runs", "its waiter was stopped"])
def test_a_destroy_ends_a_retiring_cluster_too(cloud, world, stack, is_stopped):
    retire(cloud, stack, BUSY["emr"], DAY)
    if is_stopped:
        stop_the_waiters(cloud, world)

    with world.expecting_lost_running_work("step"):
        stack.delete()

    assert (live(cloud), world.running_executions(), work.roles(cloud)) == ([], [], set())


def test_a_destroy_leaves_no_retiring_environment(cloud, world, stack):
    retire(cloud, stack, BUSY["batch"], DAY)

    # CloudFormation deletes the queue, and Batch then ends its jobs.
    with world.expecting_lost_running_work("job"):
        stack.delete()

    assert (live(cloud), world.running_executions()) == ([], [])


def test_the_construct_cannot_be_removed_while_an_earlier_cluster_of_it_is_busy(cloud, stack):
    def other(kit, _):
        kit.add(ecs_cluster.construct, "Other")

    old = stack.create(emr_cluster(also=other)).physical_id
    steps.submit(cloud, old, seconds=DAY)
    stack.update(emr_cluster(also=other, **NEXT))

    assert old in stack.refuse(synth(lambda kit: other(kit, None))).reason


def test_nor_can_it_if_it_is_retained_since_nothing_could_then_delete_the_earlier_one(cloud, world, stack):
    def other(kit, _):
        kit.add(batch_environment.construct, "Other")

    old = stack.create(ecs_cluster(cluster_name="web", also=other)).physical_id
    task = work.start_task(cloud, old)
    stack.update(ecs_cluster(cluster_name="renamed", also=other))
    stack.update(ecs_cluster(cluster_name="renamed", also=other, removal_policy=RemovalPolicy.RETAIN))
    removed = synth(lambda kit: other(kit, None))

    assert "web is still retiring" in stack.refuse(removed).reason

    cloud.ecs.stop_task(cluster=old, task=task)
    assert (stack.deploy(removed).ok, old in live(cloud)) == (True, False)


def test_a_new_cluster_whose_work_outlasts_the_rollback_of_its_deploy_goes_after_that_work(cloud, world, stack):
    def other(kit, *_):
        kit.add(ecs_cluster.construct, "Other")

    assert stack.deploy(synth(other)).ok
    before, tasks = live(cloud), []

    def run_a_task(request, _):
        if request.logical_id == LOGICAL_ID and not tasks:
            tasks.append(work.start_task(cloud, "web"))

    world.after_put.append(run_a_task)
    result = stack.deploy(ecs_cluster(cluster_name="web", also=other), fail_last=True)
    assert (result.status, len(live(cloud))) == ("UPDATE_ROLLBACK_COMPLETE", 2)

    cloud.ecs.stop_task(cluster="web", task=tasks[0])
    world.run_until_idle()
    assert live(cloud) == before


def test_a_retiring_cluster_that_someone_protects_is_kept(cloud, world, stack):
    old, new, has_succeeded = retire(cloud, stack, BUSY["emr"], 2 * HOUR)
    work.protect(cloud, old)

    world.run_for(3 * HOUR)
    assert (has_succeeded(), describe_emr(cloud, old)["Status"]["State"]) == (True, "WAITING")

    work.protect(cloud, old, is_on=False)
    world.run_until_idle()
    assert live(cloud) == [new]


def test_the_name_of_a_retiring_environment_is_taken_until_it_is_adopted_back(cloud, world, stack):
    kind = BUSY["batch"]
    old, _, has_succeeded = retire(cloud, stack, kind, 3 * HOUR)
    assert "take it back with adopt='jobs-0'" in stack.refuse(kind.template(0)).reason

    stack.update(kind.template(0, adopt="jobs-0"))
    world.run_until_idle()
    world.run_for(3 * HOUR)

    assert (has_succeeded(), live(cloud), describe_environment(cloud, old)["state"]) == (True, [old], "ENABLED")


def test_a_renamed_ecs_cluster_lets_a_task_finish(cloud, world, stack):
    old = stack.create(ecs_cluster(cluster_name="web")).physical_id
    task = work.start_task(cloud, old)

    new = stack.update(ecs_cluster(cluster_name="renamed")).physical_id
    world.run_for(2 * HOUR)
    assert live(cloud) == sorted([old, new])

    cloud.ecs.stop_task(cluster=old, task=task)
    world.run_until_idle()
    assert live(cloud) == [new]


@pytest.mark.both_ways
@pytest.mark.parametrize("policy", [RunningSteps.FINISH, RunningSteps.PROTECT])
@pytest.mark.parametrize("seconds", [5 * MINUTE, 3 * HOUR])
@pytest.mark.slow
def test_a_rollback_lets_the_successor_finish_what_it_was_already_given(cloud, world, stack, policy, seconds):
    old = stack.create(emr_cluster(running_steps=policy)).physical_id
    successors = []

    def send_a_job_there(request, body):
        if request.logical_id == LOGICAL_ID and not successors:
            successors.extend(one for one in live(cloud) if one != old)
            steps.submit(cloud, successors[0], seconds=seconds)

    world.after_put.append(send_a_job_there)
    result = stack.refuse(emr_cluster(running_steps=policy, **NEXT), fail_last=True)
    world.run_until_idle()

    assert (len(result.failures), steps.states(cloud, successors[0]), live(cloud)) == (1, {"COMPLETED": 1}, [old])
