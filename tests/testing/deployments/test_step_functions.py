"""Tests the emulation of the Amazon States Language and of the Step Functions API."""

import itertools
import json

import pytest
from botocore.exceptions import ClientError

from cdk_settle_testing import EmulatorUsageError
from tests.testing.deployments.toy import role, template

DONE = {"Type": "Succeed"}
CATCH_ALL = [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.caught", "Next": "Done"}]


def task(**fields):
    return {"Type": "Task", "Resource": "${Function}", "Next": "Done", **fields}


def machine(states, **fields):
    return {"StartAt": next(iter(states)), "States": states, **fields}


@pytest.fixture
def api(cloud):
    return cloud.client("stepfunctions")


@pytest.fixture
def run(world, stack, api):
    def run(states, data=None, resources=None, **fields):
        assert stack.deploy(template(waiter=machine(states, **fields), **resources or {})).ok
        api.start_execution(stateMachineArn=stack.physical_id("Waiter"), name="run", input=json.dumps(data or {}))
        world.run_until_idle()
        return world.executions[-1]

    return run


def test_a_polling_loop(run, toy):
    toy.on_task = lambda event, context: {"n": event["n"] + 1, "wait": 10, "by": event["name"]}
    again = {"And": [{"Variable": "$.r.n", "IsPresent": True}, {"Variable": "$.r.n", "NumericLessThan": 3}]}
    states = {
        "Step": task(Parameters={"n.$": "$.r.n", "name.$": "$$.Execution.Name"}, ResultPath="$.r", Next="More?"),
        "More?": {"Type": "Choice", "Choices": [again | {"Next": "Pause"}], "Default": "Done"},
        "Pause": {"Type": "Wait", "SecondsPath": "$.r.wait", "Next": "Step"},
        "Done": {"Type": "Pass", "Result": "yes", "ResultPath": "$.r.done", "OutputPath": "$.r", "End": True},
    }
    execution = run(states, {"r": {"n": 0}})

    assert execution.output == {"n": 3, "wait": 10, "by": "run", "done": "yes"}
    assert (execution.transitions, round(execution.stopped_at - execution.started_at)) == (9, 20)


@pytest.mark.parametrize("jitter", ["NONE", "FULL"])
def test_retry_then_catch(world, run, toy, jitter):
    toy.on_task = lambda event, context: 1 / 0
    world.invoke_delay = 0
    retry = {"MaxAttempts": 3, "IntervalSeconds": 2, "BackoffRate": 3, "MaxDelaySeconds": 10, "JitterStrategy": jitter}
    execution = run(
        {"Step": task(Retry=[retry | {"ErrorEquals": ["States.TaskFailed"]}], Catch=CATCH_ALL), "Done": DONE}
    )

    gaps = [b.started_at - a.started_at for a, b in itertools.pairwise(world.invocations)]
    assert [gap < most for gap, most in zip(gaps, [2, 6, 10], strict=True)] == [jitter == "FULL"] * 3
    assert sum(gaps) <= 18
    assert execution.output["caught"]["Error"] == "ZeroDivisionError"
    assert json.loads(execution.output["caught"]["Cause"])["errorMessage"] == "division by zero"


@pytest.mark.parametrize(
    ("fields", "output", "error"),
    [
        ({"Parameters": {"x.$": "$.missing"}}, {}, "States.Runtime"),
        ({"OutputPath": "$.missing"}, {}, "States.Runtime"),
        ({}, "x" * 256 * 1024, "States.DataLimitExceeded"),
    ],
    ids=["parameters", "output", "size"],
)
def test_what_states_all_does_not_catch(run, toy, fields, output, error):
    toy.on_task = lambda event, context: output
    execution = run({"Step": task(Catch=CATCH_ALL, **fields), "Done": DONE})

    assert (execution.status, execution.error) == ("FAILED", error)


def test_output_must_be_json(run, toy):
    toy.on_task = lambda event, context: {1, 2}

    assert run({"Step": task(), "Done": DONE}).error == "Runtime.MarshalError"


def test_a_task_timeout_is_caught_but_the_machines_is_not(world, run):
    world.kill_every_invocation()
    assert run({"Step": task(Catch=CATCH_ALL), "Done": DONE}, TimeoutSeconds=10).status == "TIMED_OUT"
    world.stack("App").destroy()

    execution = run({"Step": task(Catch=CATCH_ALL, TimeoutSeconds=10), "Done": DONE})
    assert execution.output["caught"]["Error"] == "States.Timeout"
    assert round(execution.stopped_at - execution.started_at) == 10


@pytest.mark.parametrize(
    ("state", "error"),
    [
        ({"Type": "Fail", "Error": "Mine"}, "Mine"),
        ({"Type": "Wait", "SecondsPath": "$.x", "End": True}, "States.Runtime"),
        ({"Type": "Choice", "Choices": [{"Variable": "$.y", "IsNull": True, "Next": "S"}]}, "States.Runtime"),
        (
            {"Type": "Choice", "Choices": [{"Variable": "$.x", "StringEquals": "1.5", "Next": "S"}]},
            "States.NoChoiceMatched",
        ),
    ],
)
def test_failing_states(run, state, error):
    assert run({"S": state}, {"x": 1.5}).error == error


def test_the_history_limit(run):
    execution = run({"Loop": {"Type": "Pass", "Next": "Loop"}})

    assert (execution.error, len(execution.history)) == ("States.Runtime", 25_000)


@pytest.mark.parametrize("states", [{"Step": task()}, {"Done": DONE, "Island": DONE}, {"Open": {"Type": "Pass"}}])
def test_an_invalid_definition_is_refused(stack, states):
    assert "Invalid State Machine Definition" in stack.deploy(template(waiter=machine(states))).reason


def test_what_is_not_modelled_is_loud(stack):
    with pytest.raises(EmulatorUsageError, match="does not model"):
        stack.deploy(template(waiter=machine({"Each": {"Type": "Map", "End": True}})))


def test_the_machines_role_must_allow_the_invocation(run):
    with pytest.raises(AssertionError, match="not authorized to perform: lambda:InvokeFunction"):
        run({"Step": task(), "Done": DONE}, resources={"WaiterRole": role("states")})


def test_start_list_and_stop(world, stack, api):
    stack.deploy(template())
    waiter = {"stateMachineArn": stack.physical_id("Waiter")}

    def start(name, seconds=60):
        return api.start_execution(**waiter, name=name, input=json.dumps({"seconds": seconds}))["executionArn"]

    arn = start("one")
    assert start("one") == arn
    with pytest.raises(api.exceptions.ExecutionAlreadyExists):
        start("one", seconds=61)
    for name in ("a b", "a/b", "x" * 81):
        with pytest.raises(ClientError, match="InvalidName"):
            start(name)

    start("two")
    start("three")
    world.run_for(10)
    api.stop_execution(executionArn=arn, cause="superseded")
    pages = api.get_paginator("list_executions").paginate(**waiter, statusFilter="RUNNING", maxResults=1)
    assert list(pages.search("executions[].name")) == ["three", "two"]
    assert api.describe_execution(executionArn=arn)["status"] == "ABORTED"
    with pytest.raises(api.exceptions.ExecutionAlreadyExists):
        start("one")
    world.listing_lag = 20
    assert api.list_executions(**waiter)["executions"] == []

    stack.destroy()
    world.run_until_idle()
    assert (world.running_executions(), world.invocations) == ([], [])
    with pytest.raises(api.exceptions.StateMachineDoesNotExist):
        start("four")


def test_a_history_comes_in_pages_in_either_order(run, api):
    arn = run({"First": {"Type": "Pass", "Next": "Done"}, "Done": DONE}, {"x": 1}).arn

    def pages(**options):
        found = api.get_paginator("get_execution_history").paginate(executionArn=arn, maxResults=4, **options)
        return [[event["id"] for event in page["events"]] for page in found]

    assert (pages(), pages(reverseOrder=True)) == ([[1, 2, 3, 4], [5, 6]], [[6, 5, 4, 3], [2, 1]])
    assert api.get_execution_history(executionArn=arn)["events"][0]["executionStartedEventDetails"] == {
        "input": '{"x": 1}'
    }
