"""A Kerberos password reaches EMR, and no template, log, answer, waiter history or plan."""

import json
import logging

import pytest
from aws_cdk import aws_kms as kms
from aws_cdk import aws_secretsmanager as secretsmanager

from cdk_settle import EmrKerberosAttributes, EmrPassword
from cdk_settle_testing import DeploymentEmulator
from tests.handlers.emr.clusters import assert_settled, sent
from tests.support.stacks import make_provider_handler
from tests.support.templates import emr_cluster

PASSWORD = "hunter"


@pytest.fixture
def invocations():
    """What the waiter's history holds: each event that the function got, with its result."""
    return []


@pytest.fixture
def world(cloud, invocations):
    def recording(*parts):
        handle = make_provider_handler(*parts)
        return lambda event, *more: invocations.append((event, answer := handle(event, *more))) or answer

    return DeploymentEmulator(cloud, recording)


@pytest.fixture
def declare(cloud):
    key = cloud.client("kms").create_key()["KeyMetadata"]["Arn"]
    secrets = cloud.client("secretsmanager")
    arn = secrets.create_secret(Name="kdc", SecretString=json.dumps({"admin": PASSWORD}), KmsKeyId=key)["ARN"]
    cloud.emr.create_security_configuration(Name="kerberized", SecurityConfiguration="{}")

    def declare(json_field="admin", realm="EC2.INTERNAL"):
        def attributes(kit):
            secret = secretsmanager.Secret.from_secret_attributes(
                kit.stack, "Kdc", secret_complete_arn=arn, encryption_key=kms.Key.from_key_arn(kit.stack, "Key", key)
            )
            return EmrKerberosAttributes(realm, EmrPassword(secret, json_field) if json_field else secret)

        return emr_cluster(security_configuration="kerberized", kerberos_attributes=attributes)

    return declare


def everything_kept(cloud, world, caplog):
    """All that was sent to a service other than EMR and Secrets Manager, answered or logged."""
    steps = cloud.client("stepfunctions")
    (machine,) = {call.params["stateMachineArn"] for call in cloud.calls if call.operation == "StartExecution"}
    executions = [one["executionArn"] for one in steps.list_executions(stateMachineArn=machine)["executions"]]
    return str(
        [
            caplog.text,
            world.event_timeline,
            world.requests,
            [steps.describe_execution(executionArn=one) for one in executions],
        ]
    )


def test_the_password_reaches_emr_and_nothing_else(cloud, world, stack, plan, declare, caplog, invocations):
    caplog.set_level(logging.INFO)
    stack.create(declare())
    planned = plan(declare(realm="OTHER.INTERNAL"))

    (launch,) = sent(cloud, "RunJobFlow")
    assert launch["KerberosAttributes"] == {"Realm": "EC2.INTERNAL", "KdcAdminPassword": PASSWORD}
    assert "kerberos_attributes" in str(planned)
    assert "Memo" in str(invocations)
    assert PASSWORD not in str([declare(), planned, invocations, everything_kept(cloud, world, caplog)])


def test_an_error_that_quotes_the_password_is_masked(cloud, world, stack, declare, caplog):
    caplog.set_level(logging.INFO)
    stack.create(emr_cluster())
    cloud.faults.fail_next("emr", "RunJobFlow", "ValidationException", f"Value '{PASSWORD}' is too short")

    assert "Value '***' is too short" in stack.refuse(declare()).reason
    assert PASSWORD not in everything_kept(cloud, world, caplog)


def test_a_rotation_replaces_nothing(cloud, stack, declare):
    stack.create(declare())
    cloud.client("secretsmanager").put_secret_value(SecretId="kdc", SecretString='{"admin": "next"}')

    assert_settled(stack, declare())


@pytest.mark.parametrize(
    ("json_field", "said"), [("other", "the JSON key 'other' of the secret"), (None, "holds JSON. Name its key")]
)
def test_a_secret_without_the_password_fails_before_any_write(stack, declare, json_field, said):
    result = stack.refuse(declare(json_field))

    assert (said in result.reason, PASSWORD in result.reason, result.writes) == (True, False, [])


def test_the_reason_of_a_failed_launch_is_masked_too(cloud, world, stack, declare, caplog):
    caplog.set_level(logging.INFO)
    stack.create(emr_cluster())
    cloud.faults.emr_bootstrap_fails(f"kadmin -w {PASSWORD} failed")

    assert "kadmin -w *** failed" in stack.refuse(declare()).reason
    assert PASSWORD not in everything_kept(cloud, world, caplog)
