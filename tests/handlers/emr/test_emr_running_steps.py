"""What a replacement, a removal and a destroy do to the steps that a cluster is running."""

import pytest
from aws_cdk import Duration

from cdk_settle import EmrStep, RunningSteps
from tests.support import steps
from tests.support.stacks import live, operations
from tests.support.templates import EMPTY, emr_cluster

NEXT = {"release_label": "emr-7.6.0"}
DAY = 86_400


def told(result):
    """The reason that the Delete's answer gave, which the stack's events show."""
    (delete,) = (request for request in result.requests if request.type == "Delete")
    return delete.response["Reason"]


def test_a_replaced_cluster_first_finishes_what_a_scheduler_submitted(cloud, stack):
    old = stack.create(emr_cluster()).physical_id
    steps.submit(cloud, old, 15)

    new = stack.update(emr_cluster(**NEXT))

    assert (steps.states(cloud, old), live(cloud)) == ({"COMPLETED": 15}, [new.physical_id])
    assert told(new.result) == ""


def test_a_removed_cluster_finishes_them_too(cloud, stack):
    old = stack.create(emr_cluster()).physical_id
    steps.submit(cloud, old, 10)

    assert stack.deploy(EMPTY).ok

    assert (steps.states(cloud, old), live(cloud)) == ({"COMPLETED": 10}, [])


@pytest.mark.parametrize("timeout", [None, Duration.minutes(10)], ids=["default", "short"])
def test_a_step_that_outlasts_the_deploy_goes_on_and_the_answer_names_it(cloud, stack, timeout):
    old = stack.create(emr_cluster(timeout=timeout)).physical_id
    (long,) = steps.submit(cloud, old, seconds=DAY)

    new = stack.update(emr_cluster(timeout=timeout, **NEXT))

    assert (steps.states(cloud, old), live(cloud)) == ({"RUNNING": 1}, sorted([old, new.physical_id]))
    assert f"1 unfinished step: job ({long}). It is retiring" in told(new.result)
    assert new.result.duration < 15 * 60


def test_declared_steps_are_not_awaited(cloud, stack):
    cloud.faults.emr_step_lasts("stream", DAY, times=2)
    old = stack.create(emr_cluster(steps=[EmrStep("stream")])).physical_id

    new = stack.update(emr_cluster(steps=[EmrStep("stream")], **NEXT))

    assert new.result.duration < 300
    assert steps.states(cloud, old, "stream") == {"CANCELLED": 1}
    assert steps.states(cloud, new.physical_id, "stream") == {"RUNNING": 1}


@pytest.mark.parametrize("is_appended", [False, True])
def test_a_run_of_a_declared_step_that_someone_else_submitted_is_awaited(cloud, world, stack, is_appended):
    declared = {"steps": [EmrStep("job", jar="s3://b/job.jar")]}
    old = stack.create(emr_cluster(**{} if is_appended else declared)).physical_id
    stack.deploy(emr_cluster(**declared))
    world.run_for(600)
    steps.submit(cloud, old, seconds=5 * 3600)

    stack.update(emr_cluster(**declared, **NEXT))
    world.run_until_idle()

    assert (steps.states(cloud, old), old in live(cloud)) == ({"COMPLETED": 2}, False)


def test_a_step_that_an_update_appended_is_not_awaited_either(cloud, stack):
    old = stack.create(emr_cluster()).physical_id
    cloud.faults.emr_step_lasts("stream", DAY)
    stack.update(emr_cluster(steps=[EmrStep("stream")]))

    new = stack.update(emr_cluster(steps=[EmrStep("stream")], **NEXT))

    assert (steps.states(cloud, old, "stream"), live(cloud)) == ({"CANCELLED": 1}, [new.physical_id])


def test_a_destroy_does_not_wait_but_names_what_it_cancels(cloud, stack):
    (endless,) = steps.submit(cloud, stack.create(emr_cluster()).physical_id, seconds=DAY)

    with stack.emulator.expecting_lost_running_work("step"):
        result = stack.delete()

    assert (result.duration < 300, live(cloud)) == (True, [])
    assert endless in told(result)


@pytest.mark.parametrize("before", [RunningSteps.CANCEL, RunningSteps.FINISH, RunningSteps.PROTECT])
def test_cancel_ends_it_at_once_also_when_set_in_the_same_deploy(cloud, stack, before):
    old = stack.create(emr_cluster(running_steps=before)).physical_id
    steps.submit(cloud, old, 2, seconds=DAY)

    with stack.emulator.expecting_lost_running_work("step"):
        new = stack.update(emr_cluster(running_steps=RunningSteps.CANCEL, **NEXT))

    assert new.result.duration < 300
    assert (steps.states(cloud, old), live(cloud)) == ({"CANCELLED": 2}, [new.physical_id])


@pytest.mark.parametrize("before", [RunningSteps.PROTECT, RunningSteps.FINISH])
def test_protect_refuses_a_replacement_before_any_write(cloud, stack, before):
    old = stack.create(emr_cluster(running_steps=before)).physical_id
    (running,) = steps.submit(cloud, old, seconds=DAY)

    result = stack.refuse(emr_cluster(running_steps=RunningSteps.PROTECT, tags={"a": "1"}, **NEXT))

    assert f"1 unfinished step: job ({running}). Let its steps finish, since running_steps is PROTECT" in result.reason
    assert (operations(result.writes), steps.states(cloud, old)) == ([], {"RUNNING": 1})


def test_protect_refuses_a_destroy_until_the_steps_have_finished(cloud, stack):
    protected = emr_cluster(
        running_steps=RunningSteps.PROTECT, termination_protected=True, lift_protection_on_delete=True
    )
    cluster = stack.create(protected).physical_id
    (running,) = steps.submit(cloud, cluster, seconds=900)

    result = stack.destroy()

    assert (result.status, operations(result.writes)) == ("DELETE_FAILED", [])
    assert running in result.reason
    cloud.clock.advance(900)
    with stack.emulator.expecting_lost_running_work("protected cluster"):
        stack.delete()
    assert (steps.states(cloud, cluster), live(cloud)) == ({"COMPLETED": 1}, [])


def test_protect_awaits_a_step_that_arrives_while_the_successor_starts(cloud, world, stack):
    old = stack.create(emr_cluster(running_steps=RunningSteps.PROTECT)).physical_id
    world.schedule_after(15, lambda: steps.submit(cloud, old, seconds=600))

    new = stack.update(emr_cluster(running_steps=RunningSteps.PROTECT, **NEXT))

    assert (steps.states(cloud, old), live(cloud)) == ({"COMPLETED": 1}, [new.physical_id])


def test_protect_does_not_wedge_the_rollback_of_the_deploy_that_made_the_cluster(cloud, stack):
    cloud.faults.emr_step_lasts("stream", DAY)

    stack.refuse(emr_cluster(running_steps=RunningSteps.PROTECT, steps=[EmrStep("stream")]), fail_last=True)

    assert live(cloud) == []
