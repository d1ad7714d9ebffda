"""With wait_for_steps, a deploy ends as its steps do."""

import pytest

from cdk_settle import EmrStep
from cdk_settle_handlers.runtime.diagnosis import extract_log_uri
from cdk_settle_testing.emr.failures import SAMPLE_STEP_LOG_EXCERPT
from tests.handlers.emr.clusters import assert_settled, state
from tests.support import steps
from tests.support.stacks import live, own_requests
from tests.support.templates import emr_cluster


def waiting_for(*names, on_failure="CONTINUE", **props):
    declared = [EmrStep(name, ["echo", name], action_on_failure=on_failure) for name in names]
    return emr_cluster(steps=declared, wait_for_steps=True, log_uri="s3://logs/", **props)


def runs(cloud, cluster_id):
    return [(step["Name"], step["Status"]["State"]) for step in steps.listed(cloud, cluster_id)]


@pytest.mark.parametrize("keep_alive", [True, False])
def test_a_create_waits_for_all_of_its_steps(cloud, stack, keep_alive):
    names = [f"part{number}" for number in range(12)]
    template = waiting_for(*names, keep_alive=keep_alive)

    cluster = stack.create(template)

    assert runs(cloud, cluster.physical_id) == [(name, "COMPLETED") for name in names]
    assert_settled(stack, template)


@pytest.mark.parametrize("keep_alive", [True, False])
@pytest.mark.parametrize("on_failure", ["CONTINUE", "CANCEL_AND_WAIT", "TERMINATE_CLUSTER"])
def test_a_create_fails_with_the_step_that_failed(cloud, stack, on_failure, keep_alive):
    cloud.faults.emr_step_fails("b")

    result = stack.refuse(waiting_for("a", "b", "c", on_failure=on_failure, keep_alive=keep_alive))

    cluster_id = own_requests(result)[0].response["PhysicalResourceId"]
    (failed,) = cloud.emr.list_steps(ClusterId=cluster_id, StepStates=["FAILED"])["Steps"]
    assert f"Step b ({failed['Id']}) failed: Unknown Error." in result.reason
    assert extract_log_uri(result.reason) == f"s3://logs/{cluster_id}/steps/{failed['Id']}/stderr.gz"
    assert SAMPLE_STEP_LOG_EXCERPT not in result.reason
    assert live(cloud) == []


def test_the_last_step_of_a_transient_cluster_can_fail_the_deploy(cloud, stack):
    cloud.faults.emr_step_fails()

    assert "Step a (" in stack.refuse(waiting_for("a", keep_alive=False)).reason


def test_an_update_fails_with_its_step_and_the_next_runs_only_what_did_not_complete(cloud, stack):
    cluster = stack.create(waiting_for("a", on_failure="CANCEL_AND_WAIT"))
    longer = waiting_for("a", "b", "c", "d", on_failure="CANCEL_AND_WAIT")
    cloud.faults.emr_step_fails("c")

    assert "Step c (" in stack.refuse(longer).reason
    assert state(cloud, cluster) == "WAITING"
    stack.update(longer)

    first = [("a", "COMPLETED"), ("b", "COMPLETED"), ("c", "FAILED"), ("d", "CANCELLED")]
    assert runs(cloud, cluster.physical_id) == [*first, ("c", "COMPLETED"), ("d", "COMPLETED")]


def test_a_cancelled_deploy_lets_its_step_run_and_the_next_waits_for_that_run(cloud, stack):
    cluster = stack.create(waiting_for())
    cloud.faults.emr_step_lasts("a", 900)

    assert stack.refuse(waiting_for("a"), cancel_after=60).duration < 300
    stack.update(waiting_for("a"))

    assert runs(cloud, cluster.physical_id) == [("a", "COMPLETED")]


def test_neither_others_steps_nor_a_step_of_an_earlier_deploy_hold_up_or_fail_an_update(cloud, stack):
    cloud.faults.emr_step_fails("old")
    old = EmrStep("old", ["echo", "old"], action_on_failure="CONTINUE")
    cluster = stack.create(emr_cluster(steps=[old], log_uri="s3://logs/", step_concurrency_level=2))
    stack.emulator.run_for(60)
    steps.submit(cloud, cluster.physical_id, 1, seconds=3000)

    stack.update(waiting_for("old", "new", step_concurrency_level=2))

    assert runs(cloud, cluster.physical_id) == [("old", "FAILED"), ("job", "RUNNING"), ("new", "COMPLETED")]


def test_a_cluster_that_is_terminated_meanwhile_fails_the_deploy(cloud, stack):
    cluster = stack.create(waiting_for())
    cloud.faults.emr_step_lasts("a", 900)
    stack.emulator.schedule_after(100, lambda: cloud.emr.terminate_job_flows(JobFlowIds=[cluster.physical_id]))

    assert "USER_REQUEST" in stack.refuse(waiting_for("a")).reason


@pytest.mark.parametrize("history", [[["a"], ["b"], ["a"]], [["a"], ["a", "a"]]], ids=["changed back", "repeated"])
def test_an_earlier_run_of_the_same_step_does_not_pass_for_the_new_one(cloud, stack, history):
    def declaring(versions):
        return emr_cluster(steps=[EmrStep("migrate", [one]) for one in versions], wait_for_steps=True)

    for versions in history[:-1]:
        stack.update(declaring(versions))
    cloud.faults.emr_step_fails("migrate")

    assert "Step migrate (" in stack.refuse(declaring(history[-1])).reason
