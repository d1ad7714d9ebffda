"""Tests Lambda invocations, their timeouts, and the interruption of their calls."""

import pytest

from cdk_settle_testing import INTERRUPTION_MODES, EmulatorUsageError, InvocationKilled
from tests.testing.deployments.toy import allow, template, thing


def test_an_error_is_retried_after_one_and_two_minutes(world, stack):
    world.fail_response_uploads(503, times=2)

    assert stack.deploy(template(A=thing())).ok
    first, second, third = (invocation.started_at for invocation in world.invocations)
    assert (round(second - first), round(third - second)) == (60, 120)


def test_a_function_that_always_times_out_is_tried_three_times(world, stack):
    world.kill_every_invocation(lambda event: event["RequestType"] == "Create")

    with pytest.raises(AssertionError, match="did not receive a response"):
        stack.deploy(template(A=thing()))
    assert [(each.killed, each.duration) for each in world.invocations[:-1]] == [(True, 30)] * 3


def test_a_late_duplicate_finds_the_execution_closed(world, stack):
    world.delivers_each_request_twice, world.duplicate_request_delay_seconds = True, 300
    request = stack.deploy(template(A=thing(CreateTakes=10))).requests[0]
    world.run_until_idle()

    assert [call.error for call in world.functions.calls] == [None, "ExecutionAlreadyExists"]
    assert request.deliveries == 1


def test_calls_and_sleeps_use_up_the_timeout(world, stack, toy):
    remaining = []

    def dawdle(event, context):
        toy.clock.sleep(10)
        while True:
            remaining.append(context.get_remaining_time_in_millis())
            toy.client("ecs").list_clusters()

    world.api_latency_seconds, toy.on_event = 8, dawdle
    stack.start_deploy(template(allow("ecs:ListClusters"), A=thing()))
    world.run_for(60)

    assert remaining == pytest.approx([20_000, 12_000, 4_000], abs=1)
    assert (len(world.functions.calls), world.invocations[0].error) == (2, "Sandbox.Timedout")


def test_one_invocations_latency_does_not_stall_the_others(world, stack):
    world.api_latency_seconds = 10

    assert stack.deploy(template(**{f"T{n}": thing(CreateTakes=60) for n in range(50)})).duration < 100


@pytest.mark.parametrize("mode", INTERRUPTION_MODES)
@pytest.mark.parametrize(("index", "point"), [(0, "stepfunctions:StartExecution"), (1, "PUT")])
def test_each_interruption(world, stack, toy, index, point, mode):
    stack.deploy(template(B=thing("b")))
    interruption = world.interrupt_call(index, mode)
    result = stack.deploy(template(B=thing("b"), A=thing(CreateTakes=5)))
    world.run_until_idle()

    assert (result.ok, interruption.interrupted_call_name, len(world.executions)) == (True, point, 1)
    assert world.interruption_points[1:].count(point) == 2
    assert result.requests[0].deliveries == (2 if point == "PUT" and mode != "kill_before" else 1)
    assert toy.cold_starts == (1 if mode == "lose_reply" else 2)


def test_an_interruption_beyond_the_last_point_does_not_fire(world, stack):
    interruption = world.interrupt_call(1, "kill_before")

    assert stack.deploy(template(A=thing())).interruption_points == ["PUT"]
    assert not interruption.has_happened
    with pytest.raises(EmulatorUsageError, match="kill_before, kill_after, lose_reply"):
        world.interrupt_call(0, "explode")


@pytest.mark.parametrize("by_hook", [False, True])
def test_a_killed_handler_cannot_answer_from_finally(cloud, world, stack, toy, by_hook):
    def kill_once(call):
        cloud.after_call.remove(kill_once)
        raise InvocationKilled

    def persist(event, context):
        try:
            toy.client("ecs").list_clusters()
        finally:
            toy.respond(event)

    toy.on_event = persist
    if by_hook:
        cloud.after_call.append(kill_once)
    else:
        world.interrupt_call(0, "kill_after")
    request = stack.deploy(template(allow("ecs:ListClusters"), A=thing())).requests[0]

    assert request.answered_at - request.sent_at > 60


@pytest.mark.parametrize("name", ["Lambda.Unknown", "Sandbox.Timedout"])
def test_a_hook_can_kill(world, stack, name):
    def kill(request, body):
        raise InvocationKilled

    world.error_name_for_killed_lambda = name
    world.after_put.append(kill)
    stack.deploy(template(A=thing(CreateTakes=1)))
    world.run_until_idle()

    assert (world.executions[0].status, world.executions[0].error) == ("FAILED", name)
