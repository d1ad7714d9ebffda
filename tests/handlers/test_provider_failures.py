"""Whatever AWS does to the provider's own calls, a request is answered in time, and a command ends."""

import pytest
from botocore.exceptions import ClientError, ConnectTimeoutError, ReadTimeoutError

from bench.other_resources import populate
from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_testing import AwsError
from tests.support.kinds import ECS, EMR
from tests.support.stacks import live, own_requests
from tests.support.templates import synth

# Each error comes after as many seconds as the client's timeout for it.
UNREACHABLE = {"no route": (ConnectTimeoutError, 5), "no reply": (ReadTimeoutError, 20)}


def cut_off(cloud, error, seconds, services):
    def time_out(call):
        if call.service in services and call.principal != "admin":
            cloud.clock.sleep(seconds)
            raise error(endpoint_url=call.service)

    cloud.before_call.append(time_out)


def operator(cloud):
    return Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep)


@pytest.mark.parametrize("services", [["stepfunctions"], ["stepfunctions", "cloudformation"]], ids="+".join)
@pytest.mark.parametrize("how", UNREACHABLE)
def test_a_create_fails_by_name_in_its_first_invocation_if_step_functions_is_unreachable(
    cloud, world, stack, how, services
):
    assert stack.deploy(synth(lambda kit: kit.role("Other", "ec2"))).ok
    cut_off(cloud, *UNREACHABLE[how], services)

    result = stack.deploy(ECS.template(), rollback=False)

    assert "the waiter could not be started" in result.reason
    assert [request.answered_at - request.sent_at < 100 for request in result.requests] == [True]
    assert (len(world.invocations), live(cloud)) == (1, [])


def test_a_first_deploy_without_a_route_to_step_functions_rolls_back(cloud, stack):
    cut_off(cloud, *UNREACHABLE["no route"], ["stepfunctions"])

    result = stack.deploy(ECS.template())

    assert (result.status, [one.status for one in own_requests(result)]) == ("ROLLBACK_COMPLETE", ["FAILED", "SUCCESS"])


def test_a_step_whose_calls_are_all_slow_ends_before_lambda_would_end_it(cloud, world, stack):
    stack.create(EMR.template())
    cloud.before_call.append(lambda call: cloud.clock.sleep(19 if call.principal != "admin" else 0))

    stack.deploy(EMR.template(**EMR.in_place), rollback=False)

    assert [one for one in world.invocations if one.event.get("Action") == "recover"] == []


def test_drift_gives_up_after_five_minutes_if_every_call_is_throttled(cloud, stack):
    def throttle(_call):
        raise AwsError("ThrottlingException", "Rate exceeded")

    stack.create(ECS.template())
    cloud.before_call.append(throttle)
    account, began = operator(cloud), cloud.clock.now()

    for _ in range(3):
        with pytest.raises(ClientError, match="Rate exceeded"):
            drift.detect_drift(account, "App")

    assert 280 <= cloud.clock.now() - began <= 305


@pytest.mark.parametrize("code", ["ThrottledException", "RequestThrottled", "SlowDown", "PriorRequestNotComplete"])
def test_drift_retries_whatever_botocore_counts_as_throttling(cloud, stack, code):
    populate(cloud, {"ECS": 120})
    stack.create(ECS.template())
    cloud.faults.fail_next("resourcegroupstaggingapi", "GetResources", code)

    assert drift.detect_drift(operator(cloud), "App").findings == []
    assert [call.error for call in cloud.calls if call.operation == "GetResources"] == [code, None]


def test_an_exceeded_quota_fails_at_once_although_botocore_would_retry_its_code(cloud, stack):
    stack.create(ECS.template())
    cloud.faults.fail_next("ecs", "TagResource", "LimitExceededException", "The limit was exceeded", times=50)

    result = stack.refuse(ECS.template(tags={"team": "a"}))

    assert ("The limit was exceeded" in result.reason, result.duration < 60) == (True, True)
