import pytest
from aws_cdk import RemovalPolicy

from cdk_settle_cli import deletion, inventory, release, resource_lookup
from cdk_settle_handlers.deployed.errors import CommandError
from tests.cli.outside_changes import start_service
from tests.support.stacks import live, tags_of
from tests.support.templates import EMPTY, batch_environment, ecs_cluster, emr_cluster, unmanaged_environment

RETAIN = {"removal_policy": RemovalPolicy.RETAIN}


def orphan(stack, template):
    made = stack.create(template)
    stack.delete()
    return made


def prepare(account, arn, *, force=False):
    return deletion.plan_orphan_deletion(account, resource_lookup.find_resource_by_arn(account, arn), force=force)


def delete(account, arn, *, force=False):
    deletion.delete_orphan(account, prepare(account, arn, force=force))


def test_each_way_of_becoming_an_orphan_is_named(account, stack):
    def orphans():
        return {item.name: item.reason for item in inventory.list_resources(account, orphans_only=True)}

    stack.create(ecs_cluster(cluster_name="first", **RETAIN))
    assert orphans() == {}
    stack.update(ecs_cluster(cluster_name="second", **RETAIN))
    assert orphans() == {"first": "its stack holds another at this address"}
    assert stack.deploy(EMPTY).ok
    assert orphans() == dict.fromkeys(["first", "second"], "it was removed from its stack")
    stack.delete()
    assert orphans() == dict.fromkeys(["first", "second"], "its stack is deleted")


def test_the_cluster_that_batch_makes_is_unmarked(account, stack):
    made = stack.create(batch_environment(tags={"team": "a"}))

    assert [item.arn for item in inventory.list_resources(account)] == [made.arn]
    assert [item.ownership for item in inventory.list_resources(account, include_unmarked=True)] == ["held", "unmarked"]


def test_an_attached_queue_goes_only_with_force(cloud, account, stack, writes):
    made = orphan(stack, batch_environment(**RETAIN))
    order = [{"order": 1, "computeEnvironment": made.arn}]
    cloud.batch.create_job_queue(jobQueueName="nightly", priority=1, computeEnvironmentOrder=order)

    with pytest.raises(CommandError, match=r"job queue nightly.*--force"):
        delete(account, made.arn)
    assert writes() == []
    delete(account, made.arn, force=True)

    assert live(cloud) == []
    assert {queue["status"] for queue in cloud.batch.describe_job_queues()["jobQueues"]} <= {"DELETED"}


def test_protection_is_lifted_only_with_force(cloud, account, stack, writes):
    made = orphan(stack, emr_cluster(termination_protected=True, **RETAIN))

    with pytest.raises(CommandError, match=r"termination protection.*--force"):
        delete(account, made.arn)
    assert writes() == []
    with stack.emulator.expecting_lost_running_work("protected cluster"):
        delete(account, made.arn, force=True)

    assert live(cloud) == []


def test_a_missing_role_is_restored_only_with_force_and_removed_again(cloud, account, stack, writes):
    made = orphan(stack, unmanaged_environment(service_role=lambda kit: kit.role("Service", "batch"), **RETAIN))
    (environment,) = cloud.batch.describe_compute_environments()["computeEnvironments"]
    role = environment["serviceRole"].rpartition("/")[2]

    with pytest.raises(CommandError, match=r"restore the service role.*--force"):
        delete(account, made.arn)
    assert writes() == []
    delete(account, made.arn, force=True)

    assert live(cloud) == []
    assert role not in [one["RoleName"] for one in cloud.iam.list_roles()["Roles"]]


def test_force_takes_nothing_that_is_held_unmarked_or_only_adopted(cloud, account, stack, writes):
    arn = cloud.ecs.create_cluster(clusterName="theirs")["cluster"]["clusterArn"]
    with pytest.raises(CommandError, match="no cdk-settle markers"):
        delete(account, arn, force=True)
    stack.create(ecs_cluster(adopt="theirs", **RETAIN))
    with pytest.raises(CommandError, match="in stack App holds it"):
        delete(account, arn, force=True)
    stack.delete()
    with pytest.raises(CommandError, match="only adopted"):
        delete(account, arn, force=True)

    assert (writes(), live(cloud)) == ([], [arn])


def test_a_forged_marker_does_not_get_a_held_resource_deleted(cloud, account, stack):
    made = stack.create(ecs_cluster())
    cloud.ecs.tag_resource(resourceArn=made.arn, tags=[{"key": "settle:stack", "value": "not a stack"}])

    with pytest.raises(CommandError, match="in stack App holds it"):
        delete(account, made.arn)


def test_an_orphan_that_is_adopted_while_the_question_is_open_is_not_deleted(cloud, account, stack, writes):
    made = orphan(stack, ecs_cluster(cluster_name="web", **RETAIN))
    prepared = prepare(account, made.arn)
    stack.create(ecs_cluster(adopt="web"))

    with pytest.raises(CommandError, match="markers have changed"):
        deletion.delete_orphan(account, prepared)
    assert (writes(), live(cloud)) == ([], [made.arn])


def test_a_queue_that_is_attached_while_the_question_is_open_is_not_deleted(cloud, account, stack, writes):
    made = orphan(stack, batch_environment(**RETAIN))
    prepared = prepare(account, made.arn, force=True)
    order = [{"order": 1, "computeEnvironment": made.arn}]
    cloud.batch.create_job_queue(jobQueueName="nightly", priority=1, computeEnvironmentOrder=order)

    with pytest.raises(CommandError, match="would now also delete the job queue nightly"):
        deletion.delete_orphan(account, prepared)
    assert (writes(), live(cloud)) == ([], [made.arn])


def test_services_go_only_if_they_were_shown(cloud, account, stack, writes):
    made = orphan(stack, ecs_cluster(**RETAIN))
    prepared = prepare(account, made.arn)
    start_service(cloud, made.arn)

    with pytest.raises(CommandError, match=r"would now also delete its services \(1\)"):
        deletion.delete_orphan(account, prepared)
    assert (writes(), live(cloud)) == ([], [made.arn])
    with stack.emulator.expecting_lost_running_work("service"):
        delete(account, made.arn)

    assert live(cloud) == []


def test_a_question_that_is_left_open_does_not_use_up_the_time(cloud, account, stack):
    prepared = prepare(account, orphan(stack, batch_environment(**RETAIN)).arn)
    cloud.clock.advance(3600)

    deletion.delete_orphan(account, prepared)

    assert live(cloud) == []


def test_a_native_cluster_does_not_hold_an_environment_of_its_name(cloud, world, account, stack):
    made = orphan(stack, batch_environment(compute_environment_name="web", **RETAIN))
    native = {"Type": "AWS::ECS::Cluster", "Properties": {"ClusterName": "web"}}
    assert world.stack("Other").deploy({"Resources": {"Cluster": native}}).ok

    delete(account, made.arn)

    assert made.arn not in live(cloud)


def test_force_finishes_a_delete_that_the_stack_failed_at(cloud, account, stack):
    made = stack.create(emr_cluster(termination_protected=True, lift_protection_on_delete=False))
    assert stack.destroy().status == "DELETE_FAILED"

    with pytest.raises(CommandError, match="failed to delete it: add --force"):
        delete(account, made.arn)
    with stack.emulator.expecting_lost_running_work("protected cluster"):
        delete(account, made.arn, force=True)

    assert live(cloud) == []
    stack.delete()


def test_a_released_resource_outlives_its_stack(cloud, account, stack):
    made = stack.create(ecs_cluster(tags={"team": "a"}))

    release.remove_marker_tags(account, resource_lookup.find_resource_by_arn(account, made.arn))
    stack.delete()

    assert tags_of(cloud, made.arn) == {"team": "a"}


@pytest.mark.parametrize(
    ("arn", "complaint"),
    [
        ("arn:aws:ecs:eu-west-1:000000000000:cluster/web", "Region eu-west-1"),
        ("arn:aws:elasticmapreduce:us-east-1:111111111111:cluster/j-1", "account 111111111111"),
        ("arn:aws:ecs:us-east-1:000000000000:cluster/none", "no live ECS cluster"),
        ("arn:aws:s3:::bucket", "is not the ARN of"),
    ],
)
def test_an_arn_that_leads_nowhere_is_explained(account, arn, complaint):
    with pytest.raises(CommandError, match=complaint):
        resource_lookup.find_resource_by_arn(account, arn)
