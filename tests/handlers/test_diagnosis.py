"""A failure says what failed, where its log is and what usually fixes it, in the reason that `cdk deploy` prints."""

from dataclasses import replace

import pytest
from aws_cdk import Duration

from cdk_settle import EmrBootstrapAction, EmrStep
from cdk_settle_handlers.runtime.diagnosis import extract_log_uri
from cdk_settle_testing import Timings
from cdk_settle_testing.emr.failures import SAMPLE_STEP_LOG_EXCERPT
from tests.support.kinds import describe_emr
from tests.support.stacks import live, own_requests
from tests.support.templates import batch_environment, emr_cluster

LOGS = "s3://team-bucket/logs/"
ACTIONS = [
    EmrBootstrapAction("tools", "s3://team-bucket/tools.sh"),
    EmrBootstrapAction("join", "s3://team-bucket/join.sh", ["team-bucket", "correct-horse"]),
]


@pytest.fixture(autouse=True)
def quick(cloud):
    cloud.timings = replace(Timings.instant(), emr_starting=15, emr_bootstrapping=10, emr_step=15, emr_resizing=15)


def failed_cluster(cloud, result):
    return describe_emr(cloud, own_requests(result)[0].response["PhysicalResourceId"])


@pytest.mark.parametrize("node", ["primary", "core"])
def test_a_bootstrap_failure_names_the_action_its_script_the_node_and_the_stderr(cloud, stack, node):
    cloud.faults.emr_bootstrap_fails(action=2, node=node)
    result = stack.refuse(emr_cluster(bootstrap_actions=ACTIONS, log_uri=LOGS))

    cluster = failed_cluster(cloud, result)
    instance = "i-" + cluster["Status"]["StateChangeReason"]["Message"].split("i-")[1][:17]
    assert f"Bootstrap action 2, join (s3://team-bucket/join.sh), failed on node {instance}." in result.reason
    assert extract_log_uri(result.reason) == f"{LOGS}{cluster['Id']}/node/{instance}/bootstrap-actions/2/stderr.gz"
    assert ("NON_ZERO_CODE (" in result.reason, "return-code 1" in result.reason) == (node == "primary",) * 2


def test_without_a_log_uri_it_says_to_set_one(cloud, stack):
    cloud.faults.emr_bootstrap_fails()
    reason = stack.refuse(emr_cluster(bootstrap_actions=ACTIONS)).reason

    assert "tools (s3://team-bucket/tools.sh)" in reason
    assert "has no log_uri, so its output is not in S3: set one" in reason


def test_an_argument_is_masked_except_as_part_of_a_value_that_is_no_secret(cloud, stack):
    cloud.faults.emr_bootstrap_fails("Ran with team-bucket correct-horse", action=2)
    reason = stack.refuse(emr_cluster(bootstrap_actions=ACTIONS, log_uri=LOGS)).reason

    assert "Ran with *** ***" in reason
    assert extract_log_uri(reason).startswith(LOGS)


def test_the_cause_is_given_although_the_actions_may_not_be_read(cloud, stack):
    cloud.faults.emr_bootstrap_fails()
    cloud.faults.fail_next("emr", "ListBootstrapActions", "AccessDeniedException", times=99)
    reason = stack.refuse(emr_cluster(bootstrap_actions=ACTIONS)).reason

    assert "Bootstrap action 1 failed on node i-" in reason
    assert "amazon-s3-path s3://team-bucket/tools.sh" in reason


def test_a_step_that_ends_its_cluster_gives_its_reason_and_log_but_nothing_from_the_log(cloud, stack):
    cloud.timings = replace(cloud.timings, emr_step=0)
    cloud.faults.emr_step_fails("load")
    steps = [EmrStep("load", ["true"], action_on_failure="TERMINATE_CLUSTER")]
    result = stack.refuse(emr_cluster(steps=steps, log_uri=LOGS))

    cluster_id = failed_cluster(cloud, result)["Id"]
    (step,) = cloud.emr.list_steps(ClusterId=cluster_id)["Steps"]
    assert f"Step load ({step['Id']}) failed: Unknown Error." in result.reason
    assert extract_log_uri(result.reason) == f"{LOGS}{cluster_id}/steps/{step['Id']}/stderr.gz"
    assert step["Status"]["FailureDetails"]["Message"] == SAMPLE_STEP_LOG_EXCERPT
    assert SAMPLE_STEP_LOG_EXCERPT not in result.reason


@pytest.mark.parametrize(
    ("code", "message", "error_code", "fix"),
    [
        ("INTERNAL_ERROR", "Failed to start the job flow", "INTERNAL_ERROR_EC2_INSUFFICIENT_CAPACITY_AZ", "Use fleets"),
        ("INTERNAL_ERROR", "Master node was terminated", "INTERNAL_ERROR_SPOT_NO_CAPACITY_PRIMARY", "On-Demand"),
        ("VALIDATION_ERROR", "The number of vCPUs exceeds the EC2 service quota for that type", None, "Service Quotas"),
        ("VALIDATION_ERROR", "The subnet does not have enough free addresses", None, "Choose a larger one"),
        ("VALIDATION_ERROR", "The subnet configuration was invalid: No route to S3", None, "gateway endpoint"),
        ("VALIDATION_ERROR", "Service role emr has insufficient EC2 permissions", None, "Give the service_role"),
        ("BOOTSTRAP_FAILURE", "Master instance failed", "BOOTSTRAP_FAILURE_BA_DOWNLOAD_FAILED_PRIMARY", "may read it"),
        ("INTERNAL_ERROR", "Something new", None, "Fix the cause"),
    ],
)
def test_a_launch_failure_gives_emrs_reason_and_the_usual_fix(cloud, stack, code, message, error_code, fix):
    cloud.faults.emr_launch_fails(code, message, error_code)
    reason = stack.refuse(emr_cluster()).reason

    assert f"{code}: {message}" in reason
    assert (error_code or code) in reason
    assert fix in reason
    assert live(cloud) == []


def test_a_resize_that_emr_gives_up_gives_its_reason_and_the_usual_fix(cloud, stack):
    stack.create(emr_cluster())
    cloud.faults.emr_resize_suspends("Exceeded EC2 Instance Quota")

    assert "Instance Quota). Raise that EC2 quota" in stack.refuse(emr_cluster(core_instance_count=5)).reason


@pytest.mark.parametrize(
    ("reason", "fix"),
    [
        ("User: batch.amazonaws.com is not authorized to perform: sts:AssumeRole", "trusts batch.amazonaws.com"),
        ("User: role/batch is not authorized to perform: ecs:CreateCluster", "permissions boundary"),
        ("Invalid IamInstanceProfile: jobs", "instance_role exists"),
        ("The subnet ID 'subnet-1' does not exist", "all in one VPC"),
        ("The specified launch template, lt-1, does not exist", "launch_template"),
        ("You have exceeded your quota of Auto Scaling groups", "Service Quotas"),
        ("Something new", "Fix what that reason names"),
    ],
)
def test_an_invalid_environment_gives_batchs_reason_and_the_usual_fix(cloud, stack, reason, fix):
    cloud.faults.batch_creates_invalid(times=9, reason=f"CLIENT_ERROR - {reason}")
    cloud.faults.ignore_next("batch", "UpdateComputeEnvironment")
    result = stack.refuse(batch_environment())

    assert f"INVALID (CLIENT_ERROR - {reason})" in result.reason
    assert fix in result.reason


def test_a_call_that_is_refused_over_a_quota_gives_the_usual_fix(cloud, stack):
    cloud.faults.fail_next("batch", "CreateComputeEnvironment", "ClientException", "Maximum number of CEs reached")

    assert "CEs reached. Raise that quota" in stack.refuse(batch_environment()).reason


def test_the_name_of_a_script_or_a_step_does_not_choose_the_advice(cloud, stack):
    cloud.faults.emr_bootstrap_fails()
    script = [EmrBootstrapAction("quota", "s3://b/set-disk-quota.sh")]
    assert extract_log_uri(stack.refuse(emr_cluster(bootstrap_actions=script, log_uri=LOGS)).reason)

    cloud.faults.emr_step_lasts("sales-quota", 900)
    slow = emr_cluster(steps=[EmrStep("sales-quota", ["true"])], wait_for_steps=True, timeout=Duration.minutes(2))
    assert "sales-quota is RUNNING. Fix what holds it up." in stack.refuse(slow).reason


def test_arguments_that_are_no_secret_do_not_spoil_the_message(cloud, stack):
    cloud.faults.emr_step_fails()
    step = EmrStep("backfill", ["backfill", "deploy", "stderr", LOGS])

    assert "***" not in stack.refuse(emr_cluster(steps=[step], wait_for_steps=True, log_uri=LOGS)).reason


def test_the_value_of_an_option_is_masked_by_itself(cloud, stack):
    cloud.faults.fail_next("emr", "RunJobFlow", "ValidationException", "Value correct-horse is invalid")

    assert "Value *** is" in stack.refuse(emr_cluster(steps=[EmrStep("a", ["--password=correct-horse"])])).reason
