"""The function reads botocore's models its own, quicker way."""

import boto3
import pytest

from cdk_settle_handlers.cloudformation.session import new_session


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
        ("cloudformation", "describe_stacks", {"StackName": "App"}),
    ],
)
def test_its_clients_build_the_same_requests_as_boto3s(service, operation, params):
    assert request_of(new_session(), service, operation, params) == request_of(
        boto3.Session(), service, operation, params
    )
