"""Tests the requests that CloudFormation sends to a provider, and their order."""

import pytest

from cdk_settle_testing import EmulatorUsageError
from tests.support.both_ways import assume
from tests.testing.deployments.toy import native, story, template, thing

NAME_OF_A = {"Fn::GetAtt": ["A", "Name"]}


def test_create_update_destroy(stack):
    created = stack.deploy(template(A=thing(Size=1, Flags=[True, {"Rate": 0.5}], ServiceTimeout=60)))
    unchanged = stack.deploy(template(A=thing(Size="1", Flags=["true", {"Rate": 0.5}], ServiceTimeout=60)))
    updated = stack.deploy(template(A=thing(Size=2)))

    sent = created.requests[0].event["ResourceProperties"]
    assert (sent["Size"], sent["Flags"], sent["ServiceTimeout"]) == ("1", ["true", {"Rate": "0.5"}], "60")
    assert (created.status, unchanged.requests, updated.status) == ("CREATE_COMPLETE", [], "UPDATE_COMPLETE")
    assert updated.requests[0].event["OldResourceProperties"] == sent
    assert stack.attributes("A") == {"Name": "a", "Count": "1"}

    destroyed = stack.destroy()
    assert (destroyed.status, story(destroyed), stack.resources) == ("DELETE_COMPLETE", [("Delete", "a", "a")], {})
    assert stack.deploy(template(A=thing())).stack_id != created.stack_id


def test_independent_resources_run_in_parallel(stack):
    result = stack.deploy(template(**{f"T{n}": thing(f"t{n}", CreateTakes=600) for n in range(100)}))

    assert result.ok
    assert 600 < result.duration < 610


def test_replacement_deletes_the_old_id_after_all_updates(stack):
    stack.deploy(template(A=thing("a"), B=thing("b", Peer=NAME_OF_A)))
    result = stack.deploy(template(A=thing("a2"), B=thing("b", Peer=NAME_OF_A)))

    assert story(result) == [("Update", "a", "a2"), ("Update", "b", "b"), ("Delete", "a", "a")]


def test_removed_resources_go_in_reverse_order(stack):
    stack.deploy(template(A=thing("a"), Via=native("SSM::Parameter", Value=NAME_OF_A), B=thing("b", after=["Via"])))

    assert story(stack.deploy(template())) == [("Delete", "b", "b"), ("Delete", "a", "a")]


def test_a_failing_clean_up_is_abandoned_after_three_tries(stack):
    stack.deploy(template(A=thing(DeleteFails=True)))
    result = stack.deploy(template(A=thing("a2")))

    assert story(result)[1:] == [("Delete", "a", "a")] * 3
    assert (result.status, [resource.physical_id for resource in result.abandoned]) == ("UPDATE_COMPLETE", ["a"])


def test_a_failed_delete_keeps_what_the_resource_needs(stack):
    stack.deploy(template(A=thing(DeleteFails=True), B=thing("b")))

    assert stack.destroy().status == "DELETE_FAILED"
    assert {"A", "Function"} <= stack.resources.keys()
    assert "B" not in stack.resources
    with pytest.raises(EmulatorUsageError, match="DELETE_FAILED state"):
        stack.deploy(template())
    assert stack.destroy(retain=["A"]).ok


@pytest.mark.parametrize(("extra", "status"), [({}, "ROLLBACK_COMPLETE"), ({"DeleteFails": 1}, "ROLLBACK_FAILED")])
def test_a_failed_create_is_deleted_under_the_id_of_its_reply(stack, extra, status):
    result = stack.deploy(template(A=thing(CreateFails=True, **extra), B=thing("b", after=["A"])))

    assert story(result) == [("Create", None, "a"), ("Delete", "a", "a")]
    assert (result.status, result.reason, result.ok) == (status, "Create was told to fail", False)


def test_an_overtaken_create_is_deleted_under_an_invented_id_while_its_waiter_runs(world, stack, toy):
    waiters = []
    toy.on_event = lambda event, context: waiters.append(len(world.running_executions()))
    result = stack.deploy(template(A=thing(CreateTakes=600)), fail_after=100)

    create, delete = result.requests
    assert (create.cancelled, create.response, waiters) == (True, None, [0, 1])
    assert delete.event["PhysicalResourceId"].startswith("App-A-")
    assert (result.status, world.executions[0].status) == ("ROLLBACK_COMPLETE", "ABORTED")


@pytest.mark.parametrize("how", [{"fail_after": 100}, {"fail_last": True}, {"fail": "B"}])
def test_a_sibling_fails_after_the_create(stack, how):
    result = stack.deploy(template(A=thing(), B=native("SSM::Parameter", Value=NAME_OF_A)), **how)

    assert (result.status, story(result)) == ("ROLLBACK_COMPLETE", [("Create", None, "a"), ("Delete", "a", "a")])
    assert stack.deploy(template(A=thing())).stack_id != result.stack_id


def test_a_failed_update_is_swapped_back(stack):
    stack.deploy(template(A=thing()))
    result = stack.deploy(template(A=thing(UpdateFails=True)))

    there, back = (request.event for request in result.requests)
    assert back["ResourceProperties"] == there["OldResourceProperties"]
    assert back["OldResourceProperties"] == there["ResourceProperties"]
    assert result.status == "UPDATE_ROLLBACK_COMPLETE"
    assert stack.deploy(template(A=thing())).requests == []


def test_a_rollback_can_fail(stack):
    stack.deploy(template(A=thing(UpdateFails=True)))

    assert stack.deploy(template(A=thing(Size=2)), fail_last=True).status == "UPDATE_ROLLBACK_FAILED"
    assert stack.destroy().ok


def test_a_cancelled_update_is_swapped_back_while_its_waiter_runs(world, stack):
    stack.deploy(template(A=thing()))
    result = stack.deploy(template(A=thing("a2", UpdateTakes=600)), cancel_after=60)

    assert story(result) == [("Update", "a", "a2"), ("Update", "a", "a")]
    assert (result.status, len(world.running_executions())) == ("UPDATE_ROLLBACK_COMPLETE", 1)
    world.run_until_idle()
    assert (result.requests[0].status, stack.physical_id("A")) == ("SUCCESS", "a")


def test_a_cancel_after_the_end_does_nothing(world, stack):
    stack.deploy(template(A=thing()))
    result = stack.deploy(template(A=thing(Size=2)), cancel_after=60)
    world.run_until_idle()

    assert (result.ok, result.failures) == (True, [])


def test_a_failed_update_with_a_new_id_gets_a_delete_for_it(stack):
    stack.deploy(template(A=thing()))
    result = stack.deploy(template(A=thing("a2", UpdateFails=True)))

    assert story(result) == [("Update", "a", "a2"), ("Update", "a", "a"), ("Delete", "a2", "a2")]


@pytest.mark.parametrize(
    ("switch", "updates"), [(None, []), ("old", [("Update", "a", "a")]), ("new", [("Update", "a2", "a")])]
)
def test_rolling_back_a_replacement_deletes_the_new_id(cloud, world, stack, switch, updates):
    assume(cloud, replacement_rolls_back_without_update=switch is None)
    world.physical_id_updated_on_rollback = switch
    stack.deploy(template(A=thing()))
    result = stack.deploy(template(A=thing("a2")), fail_last=True)

    assert story(result) == [("Update", "a", "a2"), *updates, ("Delete", "a2", "a2")]
    assert (stack.physical_id("A"), stack.attributes("A")["Name"]) == ("a", "a")


def test_a_rollback_deletes_what_was_added_and_keeps_what_was_removed(stack):
    stack.deploy(template(A=thing()))
    result = stack.deploy(template(B=thing("b")), fail_last=True)

    assert story(result) == [("Create", None, "b"), ("Delete", "b", "b")]
    assert stack.physical_id("A") == "a"


def test_without_rollback_the_next_deploy_goes_on(stack):
    failed = stack.deploy(template(A=thing(CreateFails=True), B=thing("b", CreateTakes=60)), rollback=False)
    mended = stack.deploy(template(A=thing("a2"), B=thing("b", CreateTakes=60)))

    assert (failed.status, [request.status for request in failed.requests]) == ("CREATE_FAILED", ["FAILED", "SUCCESS"])
    assert story(mended) == [("Create", None, "a2"), ("Delete", "a", "a")]


@pytest.mark.parametrize(("policy", "deletes_in_rollback"), [("Retain", 0), ("RetainExceptOnCreate", 1)])
def test_deletion_policy(stack, policy, deletes_in_rollback):
    body = template(A=thing() | {"DeletionPolicy": policy})

    assert story(stack.deploy(body, fail_last=True)).count(("Delete", "a", "a")) == deletes_in_rollback
    stack.deploy(body)
    destroyed = stack.destroy()
    assert (destroyed.requests, [resource.physical_id for resource in destroyed.retained]) == ([], ["a"])


def test_update_replace_policy(stack):
    stack.deploy(template(A=thing()))

    assert story(stack.deploy(template(A=thing("a2") | {"UpdateReplacePolicy": "Retain"}))) == [("Update", "a", "a2")]


def test_the_service_token_and_the_type_cannot_change(stack):
    stack.deploy(template(A=thing()))
    result = stack.deploy(template(A=thing(ServiceToken="arn:other")))

    assert (result.reason, result.requests) == ("Modifying service token is not allowed.", [])
    with pytest.raises(EmulatorUsageError, match="resource type is not permitted"):
        stack.deploy(template(A=thing() | {"Type": "Custom::SettleOther"}))
