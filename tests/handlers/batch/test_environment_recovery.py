"""An environment that is INVALID, busy or half deleted is brought to what was declared, or the deploy says why not."""

import pytest

from cdk_settle_testing import Timings
from tests.support.kinds import FARGATE, describe_environment
from tests.support.outsiders import delete_by_hand
from tests.support.reconcile import reconciling
from tests.support.stacks import live, operations
from tests.support.templates import batch_environment, ec2_environment, unmanaged_environment

JOBS = {"compute_environment_name": "jobs"}


def creates(result):
    return operations(result.writes).count("CreateComputeEnvironment")


@pytest.mark.parametrize("build", [unmanaged_environment, ec2_environment], ids=["service role", "instance profile"])
def test_environment_that_iam_lag_broke_is_made_again(cloud, stack, build):
    cloud.timings = Timings(iam_lag=45, batch_creating=10, batch_updating=15, batch_deleting=30)

    created = stack.create(build(**JOBS))

    assert (describe_environment(cloud, "jobs")["status"], live(cloud)) == ("VALID", [created.arn])
    assert creates(created.result) == 2


def test_third_create_is_the_last(cloud, stack):
    cloud.faults.batch_creates_invalid(times=10)

    result = stack.refuse(batch_environment(**JOBS))

    assert "is not authorized to perform: sts:AssumeRole" in result.reason
    assert "after 3 attempts" in result.reason
    assert (creates(result), live(cloud)) == (3, [])


def test_environment_from_an_earlier_deploy_is_never_made_again(cloud, stack, account):
    stack.create(unmanaged_environment(**JOBS))
    (role,) = account.roles()
    cloud.iam.delete_role(RoleName=role)

    result = stack.refuse(unmanaged_environment(**JOBS, unmanaged_vcpus=8))

    assert "sts:AssumeRole" in result.reason
    assert "a repair did not help" in result.reason
    assert set(operations(result.writes)) == {"UpdateComputeEnvironment"}
    assert result.duration < 600


@pytest.mark.parametrize("enabled", [True, False], ids=["unchanged", "while disabling"])
@pytest.mark.parametrize(
    "build", [batch_environment, ec2_environment, unmanaged_environment], ids=["fargate", "ec2", "unmanaged"]
)
def test_invalid_environment_is_repaired(cloud, stack, build, enabled):
    stack.create(build(**JOBS))
    cloud.faults.batch_invalidate("jobs")

    repaired = stack.update(reconciling(build(**JOBS) if enabled else build(**JOBS, enabled=False)))

    assert (describe_environment(cloud, "jobs")["status"], repaired.writes) == ("VALID", ["UpdateComputeEnvironment"])


def test_default_vpc_that_was_made_again_is_followed(cloud, stack, account):
    stack.create(batch_environment(**JOBS))
    account.delete_default_vpc()
    cloud.faults.batch_invalidate("jobs")
    cloud.ec2.create_default_vpc()

    stack.update(reconciling(batch_environment(**JOBS)))

    environment = describe_environment(cloud, "jobs")
    network = environment["computeResources"]["subnets"], environment["computeResources"]["securityGroupIds"]
    assert (environment["status"], network) == ("VALID", account.default_network()[1:])


def test_account_without_a_default_vpc_is_told_so(stack, account):
    account.delete_default_vpc()

    result = stack.refuse(batch_environment())

    assert "no vpc was given, and this account has no default VPC in this Region. Pass vpc" in result.reason
    assert result.writes == []


def test_default_vpc_that_appears_a_moment_late_is_used(cloud, world, stack, account):
    account.delete_default_vpc()
    world.schedule_after(25, cloud.ec2.create_default_vpc)

    stack.create(batch_environment(**JOBS))

    assert describe_environment(cloud, "jobs")["computeResources"]["subnets"] == account.default_network()[1]


def test_default_vpc_deleted_since_wedges_neither_the_rollback_nor_the_destroy(cloud, stack, account):
    stack.create(batch_environment(**JOBS))
    account.delete_default_vpc()

    assert "no default VPC" in stack.refuse(batch_environment(**JOBS, max_vcpus=8)).reason

    stack.delete()
    assert live(cloud) == []


def test_environment_found_deleting_is_awaited_and_made_again_beside_its_tombstone(cloud, stack):
    created = stack.create(batch_environment(**JOBS))
    cloud.timings = Timings(batch_deleting=100)
    delete_by_hand(cloud, FARGATE, created.arn, wait=False)

    stack.update(batch_environment(**JOBS, max_vcpus=8))
    updated = stack.update(batch_environment(**JOBS, max_vcpus=16))

    found = cloud.batch.describe_compute_environments(computeEnvironments=["jobs"])["computeEnvironments"]
    assert [(one["status"], one["computeResources"]["maxvCpus"]) for one in found] == [("DELETED", 4), ("VALID", 16)]
    assert updated.writes == ["UpdateComputeEnvironment"]


def test_being_modified_is_waited_out(cloud, stack):
    stack.create(batch_environment(**JOBS))
    cloud.faults.fail_next("batch", "UpdateComputeEnvironment", "ClientException", "jobs is being modified.", times=5)

    stack.update(batch_environment(**JOBS, max_vcpus=8))

    assert describe_environment(cloud, "jobs")["computeResources"]["maxvCpus"] == 8
