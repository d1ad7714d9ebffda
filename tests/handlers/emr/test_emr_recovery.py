"""Launches that go wrong, protection, and deletes."""

from dataclasses import replace

import pytest
from aws_cdk import Duration
from aws_cdk import aws_ec2 as ec2
from botocore.exceptions import ReadTimeoutError

from cdk_settle import EmrCluster, EmrTaskGroup, StrictProfile
from tests.handlers.emr.clusters import assert_settled, groups, let_drain, sent, sizes, spark_defaults, state
from tests.support.both_ways import assume
from tests.support.kinds import describe_emr
from tests.support.stacks import live, own_requests, user_tags
from tests.support.templates import emr_cluster, synth


def in_a_vpc(**props):
    return emr_cluster(vpc=lambda kit: kit.vpc, **props)


def strict(kit, _):
    StrictProfile().apply_to(kit.stack)


def peers(cloud, group_id):
    (group,) = cloud.ec2.describe_security_groups(GroupIds=[group_id])["SecurityGroups"]
    return {pair["GroupId"] for rule in group["IpPermissions"] for pair in rule["UserIdGroupPairs"]}


def test_a_new_instance_profile_is_waited_for(cloud, stack):
    cloud.timings = replace(cloud.timings, iam_lag=60)
    cluster = stack.create(emr_cluster())

    errors = {call.error for call in cloud.calls if call.operation == "RunJobFlow"}
    assert errors == {"ValidationException", "AccessDeniedException", None}
    assert live(cloud) == [cluster.physical_id]


def test_an_instance_profile_that_never_works_fails_in_minutes(cloud, stack):
    cloud.timings = replace(cloud.timings, iam_lag=100_000)
    result = stack.refuse(emr_cluster())

    assert "Invalid InstanceProfile" in result.reason
    assert "Check that the instance profile exists" in result.reason
    assert result.duration < 300


def test_a_failed_bootstrap_stops_at_once_with_emrs_code_and_message(cloud, stack):
    cloud.faults.emr_bootstrap_fails("bootstrap action 1 returned a non-zero return code")
    result = stack.refuse(emr_cluster(termination_protected=True))

    assert "BOOTSTRAP_FAILURE: bootstrap action 1 returned a non-zero return code" in result.reason
    create = own_requests(result)[0]
    failed_at = {name: time for time, name in cloud.status_history(create.response["PhysicalResourceId"])}[
        "TERMINATING"
    ]
    assert create.answered_at - failed_at < 15
    assert (live(cloud), len(sent(cloud, "RunJobFlow"))) == ([], 1)


def test_a_launch_whose_reply_is_lost_makes_one_cluster(cloud, stack):
    def lose_the_reply(call):
        if call.operation == "RunJobFlow":
            raise ReadTimeoutError(endpoint_url="emr")

    cloud.after_call.append(lose_the_reply)
    cluster = stack.create(emr_cluster())

    assert len(sent(cloud, "RunJobFlow")) == 1
    assert live(cloud) == [cluster.physical_id]


def test_a_release_without_auto_termination_deploys_and_updates(cloud, stack):
    cluster = stack.create(emr_cluster(release_label="emr-5.29.0"))

    assert any(call.error for call in cloud.calls if call.operation == "GetAutoTerminationPolicy")
    assert state(cloud, cluster) == "WAITING"
    assert_settled(stack, emr_cluster(release_label="emr-5.29.0"))


def test_a_policy_that_cannot_be_read_is_not_taken_for_none(cloud, stack):
    stack.create(emr_cluster(idle_timeout=Duration.hours(1)))
    cloud.faults.fail_next("emr", "GetAutoTerminationPolicy", "ValidationException", "Something else")

    assert "Something else" in stack.refuse(emr_cluster()).reason


def test_a_delete_lifts_the_protection_and_waits_until_the_cluster_has_terminated(cloud, stack):
    cluster = stack.create(emr_cluster(termination_protected=True, lift_protection_on_delete=True))
    cloud.faults.fail_next(
        "emr", "TerminateJobFlows", "ValidationException", "Could not shut down since they are termination protected."
    )
    with stack.emulator.expecting_lost_running_work("protected cluster"):
        (delete,) = stack.delete().requests

    ended_at, last_state = cloud.status_history(cluster.physical_id)[-1]
    assert last_state == "TERMINATED"
    assert delete.answered_at >= ended_at


@pytest.mark.parametrize(
    ("props", "why"),
    [
        ({}, "a deploy of lift_protection_on_delete=True beforehand"),
        ({"lift_protection_on_delete": False}, "it has termination protection"),
        ({"also": strict, "lift_protection_on_delete": True}, "StrictProfile"),
    ],
)
def test_a_delete_that_may_not_lift_the_protection_fails_without_a_write(cloud, stack, props, why):
    cluster = stack.create(emr_cluster(termination_protected=True, **props))
    result = stack.destroy()

    assert (result.status, result.writes, state(cloud, cluster)) == ("DELETE_FAILED", [], "WAITING")
    assert why in result.reason

    cloud.emr.set_termination_protection(JobFlowIds=[cluster.physical_id], TerminationProtected=False)
    stack.delete()
    assert live(cloud) == []


def test_a_protected_cluster_is_never_replaced(cloud, stack):
    cluster = stack.create(emr_cluster(termination_protected=True))
    result = stack.refuse(emr_cluster(release_label="emr-7.6.0"))

    assert "changing release_label would replace" in result.reason
    assert "termination protection" in result.reason
    assert (result.writes, live(cloud)) == ([], [cluster.physical_id])


def test_a_cluster_that_stays_terminating_is_not_gone(cloud, stack):
    cluster = stack.create(emr_cluster(timeout=Duration.minutes(2)))
    cloud.faults.never_settle(cluster.physical_id)
    result = stack.destroy()

    assert result.status == "DELETE_FAILED"
    assert "is TERMINATING" in result.reason


def test_an_id_that_emr_has_forgotten_is_destroyed(cloud, world, stack):
    cluster = stack.create(emr_cluster())
    cloud.emr.terminate_job_flows(JobFlowIds=[cluster.physical_id])
    world.run_for(100)
    cloud.faults.emr_forget(cluster.physical_id)

    assert [call for call in stack.delete().writes if call.service == "emr"] == []


def test_groups_that_refer_to_each_other_keep_their_rules_for_a_replacement_and_go_with_the_stack(cloud, stack):
    stack.create(in_a_vpc())
    successor = stack.update(in_a_vpc(release_label="emr-7.6.0"))
    network = describe_emr(cloud, successor.physical_id)["Ec2InstanceAttributes"]
    ids = [network[key] for key in network if key.endswith("SecurityGroup")]
    assert len(ids) == 3
    assert peers(cloud, network["EmrManagedMasterSecurityGroup"]) == set(ids)

    stack.delete()
    assert not {group["GroupId"] for group in cloud.ec2.describe_security_groups()["SecurityGroups"]} & set(ids)
    assert [vpc for vpc in cloud.ec2.describe_vpcs()["Vpcs"] if not vpc["IsDefault"]] == []


def test_a_cluster_that_moves_into_a_vpc_frees_its_old_groups(cloud, stack):
    before = stack.create(emr_cluster())
    old = describe_emr(cloud, before.physical_id)["Ec2InstanceAttributes"]["EmrManagedMasterSecurityGroup"]
    stack.update(in_a_vpc())

    assert old not in [group["GroupId"] for group in cloud.ec2.describe_security_groups()["SecurityGroups"]]


def test_the_groups_that_two_clusters_share_go_with_the_stack(cloud, stack):
    def two_clusters(kit):
        shared = {f"{name}_security_group": kit.security_group(name) for name in ("primary", "core", "service_access")}
        for id in ("It", "Other"):
            kit.add(EmrCluster, id, release_label="emr-7.5.0", vpc=kit.vpc, **shared)

    stack.create(synth(two_clusters))
    stack.delete()

    assert [vpc for vpc in cloud.ec2.describe_vpcs()["Vpcs"] if not vpc["IsDefault"]] == []


def test_imported_groups_keep_their_rules(cloud, stack):
    ids = {name: cloud.ec2.create_security_group(GroupName=name, Description=name)["GroupId"] for name in ("a", "b")}

    def imported(id):
        return lambda kit: ec2.SecurityGroup.from_security_group_id(kit.stack, id, id)

    stack.create(emr_cluster(primary_security_group=imported(ids["a"]), core_security_group=imported(ids["b"])))
    stack.delete()

    assert peers(cloud, ids["a"]) == set(ids.values())


@pytest.fixture(params=["failed", "deployed"])
def fail_without_rollback(request, cloud, world, stack):
    """AWS does not say which properties the next update gets as the old ones."""
    assume(cloud, failed_properties_become_old=request.param == "failed")

    def fail(template):
        assert stack.deploy(template, rollback=False).status == "UPDATE_FAILED"
        world.run_for(300)

    return fail


HALF_DONE = {
    "task_groups": [EmrTaskGroup("extra", instance_count=2)],
    "tags": {"new": "1"},
    "reconfigure_in_place": True,
    "configurations": spark_defaults(a="1"),
}


def test_after_a_failed_update_the_same_app_finishes_it(cloud, stack, fail_without_rollback):
    cluster = stack.create(emr_cluster(reconfigure_in_place=True))
    cloud.faults.emr_reconfiguration_fails()
    fail_without_rollback(emr_cluster(**HALF_DONE))

    stack.update(emr_cluster(**HALF_DONE))

    assert (live(cloud), sizes(cloud, cluster)["extra"]) == ([cluster.physical_id], 2)
    assert all(group["Configurations"] for group in groups(cloud, cluster).values())


def test_after_a_failed_update_the_earlier_app_undoes_it(cloud, stack, fail_without_rollback):
    cluster = stack.create(emr_cluster(reconfigure_in_place=True))
    cloud.faults.ignore_next("emr", "ModifyCluster")
    fail_without_rollback(emr_cluster(**HALF_DONE, step_concurrency_level=2))
    assert sizes(cloud, cluster)["extra"] == 2

    stack.update(emr_cluster(reconfigure_in_place=True))
    let_drain(cloud)

    assert (live(cloud), sizes(cloud, cluster)["extra"]) == ([cluster.physical_id], 0)
    assert user_tags(cloud, cluster.physical_id) == {}
    assert not any(group.get("Configurations") for name, group in groups(cloud, cluster).items() if name != "extra")


def test_after_a_failed_replacement_the_earlier_app_keeps_the_cluster(cloud, stack, fail_without_rollback):
    cluster = stack.create(emr_cluster()).physical_id
    cloud.faults.emr_bootstrap_fails()
    fail_without_rollback(emr_cluster(release_label="emr-7.6.0"))

    assert stack.update(emr_cluster()).physical_id == cluster
    assert live(cloud) == [cluster]
