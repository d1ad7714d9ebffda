"""After a failed or cancelled deploy, everything is as it was, and nothing else is left."""

from dataclasses import replace

import pytest
from aws_cdk import Duration, RemovalPolicy

from tests.support.both_ways import assume
from tests.support.kinds import ECS, EMR, EVERY_CONSTRUCT, FARGATE, ONE_OF_EACH
from tests.support.outsiders import delete_by_hand
from tests.support.stacks import live, operations, user_tags
from tests.support.templates import LOGICAL_ID, synth

pytestmark = pytest.mark.both_ways
every_kind = pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)


def fail_the_call_after_the_create(cloud, kind):
    def arm(call):
        if call.operation == kind.by_hand.create_call:
            cloud.faults.fail_next(kind.service, kind.by_hand.describe_call, "ValidationException", "Something broke")

    cloud.after_call.append(arm)


@every_kind
@pytest.mark.parametrize("seconds", [0.01, 0.2, 0.9, 3])
def test_a_sibling_fails_while_the_create_is_pending(cloud, world, stack, kind, seconds):
    def keep_provider(kit, *_):
        kit.add(ECS.build.construct, "Other")

    # In an update the waiter outlives the rollback, so one that was not stopped would show.
    assert stack.deploy(synth(keep_provider)).ok
    before = live(cloud)

    stack.refuse(kind.template(also=keep_provider), fail_after=seconds)

    assert [one.name for one in world.running_executions() if "-Create-" in one.name] == []
    world.run_until_idle()
    assert live(cloud) == before


def test_emr_is_starting_when_the_delete_arrives_with_an_invented_id(cloud, stack):
    result = stack.refuse(EMR.template(), fail_after=120)

    delete = result.requests[-1]
    assert delete.type == "Delete"
    assert not delete.event["PhysicalResourceId"].startswith("j-")
    assert {"RunJobFlow", "StopExecution", "TerminateJobFlows"} <= set(operations(result.calls))
    assert live(cloud) == []


@every_kind
def test_an_update_that_throws_is_rolled_back_in_place(cloud, stack, kind):
    before = stack.create(kind.template(tags={"team": "a"}))
    cloud.faults.fail_next(kind.service, kind.by_hand.update_call, "ValidationException", "Something broke")

    result = stack.refuse(kind.template(tags={"team": "b", "new": "1"}, **kind.in_place))

    assert result.reason.startswith(
        f"{LOGICAL_ID}: {kind.by_hand.update_call} failed with ValidationException: Something"
    )
    assert live(cloud) == [before.physical_id]
    assert user_tags(cloud, before.physical_id) == {"team": "a"}
    assert kind.by_hand.delete_call not in operations(result.writes)
    assert stack.update(kind.template(tags={"team": "a"}, context={"settle:reconcile": "1"})).writes == []


@pytest.mark.parametrize("kind", EVERY_CONSTRUCT, ids=str)
@pytest.mark.parametrize("failure", [{"fail_last": True}, {"cancel_after": 0.4}, {"cancel_after": 2}], ids=str)
def test_an_update_that_is_given_up_is_undone(cloud, world, stack, kind, failure):
    before = stack.create(kind.template())

    stack.refuse(kind.template(tags={"team": "b"}, **kind.in_place), **failure)
    world.run_until_idle()

    assert (live(cloud), user_tags(cloud, before.physical_id)) == ([before.physical_id], {})
    assert not kind.is_changed(cloud, before.physical_id)
    assert stack.update(kind.template(context={"settle:reconcile": "1"})).writes == []


@every_kind
@pytest.mark.parametrize("when", ["at the create", "after the create"])
def test_a_failed_replacement_leaves_only_the_original(cloud, stack, kind, when):
    original = stack.create(kind.template())
    if when == "at the create":
        cloud.faults.fail_next(kind.service, kind.by_hand.create_call, "ValidationException", "Something broke")
    else:
        fail_the_call_after_the_create(cloud, kind)

    result = stack.refuse(kind.template(**kind.replacing))

    assert live(cloud) == [original.physical_id] == [stack.physical_id(LOGICAL_ID)]
    assert [call for call in result.writes if original.physical_id in str(call.params)] == []


@every_kind
@pytest.mark.parametrize("seconds", [0.06, 0.3, 1, 2])
def test_a_cancelled_replacement_leaves_only_the_original(cloud, world, stack, kind, seconds):
    original = stack.create(kind.template())

    stack.refuse(kind.template(**kind.replacing), cancel_after=seconds)
    world.run_until_idle()

    assert live(cloud) == [original.physical_id]


@every_kind
@pytest.mark.parametrize("update_goes_to", [None, "old", "new"])
def test_a_finished_replacement_that_is_rolled_back_leaves_only_the_original(cloud, world, stack, kind, update_goes_to):
    assume(cloud, replacement_rolls_back_without_update=update_goes_to is None)
    world.physical_id_updated_on_rollback = update_goes_to
    original = stack.create(kind.template())

    result = stack.refuse(kind.template(**kind.replacing), fail_last=True)

    assert live(cloud) == [original.physical_id] == [stack.physical_id(LOGICAL_ID)]
    assert operations(result.writes).count(kind.by_hand.create_call) == 1


def test_a_replacement_under_a_fixed_name_is_refused_and_rolls_back(cloud, stack):
    original = stack.create(FARGATE.named("jobs"))

    result = stack.refuse(FARGATE.named("jobs", spot=True))

    assert "changing spot would replace" in result.reason
    assert "Change compute_environment_name" in result.reason
    assert (result.writes, live(cloud)) == ([], [original.physical_id])


@every_kind
@pytest.mark.parametrize("circumstance", ["rollback", "no rollback", "retained"])
def test_nothing_remains_when_the_call_after_the_create_throws(cloud, stack, kind, circumstance):
    fail_the_call_after_the_create(cloud, kind)
    policy = RemovalPolicy.RETAIN if circumstance == "retained" else None

    result = stack.deploy(kind.template(removal_policy=policy), rollback=circumstance != "no rollback")
    cloud.clock.advance(0 if circumstance == "rollback" else 300)

    assert "Something broke" in result.reason
    assert live(cloud) == []


def test_a_cluster_that_times_out_is_terminated_even_if_retained(cloud, stack):
    stack.refuse(EMR.template(timeout=Duration.minutes(2), removal_policy=RemovalPolicy.RETAIN))
    cloud.clock.advance(300)

    assert live(cloud) == []


@every_kind
@pytest.mark.parametrize("change", ["in_place", "replacing"])
@pytest.mark.parametrize("rollback_is_slow", [False, True])
def test_an_update_that_lambda_delays_past_its_rollback_changes_nothing(
    cloud, world, stack, kind, change, rollback_is_slow
):
    original = stack.create(kind.template())
    # Lambda tries the event again after a minute.
    world.interrupt_call(0, "kill_before")
    if rollback_is_slow:
        cloud.faults.fail_next(kind.service, kind.by_hand.describe_call, "ThrottlingException", "Slow down", times=24)

    result = stack.refuse(kind.template(**getattr(kind, change)), cancel_after=5)
    world.run_until_idle()

    assert (result.duration > 60) == rollback_is_slow
    assert "had given it up" in result.requests[0].response["Reason"]
    assert live(cloud) == [original.physical_id]
    assert not kind.is_changed(cloud, original.physical_id)


def test_an_update_and_a_rollback_that_start_at_the_same_instant_do_not_stop_each_other(world, stack):
    stack.create(ECS.template())
    world.seconds_per_native_resource = 0  # Or the rollback would first wait for the replacement marker.

    result = stack.deploy(ECS.template(**ECS.replacing), cancel_after=0.01)

    forward, rollback = world.executions[1:3]
    assert forward.started_at == rollback.started_at
    assert result.requests[1].response is not None
    assert result.duration < 60


@pytest.mark.parametrize("is_described", [True, False], ids=["tombstone", "absent"])
@every_kind
def test_a_rollback_keeps_the_original_although_its_replacement_has_ended(cloud, stack, kind, is_described):
    if not is_described:
        cloud.timings = replace(cloud.timings, ecs_deleted_retention=0, batch_deleted_retention=0)
    original = stack.create(kind.template()).physical_id
    stack.emulator.schedule_after(2400, lambda: delete_by_hand(cloud, kind, stack.physical_id(LOGICAL_ID)))

    stack.refuse(kind.template(**kind.replacing), fail_after=3000)

    assert live(cloud) == [original] == [stack.physical_id(LOGICAL_ID)]
