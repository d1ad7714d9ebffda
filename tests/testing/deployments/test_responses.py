"""Tests that the test cloud rejects each custom resource response that CloudFormation would reject."""

import json

import pytest

from tests.testing.deployments.toy import story, template, thing


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"Data": {"Big": "x" * 4096}}, "too long"),
        ({"PhysicalResourceId": ""}, "Invalid PhysicalResourceId"),
        ({"PhysicalResourceId": "é" * 513}, "Invalid PhysicalResourceId"),
        ({"Status": "FAILED"}, "FAILED without a Reason"),
        ({"Status": "OK"}, "Invalid Status"),
        ({"RequestId": "other"}, "Invalid RequestId"),
        ({"StackId": "other"}, "Invalid StackId"),
        ({"LogicalResourceId": "other"}, "Invalid LogicalResourceId"),
        ({"Data": {"List": ["x"]}}, "Invalid Data"),
        ({"Data": {"Nothing": None}}, "Invalid Data"),
    ],
)
def test_rejected_response(stack, toy, change, text):
    toy.encode = lambda response: json.dumps(response | change).encode()

    with pytest.raises(AssertionError, match=f"Create of A: .*{text}"):
        stack.deploy(template(A=thing()))


def test_not_strict_only_records(world, stack, toy):
    toy.encode = lambda response: b"\xff not JSON"
    result = stack.deploy(template(A=thing()), strict=False)

    assert result.status == "ROLLBACK_FAILED"
    assert world.violations[0] == "Create of A: Response is not a valid JSON object"


def test_a_delete_must_keep_its_id(stack, toy):
    stack.deploy(template(A=thing()))
    toy.encode = lambda response: json.dumps(response | {"PhysicalResourceId": "b"}).encode()

    with pytest.raises(AssertionError, match="Delete of 'a' answered with 'b'"):
        stack.destroy()


def test_a_repeat_is_counted_but_a_different_answer_is_a_violation(world, stack, toy):
    world.delivers_each_request_twice = True
    assert stack.deploy(template(A=thing())).requests[0].deliveries == 2

    toy.encode = lambda response: json.dumps(response | {"Reason": str(len(world.invocations))}).encode()
    with pytest.raises(AssertionError, match="second response differs"):
        stack.destroy()


def test_silence_until_the_service_timeout(world, stack):
    result = stack.deploy(template(A=thing(CreateTakes=61, ServiceTimeout=60)), strict=False)

    assert world.violations == ["Create of A: CloudFormation did not receive a response within ServiceTimeout (60 s)"]
    assert story(result)[1][1].startswith("App-A-")


def test_the_service_timeout_has_a_ceiling(stack):
    assert "from 1 to 3600" in stack.deploy(template(A=thing(ServiceTimeout=3601))).reason


def test_the_response_url_expires(world, stack):
    request = stack.deploy(template(A=thing())).requests[0]
    world.run_for(7200)

    assert world.protocol.handle_response_upload(request.event["ResponseURL"], request.body) == 403
