"""Tags on an environment, on the ECS cluster behind it, and on its instances."""

from tests.support.kinds import describe_environment
from tests.support.reconcile import assert_settled
from tests.support.stacks import user_tags
from tests.support.templates import batch_environment, ec2_environment


def test_tags_change_in_place_under_a_queue_and_reach_the_ecs_cluster(cloud, stack, account):
    created = stack.create(batch_environment(compute_environment_name="jobs"))
    account.queue("work")
    for tags in ({"team": "a"}, {"team": "b"}, {}):
        updated = stack.update(batch_environment(compute_environment_name="jobs", tags=tags))

        assert updated.arn == created.arn
        assert set(updated.writes) == {"TagResource" if tags else "UntagResource"}
        assert user_tags(cloud, created.arn) == user_tags(cloud, created.attributes["EcsClusterArn"]) == tags


def instance_tags(cloud, deployed):
    return describe_environment(cloud, deployed.arn)["computeResources"]["tags"]


def test_an_environments_own_tags_do_not_replace_its_instances(cloud, stack):
    stack.create(ec2_environment(instance_tags={"bill": "a"}))

    updated = stack.update(ec2_environment(instance_tags={"bill": "a"}, tags={"team": "b"}))

    assert set(updated.writes) == {"TagResource"}
    assert instance_tags(cloud, updated) == {"bill": "a"}


def test_instance_tags_that_others_added_stay_unless_pruned(cloud, stack):
    created = stack.create(ec2_environment(instance_tags={"bill": "a", "old": "x"}))
    by_hand = {"tags": {"bill": "a", "old": "x", "patched": "yes"}}
    cloud.batch.update_compute_environment(computeEnvironment=created.arn, computeResources=by_hand)
    cloud.clock.advance(60)
    assert_settled(stack, ec2_environment(instance_tags={"bill": "a", "old": "x"}))

    stack.update(ec2_environment(instance_tags={"bill": "b"}))
    assert instance_tags(cloud, created) == {"bill": "b", "patched": "yes"}

    stack.update(ec2_environment(instance_tags={"bill": "b"}, prune_tags=True))
    assert instance_tags(cloud, created) == {"bill": "b"}


def test_a_rollback_takes_new_instance_tags_off_again(cloud, stack):
    created = stack.create(ec2_environment(instance_tags={"bill": "a"}))

    stack.refuse(ec2_environment(instance_tags={"bill": "b", "new": "x"}), fail_last=True)

    assert instance_tags(cloud, created) == {"bill": "a"}
