"""Work that outlasts CloudFormation's hour."""

from dataclasses import replace

import pytest
from aws_cdk import CfnOutput, CfnParameter, Duration
from aws_cdk import aws_kms as kms
from aws_cdk import aws_ssm as ssm

from cdk_settle import EmrStep, ProviderSettings
from cdk_settle_testing import Timings
from tests.handlers.emr.clusters import reconciled
from tests.support import steps
from tests.support.kinds import EMR, KINDS, describe_emr
from tests.support.stacks import live
from tests.support.templates import LOGICAL_ID, batch_environment, ecs_cluster, emr_cluster

pytestmark = pytest.mark.slow
HOUR = 3600
LONG = {"timeout": Duration.hours(6)}
LOAD = EmrStep("load", ["true"])


@pytest.fixture(autouse=True)
def quick(cloud):
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20, emr_starting=12, emr_terminating=12)


def with_a_dependant(kit, cluster):
    ssm.CfnParameter(kit.stack, "Dependant", type="String", value=cluster.cluster_id)
    CfnOutput(kit.stack, "Dns", value=cluster.primary_public_dns_name)


def loading(**props):
    return emr_cluster(**{**LONG, "steps": [LOAD], "wait_for_steps": True, "log_uri": "s3://logs/", **props})


def max_vcpus(cloud, arn):
    (found,) = cloud.batch.describe_compute_environments(computeEnvironments=[arn])["computeEnvironments"]
    return found["status"], found["computeResources"]["maxvCpus"]


def began(cloud, logical_id):
    events = cloud.client("cloudformation").get_paginator("describe_stack_events").paginate(StackName="App")
    return min(one["Timestamp"] for one in events.search("StackEvents") if one["LogicalResourceId"] == logical_id)


def assert_all_is_over(world):
    world.run_for(60)
    assert world.running_executions() == []


def test_a_five_hour_step_holds_up_the_deploy_and_its_dependants(cloud, stack):
    cloud.faults.emr_step_lasts("load", 5 * HOUR)

    cluster = stack.create(loading(also=with_a_dependant))

    (step,) = cloud.emr.list_steps(ClusterId=cluster.physical_id)["Steps"]
    assert step["Status"]["State"] == "COMPLETED"
    assert 0 < (began(cloud, "Dependant") - step["Status"]["Timeline"]["EndDateTime"]).total_seconds() < 120
    stack.delete()
    assert live(cloud) == []


def test_twelve_hours_fit_into_the_waiters_history_and_then_time_out(cloud, stack):
    cloud.faults.emr_step_lasts("load", 20 * HOUR)

    result = stack.refuse(loading(timeout=Duration.hours(12)))

    assert result.reason.startswith(f"{LOGICAL_ID}: timed out after 12 hours. Last seen: waiting for the steps")
    assert "No longer timeout is possible" in result.reason
    assert 12 * HOUR < result.duration < 12 * HOUR + 600
    assert max(len(execution.history) for execution in stack.emulator.executions) < 25_000 * 0.6
    assert live(cloud) == []


def test_a_start_that_outlasts_the_hour_gives_dependants_the_attributes_that_came_late(cloud, stack):
    cloud.timings = replace(cloud.timings, emr_starting=1.5 * HOUR)

    cluster = stack.create(emr_cluster(**LONG, also=with_a_dependant))

    described = describe_emr(cloud, cluster.physical_id)
    assert (described["Status"]["State"], stack.outputs["Dns"]) == ("WAITING", described["MasterPublicDnsName"])
    assert cluster.attributes["PrimaryPublicDnsName"] == ""


@pytest.mark.parametrize("kind", KINDS[:2], ids=str)
def test_other_kinds_can_take_hours_to_make(cloud, stack, kind):
    cloud.timings = replace(cloud.timings, batch_creating=1.2 * HOUR, ecs_provisioning=1.2 * HOUR)

    made = stack.create(kind.template(timeout=Duration.hours(2), **kind.in_place))

    assert made.result.duration > 1.2 * HOUR
    assert kind.is_changed(cloud, made.physical_id)


def test_the_deploy_that_raises_the_timeout_can_update_batch_for_two_hours(cloud, stack):
    before = stack.create(batch_environment(max_vcpus=8))
    cloud.timings = replace(cloud.timings, batch_updating=2 * HOUR)

    after = stack.update(batch_environment(max_vcpus=16, **LONG))

    assert (after.physical_id, max_vcpus(cloud, after.arn)) == (before.physical_id, ("VALID", 16))
    assert after.writes.count("UpdateComputeEnvironment") == 1
    assert 2 * HOUR < after.result.duration < 2 * HOUR + 120


def test_work_that_ends_within_the_hour_starts_no_further_waiter(stack):
    created = stack.create(emr_cluster(**LONG, also=with_a_dependant))
    updated = stack.update(emr_cluster(**LONG, also=with_a_dependant, tags={"team": "a"}))

    assert stack.outputs["Dns"] == created.attributes["PrimaryPublicDnsName"] != ""
    assert [request.logical_id for request in updated.result.requests] == [LOGICAL_ID]
    assert len(stack.emulator.executions) == 2


@pytest.mark.both_ways
@pytest.mark.parametrize(
    ("operation", "ending"), [("create", "step"), ("create", "sibling"), ("replace", "step"), ("replace", "cancel")]
)
def test_a_new_cluster_is_removed_whatever_ends_the_deploy_in_a_later_hour(cloud, stack, operation, ending):
    before = [stack.create(loading(steps=[])).physical_id] if operation == "replace" else []
    cloud.faults.emr_step_lasts("load", 2 * HOUR if ending == "step" else 5 * HOUR)
    cloud.faults.emr_step_fails("load")
    options = {"sibling": {"fail_after": 2 * HOUR}, "cancel": {"cancel_after": 2 * HOUR}}.get(ending, {})

    result = stack.refuse(loading(**EMR.replacing), **options)

    assert live(cloud) == before
    assert result.duration < 2 * HOUR + 600
    assert (f"{LOGICAL_ID}: " in result.reason and "Step load (s-" in result.reason) == (ending == "step")
    assert_all_is_over(stack.emulator)


@pytest.mark.both_ways
@pytest.mark.parametrize("was_long", [True, False])
def test_the_rollback_of_a_long_update_may_take_as_long(cloud, stack, was_long):
    made = stack.create(batch_environment(max_vcpus=8, **(LONG if was_long else {})))
    cloud.timings = replace(cloud.timings, batch_updating=1.5 * HOUR)

    result = stack.refuse(batch_environment(max_vcpus=16, **LONG), cancel_after=1.2 * HOUR)

    if not was_long:
        assert "The rollback goes on" in str([request.response for request in result.requests])
        stack.emulator.run_until_idle()
    assert max_vcpus(cloud, made.arn) == ("VALID", 8)
    assert_all_is_over(stack.emulator)


@pytest.mark.both_ways
def test_the_rollback_of_a_replacement_does_not_relive_how_the_old_cluster_was_made(cloud, stack):
    cloud.faults.emr_step_lasts("load", 1.1 * HOUR)
    old = stack.create(loading(also=with_a_dependant)).physical_id
    dns = stack.outputs["Dns"]

    stack.refuse(loading(also=with_a_dependant, **EMR.replacing), fail_last=True)

    assert (live(cloud), stack.outputs["Dns"]) == ([old], dns)


def test_without_a_rollback_a_transient_cluster_whose_step_failed_late_runs_again(cloud, stack):
    cloud.faults.emr_step_lasts("load", 1.1 * HOUR)
    cloud.faults.emr_step_fails("load")
    assert not stack.deploy(loading(keep_alive=False), rollback=False).ok
    stack.emulator.run_for(60)

    cluster = stack.update(reconciled(loading(keep_alive=False)), rollback=False)

    assert steps.states(cloud, cluster.physical_id, "load") == {"COMPLETED": 1}


def test_without_a_rollback_undoing_a_replacement_that_failed_late_does_not_cost_the_original(cloud, stack):
    original = stack.create(loading()).physical_id
    cloud.faults.emr_step_lasts("load", 1.1 * HOUR)
    cloud.faults.emr_step_fails("load")
    assert not stack.deploy(loading(**EMR.replacing), rollback=False).ok
    stack.emulator.run_for(60)

    assert "run `cdk rollback`" in stack.deploy(loading(), rollback=False).reason
    assert stack.emulator.wait_for_operation(stack.start_rollback()).status == "UPDATE_ROLLBACK_COMPLETE"
    assert live(cloud) == [original] == [stack.physical_id(LOGICAL_ID)]


@pytest.mark.parametrize(
    ("service", "operation", "error", "status"),
    [
        ("stepfunctions", "DescribeExecution", "ThrottlingException", 400),
        ("emr", "ListSteps", "InternalServerError", 500),
    ],
)
def test_failing_reads_at_a_hand_over_do_not_end_the_work(cloud, stack, service, operation, error, status):
    cloud.faults.emr_step_lasts("load", 2 * HOUR)
    stack.emulator.schedule_after(
        6200, lambda: cloud.faults.fail_next(service, operation, error, status=status, times=10_000)
    )
    stack.emulator.schedule_after(6800, cloud.faults.clear)

    assert steps.states(cloud, stack.create(loading()).physical_id, "load") == {"COMPLETED": 1}


@pytest.mark.both_ways
def test_a_rollback_does_not_need_the_key_that_earlier_waiters_had(cloud, stack):
    def keyed(id):
        return lambda kit, _: ProviderSettings(encryption_key=kms.Key(kit.stack, id)).apply_to(kit.stack)

    stack.emulator.tolerates_access_denied = True
    cloud.faults.emr_step_lasts("load", HOUR)
    original = stack.create(loading(also=keyed("A"))).physical_id
    stack.update(loading(also=keyed("B")))

    stack.refuse(loading(also=keyed("B"), **EMR.replacing), fail_last=True)
    cloud.faults.emr_step_lasts("more", 900)
    stack.refuse(loading(also=keyed("C"), steps=[LOAD, EmrStep("more", ["true"])]), cancel_after=300)

    assert live(cloud) == [original]


def test_without_a_rollback_a_late_failure_leaves_no_cluster_and_says_how_to_try_again(cloud, stack):
    cloud.faults.emr_step_lasts("load", 1.1 * HOUR)
    cloud.faults.emr_step_fails("load")
    assert stack.deploy(loading(), rollback=False).status == "CREATE_FAILED"
    stack.emulator.run_for(60)
    assert live(cloud) == []

    assert "deploy with -c settle:reconcile=" in stack.deploy(loading(), rollback=False).reason
    cluster = stack.update(reconciled(loading()), rollback=False)

    assert (live(cloud), steps.names(cloud, cluster.physical_id)) == ([cluster.physical_id], ["load"])


def test_a_waiter_that_someone_stops_fails_the_deploy(cloud, stack):
    cloud.faults.emr_step_lasts("load", 5 * HOUR)
    client = cloud.client("stepfunctions")
    stack.emulator.schedule_after(
        1.1 * HOUR, lambda: client.stop_execution(executionArn=stack.emulator.executions[0].arn)
    )

    assert "its waiter is ABORTED" in stack.refuse(loading()).reason
    assert live(cloud) == []


def test_a_handler_that_keeps_dying_in_a_later_hour_fails_the_deploy(cloud, stack):
    def is_the_clusters_step(event):
        request = event.get("Request", {})
        is_create = (request.get("LogicalResourceId"), request.get("RequestType")) == (LOGICAL_ID, "Create")
        return is_create and event["Action"] != "respond"

    cloud.faults.emr_step_lasts("load", 5 * HOUR)
    stack.emulator.schedule_after(1.1 * HOUR, lambda: stack.emulator.kill_every_invocation(is_the_clusters_step))

    assert "the handler keeps dying" in stack.refuse(loading()).reason
    assert live(cloud) == []


def test_a_resource_that_does_not_exist_after_55_minutes_fails_in_time(cloud, stack):
    cloud.faults.fail_next("emr", "RunJobFlow", "ThrottlingException", times=10_000)

    assert "must exist within 55 minutes" in stack.refuse(emr_cluster(**LONG)).reason


def test_a_delete_gets_55_minutes_whatever_the_timeout_and_the_next_goes_on(cloud, stack):
    stack.create(emr_cluster(**LONG))
    cloud.timings = replace(cloud.timings, emr_terminating=1.5 * HOUR)

    result = stack.destroy()

    assert (result.status, result.duration < HOUR) == ("DELETE_FAILED", True)
    assert "A delete gets 55 minutes at most" in result.reason
    stack.delete()
    assert live(cloud) == []


def test_a_long_timeout_that_synth_could_not_know_is_refused_before_any_write(stack):
    def seconds(kit):
        return Duration.seconds(CfnParameter(kit.stack, "Seconds", type="Number", default=7200).value_as_number)

    result = stack.refuse(ecs_cluster(timeout=seconds))

    assert "timeout is 7200 seconds" in result.reason
    assert result.writes == []
