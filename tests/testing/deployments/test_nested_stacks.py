"""Tests that a nested stack cleans up and rolls back when its root stack does."""

import json
import uuid

import pytest

from tests.testing.deployments.toy import native, story, template, thing


@pytest.fixture
def nested(cloud):
    cloud.client("s3").create_bucket(Bucket="templates")

    def nested(body, **properties):
        key = str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(body)))
        cloud.client("s3").put_object(Bucket="templates", Key=key, Body=json.dumps(body))
        return native("CloudFormation::Stack", TemplateURL=f"https://templates.s3.amazonaws.com/{key}", **properties)

    return nested


def statuses(world):
    return [stack["StackStatus"] for stack in world.cloud.client("cloudformation").describe_stacks()["Stacks"]]


def test_parameters_go_in_and_outputs_come_out(world, stack, nested):
    child = template(A=thing({"Ref": "Name"}))
    child |= {"Parameters": {"Name": {"Type": "String"}}, "Outputs": {"Id": {"Value": {"Ref": "A"}}}}
    user = thing("b", Peer={"Fn::GetAtt": ["Child", "Outputs.Id"]})
    stack.deploy(template(Child=nested(child, Parameters={"Name": "a"}), B=user))

    result = stack.deploy(template(Child=nested(child, Parameters={"Name": "a2"}), B=user))

    assert story(result) == [("Update", "a", "a2"), ("Update", "b", "b"), ("Delete", "a", "a")]
    assert stack.resources["B"].properties["Peer"] == "a2"
    assert statuses(world) == ["UPDATE_COMPLETE"] * 2
    assert (story(stack.destroy()), statuses(world)) == ([("Delete", "b", "b"), ("Delete", "a2", "a2")], [])


def test_a_failure_two_levels_down_rolls_back_every_level(world, stack, nested):
    def levels(**properties):
        inner = nested(template(C=thing("c", **properties))) | {"DependsOn": "B"}
        middle = template(B=thing("b", Size=len(properties)), Inner=inner)
        return {"Resources": {"Middle": nested(middle)}}

    stack.deploy(levels())
    result = stack.deploy(levels(UpdateFails=True))

    assert [name for _, name, _ in story(result)] == ["b", "c", "b", "c"]
    assert (result.reason, statuses(world)) == ("Update was told to fail", ["UPDATE_ROLLBACK_COMPLETE"] * 3)


def test_a_failing_sibling_cancels_a_nested_creation(world, stack, nested):
    result = stack.deploy({"Resources": {"Child": nested(template(A=thing(CreateTakes=600)))}}, fail_after=60)

    assert [(request.type, request.cancelled) for request in result.requests] == [("Create", True), ("Delete", False)]
    assert statuses(world) == ["ROLLBACK_COMPLETE"]


def test_a_failed_nested_rollback_is_continued_from_the_root(world, stack, nested):
    stack.deploy({"Resources": {"Child": nested(template(A=thing(UpdateFails=True)))}})
    stack.deploy({"Resources": {"Child": nested(template(A=thing()))}}, fail_last=True)
    assert statuses(world) == ["UPDATE_ROLLBACK_FAILED"] * 2

    child = world.find_stack(stack.physical_id("Child"))
    world.wait_for_operation(stack.start_rollback(skip=[f"{child.name}.A"]))

    assert statuses(world) == ["UPDATE_ROLLBACK_COMPLETE"] * 2


def test_a_template_that_cannot_be_read_fails_its_resource(stack, nested):
    result = stack.deploy(
        {"Resources": {"Child": native("CloudFormation::Stack", TemplateURL="https://s3/templates/x")}}
    )

    assert result.status == "ROLLBACK_COMPLETE"
    assert "cannot read the template" in result.reason
