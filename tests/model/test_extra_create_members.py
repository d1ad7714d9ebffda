"""`extra_create_members` reaches the create call with its JSON types, and cannot override what a prop sets."""

import pytest
from aws_cdk import Aws, Duration

from cdk_settle import InvalidProps
from cdk_settle_testing.api import clients
from tests.support.kinds import EC2, ECS, EMR, FARGATE, ONE_OF_EACH, describe_environment
from tests.support.reconcile import assert_settled
from tests.support.stacks import live
from tests.support.templates import overriding

FUTURE_API_MEMBER = {"tomorrow": {"count": 3, "on": True, "Ref": ["007"]}}


@pytest.fixture
def newer_botocore(monkeypatch):
    validate = clients.validate_request_parameters
    monkeypatch.setattr(
        clients,
        "validate_request_parameters",
        lambda params, model: validate({k: params[k] for k in params.keys() - FUTURE_API_MEMBER}, model),
    )


@pytest.mark.usefixtures("newer_botocore")
@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_a_new_member_arrives_with_its_types_and_a_change_replaces(cloud, stack, kind):
    template = kind.template(extra_create_members=FUTURE_API_MEMBER)
    first = stack.create(template)
    assert first.result.writes[0].params["tomorrow"] == FUTURE_API_MEMBER["tomorrow"]
    assert_settled(stack, template)

    second = stack.update(kind.template())

    assert "tomorrow" not in second.result.writes[0].params
    assert live(cloud) == [second.physical_id] != [first.physical_id]


@pytest.mark.usefixtures("newer_botocore")
def test_a_token_is_resolved(stack):
    made = stack.create(ECS.template(extra_create_members={"tomorrow": {"region": Aws.REGION, "count": 3}}))

    assert made.result.writes[0].params["tomorrow"] == {"region": "us-east-1", "count": 3}


def test_a_member_joins_the_others_of_its_structure(cloud, stack):
    made = stack.create(EC2.template(max_vcpus=8, extra_create_members={"computeResources": {"desiredvCpus": 2}}))

    found = describe_environment(cloud, made.arn)["computeResources"]
    assert (found["desiredvCpus"], found["maxvCpus"]) == (2, 8)


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_a_member_that_botocore_lacks_fails_by_name_before_any_write(cloud, stack, kind):
    before = stack.create(kind.template())

    result = stack.refuse(kind.template(extra_create_members=FUTURE_API_MEMBER, tags={"new": "tag"}))

    assert 'Unknown parameter in input: "tomorrow". Check the spelling' in result.reason
    assert (result.writes, live(cloud)) == ([], [before.physical_id])


@pytest.mark.parametrize(
    ("kind", "members", "message"),
    [
        (ECS, {"tags": [{"key": "settle:stack", "value": "x"}]}, "sets tags, but tags belongs to tags"),
        (ECS, {"settings": []}, "belongs to container_insights"),
        (FARGATE, {"tags": {"settle:stack": Aws.REGION}}, "sets tags.settle:stack, but tags belongs"),
        (FARGATE, {"computeResources": {"maxvCpus": 9}}, "belongs to max_vcpus"),
        (FARGATE, {"computeResources": None}, "sets computeResources, but"),
        (EMR, {"Instances": {"InstanceGroups": []}}, "Instances.InstanceGroups belongs to"),
        (EMR, {"loguri": "s3://b"}, "LogUri belongs to log_uri"),
        (EMR, {"Tomorrow": Duration.hours(1)}, "written as JSON .it holds a Duration"),
        (EMR, ["Tomorrow"], "must be a mapping"),
    ],
)
def test_the_markers_and_bound_fields_are_refused_at_synth(kind, members, message):
    with pytest.raises(InvalidProps, match=f"App/It: extra_create_members.*{message}"):
        kind.template(extra_create_members=members)


def test_an_override_is_held_to_the_same():
    with pytest.raises(RuntimeError, match="extra_create_members sets tags"):
        ECS.template(also=overriding("ExtraCreateMembers", '{"tags": []}'))
