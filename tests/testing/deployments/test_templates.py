"""Tests intrinsic functions, exports, and CloudFormation's read operations."""

import json

import pytest
from botocore.exceptions import ClientError

from cdk_settle_testing import EmulatorUsageError
from tests.testing.deployments.toy import native, template, thing


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ({"Fn::Join": ["-", [{"Ref": "A"}, {"Ref": "AWS::Region"}, {"Ref": "Size"}]]}, "a-us-east-1-3"),
        ({"Fn::Sub": ["${A.Name} ${AWS::StackName} ${x} ${!y}", {"x": {"Ref": "AWS::Partition"}}]}, "a App aws ${y}"),
        ({"Fn::Select": [1, {"Fn::Split": [",", "x,y"]}]}, "y"),
        ({"Fn::Select": ["1", {"Fn::GetAZs": ""}]}, "us-east-1b"),
        ({"Fn::If": ["Big", {"Ref": "Optional"}, "small"]}, "small"),
        (["x", {"Ref": "AWS::NoValue"}], ["x"]),
        ({"Fn::Base64": "x"}, "eA=="),
    ],
)
def test_intrinsic(stack, expression, value):
    body = template(A=thing(), B=thing("b") | {"Metadata": {"It": expression}}, Optional=thing() | {"Condition": "Big"})
    body["Parameters"] = {"Size": {"Type": "Number", "Default": 3}}
    body["Conditions"] = {"Big": {"Fn::Not": [{"Fn::Equals": [{"Ref": "Size"}, 3]}]}}

    assert stack.deploy(body).ok
    assert stack.metadata("B") == {"It": value}
    assert "Optional" not in stack.resources


def test_an_attribute_missing_from_data_fails(stack):
    result = stack.deploy(template(A=thing()) | {"Outputs": {"Arn": {"Value": {"Fn::GetAtt": ["A", "Arn"]}}}})

    assert result.status == "ROLLBACK_COMPLETE"
    assert "doesn't contain Arn attribute" in result.reason


@pytest.mark.parametrize(
    ("resources", "text"),
    [
        ({"A": thing(after=["B"]), "B": thing(Peer={"Ref": "A"})}, "Circular dependency"),
        ({"A": thing(Peer={"Ref": "Nothing"})}, "Unresolved resource dependencies"),
        ({"A": thing(Peer=None)}, "'null' values"),
    ],
)
def test_a_malformed_template_is_refused(stack, resources, text):
    with pytest.raises(EmulatorUsageError, match=text):
        stack.deploy(template(**resources))


def test_an_imported_export_cannot_change_or_go(world, stack):
    outputs = {"Outputs": {"Name": {"Value": {"Ref": "A"}, "Export": {"Name": "shared"}}}}
    user, importing = world.stack("User"), template(B=thing({"Fn::ImportValue": "shared"}))

    assert user.deploy(importing).reason == "No export named shared found"
    stack.deploy(template(A=thing()) | outputs)
    user.deploy(importing)
    assert (user.physical_id("B"), stack.outputs) == ("a", {"Name": "a"})
    assert "in use by User" in stack.deploy(template(A=thing("a2")) | outputs).reason
    assert "in use by User" in stack.destroy().reason
    assert user.destroy().ok
    assert stack.destroy().ok


def test_stacks_overlap(world):
    first, second = (world.stack(name).start_deploy(template(A=thing(CreateTakes=600))) for name in "XY")

    assert world.wait_for_operation(first).ok
    assert world.wait_for_operation(second).ended_at - first.started_at < 610


def test_read_calls(cloud, stack):
    api = cloud.session("cli").client("cloudformation")
    fillers = {f"P{n}": native("SSM::Parameter") for n in range(100)}
    stack_id = stack.deploy(template(A=thing() | {"Metadata": {"In": {"Ref": "AWS::Region"}}}, **fillers)).stack_id

    detail = api.describe_stack_resource(StackName="App", LogicalResourceId="A")["StackResourceDetail"]
    assert (detail["PhysicalResourceId"], json.loads(detail["Metadata"])) == ("a", {"In": "us-east-1"})
    pages = api.get_paginator("list_stack_resources").paginate(StackName=stack_id)
    assert [len(page["StackResourceSummaries"]) for page in pages] == [100, 6]
    with pytest.raises(ClientError, match=r"ValidationError.*Resource B does not exist for stack App"):
        api.describe_stack_resource(StackName="App", LogicalResourceId="B")

    stack.destroy()
    assert api.describe_stacks(StackName=stack_id)["Stacks"][0]["StackStatus"] == "DELETE_COMPLETE"
    with pytest.raises(ClientError, match=r"ValidationError.*Stack with id App does not exist"):
        api.describe_stacks(StackName="App")
