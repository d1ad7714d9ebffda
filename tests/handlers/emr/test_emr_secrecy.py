"""Configuration values and arguments stay out of logs and reasons."""

import logging

import pytest

from cdk_settle import EmrBootstrapAction, EmrStep
from tests.handlers.emr.clusters import spark_defaults
from tests.support.templates import emr_cluster

SECRET = "correct-horse-battery"


@pytest.fixture
def said(caplog, world):
    """Everything that the handler logged or answered."""
    caplog.set_level(logging.INFO, "cdk_settle")
    return lambda: caplog.text + str([request.response for request in world.requests])


@pytest.mark.parametrize(
    "props",
    [
        {"configurations": [{"Classification": "spark-env", "Configurations": spark_defaults(password=SECRET)}]},
        {"steps": [EmrStep("load", ["--password", SECRET])]},
        {"bootstrap_actions": [EmrBootstrapAction("join", "s3://b/join.sh", [SECRET])]},
    ],
    ids=lambda props: next(iter(props)),
)
def test_a_value_that_aws_quotes_is_hidden(cloud, stack, said, props):
    cloud.faults.fail_next("emr", "RunJobFlow", "ValidationException", f"Value '{SECRET}' is invalid")

    assert "Value '***' is invalid" in stack.refuse(emr_cluster(**props)).reason
    assert '"outcome": "failed"' in said()
    assert SECRET not in said()


def test_a_value_is_hidden_after_it_was_removed_from_the_declaration(cloud, stack, said):
    stack.create(emr_cluster(reconfigure_in_place=True, configurations=spark_defaults(password=SECRET)))
    cloud.faults.emr_reconfiguration_fails(f"Reverted to password={SECRET}")

    assert "Reverted to password=***" in stack.refuse(emr_cluster(reconfigure_in_place=True)).reason
    assert SECRET not in said()


def test_a_value_in_the_status_of_a_healthy_cluster_is_hidden(cloud, stack, said):
    def quote(call):
        if call.operation == "DescribeCluster" and call.response:
            call.response["Cluster"]["Status"]["StateChangeReason"] = {"Message": f"Running {SECRET}"}

    cloud.after_call.append(quote)
    stack.create(emr_cluster(steps=[EmrStep("load", [SECRET])]))

    assert "Running ***" in said()
    assert SECRET not in said()


def test_the_deploy_mode_of_a_spark_step_does_not_blank_a_word_of_every_message(stack):
    props = {"steps": [EmrStep.spark("job", "s3://b/job.py")], "termination_protected": True}
    stack.create(emr_cluster(**props))

    assert "would replace EMR cluster" in stack.refuse(emr_cluster(release_label="emr-7.6.0", **props)).reason


@pytest.mark.parametrize(
    "props",
    [{"configurations": spark_defaults(password="admin")}, {"steps": [EmrStep("load", ["--password", "admin"])]}],
    ids=lambda props: next(iter(props)),
)
def test_a_short_password_is_hidden(cloud, stack, props):
    cloud.faults.fail_next("emr", "RunJobFlow", "ValidationException", "Value 'admin' is invalid")

    assert "Value '***' is invalid" in stack.refuse(emr_cluster(**props)).reason
