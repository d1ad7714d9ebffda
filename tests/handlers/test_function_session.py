"""The function reads botocore's models its own, quicker way."""

import json
import re
import sys

import boto3
import pytest
from aws_cdk import aws_ec2 as ec2

from cdk_settle import DriftCheck
from cdk_settle_handlers.aws.session import TRIMMED_API_MODELS_DIR, new_boto3_session
from release.excerpts import OPERATIONS, excerpt
from tests.support.estates import everything
from tests.support.templates import ec2_environment, emr_cluster, synth

RULE = {"IpProtocol": "tcp", "FromPort": 0, "ToPort": 65535, "UserIdGroupPairs": [{"GroupId": "sg-2"}]}


class Caught(Exception):
    """Stops a request before it is sent."""


def request_of(session, service, operation, params):
    def catch(request, **_):
        raise Caught(request.method, request.url, request.body)

    client = session.client(service, region_name="eu-west-1")
    client.meta.events.register("before-send", catch)
    with pytest.raises(Caught) as caught:
        getattr(client, operation)(**params)
    return caught.value.args


@pytest.mark.parametrize(
    ("service", "operation", "params"),
    [
        ("ecs", "create_cluster", {"clusterName": "web", "tags": [{"key": "team", "value": "a"}]}),
        ("batch", "describe_compute_environments", {"computeEnvironments": ["jobs"]}),
        ("emr", "list_clusters", {"ClusterStates": ["WAITING"]}),
        ("ec2", "describe_security_groups", {"Filters": [{"Name": "group-id", "Values": ["sg-1"]}]}),
        ("ec2", "revoke_security_group_egress", {"GroupId": "sg-1", "IpPermissions": [RULE]}),
        ("iam", "get_role", {"RoleName": "batch"}),
        ("servicediscovery", "list_namespaces", {}),
        ("stepfunctions", "stop_execution", {"executionArn": "arn"}),
        ("cloudformation", "describe_stacks", {"StackName": "App"}),
    ],
)
def test_its_clients_build_the_same_requests_as_boto3s(service, operation, params):
    assert request_of(new_boto3_session(), service, operation, params) == request_of(
        boto3.Session(), service, operation, params
    )


@pytest.mark.parametrize("service", OPERATIONS)
def test_an_excerpt_is_what_botocore_says(service):
    assert (TRIMMED_API_MODELS_DIR / f"{service}.json").read_text() == excerpt(service), (
        "run .venv/bin/python -m release.excerpts"
    )


def test_the_excerpts_have_every_operation_that_a_function_may_call():
    """The other tests in process use the whole models, but deny what the policies do not allow."""
    on_a_template = ec2_environment(security_groups=[], launch_template=lambda kit: ec2.LaunchTemplate(kit.stack, "T"))
    checked = emr_cluster(also=lambda kit, _: DriftCheck(kit.stack, "SettleDrift", fix=True))
    resources = [
        one for template in (synth(everything), on_a_template, checked) for one in template["Resources"].items()
    ]
    policies = json.dumps([one for id, one in resources if id.startswith("Settle")])

    for service, prefix in (("cloudformation", "cloudformation"), ("ec2", "ec2"), ("stepfunctions", "states")):
        model = new_boto3_session().client(service, region_name="eu-west-1").meta.service_model
        assert set(re.findall(rf'"{prefix}:(\w+)"', policies)) == set(model.operation_names)


def test_a_request_that_repeats_no_call_does_not_load_tenacity(cloud, stack, monkeypatch):
    monkeypatch.setitem(sys.modules, "tenacity", None)

    stack.create(emr_cluster())
    stack.delete()

    assert cloud.live_resources() == []
