"""Tags on an environment, on the ECS cluster behind it, and on its instances."""

import pytest

from cdk_settle import BatchFargateEnvironment
from tests.support.kinds import FARGATE, describe_environment
from tests.support.outsiders import make_foreign
from tests.support.reconcile import assert_settled
from tests.support.stacks import user_tags
from tests.support.templates import batch_environment, ec2_environment, overriding, synth


def test_tags_change_in_place_under_a_queue_and_reach_the_ecs_cluster(cloud, stack, account):
    created = stack.create(batch_environment(compute_environment_name="jobs"))
    account.queue("work")
    for tags in ({"team": "a"}, {"team": "b"}, {}):
        updated = stack.update(batch_environment(compute_environment_name="jobs", tags=tags))

        assert updated.arn == created.arn
        assert set(updated.writes) == {"TagResource" if tags else "UntagResource"}
        assert user_tags(cloud, created.arn) == user_tags(cloud, created.attributes["EcsClusterArn"]) == tags


@pytest.mark.parametrize("failing", [{"tags": {"team": "a", "owner": "stack"}}, {"max_vcpus": 8, "prune_tags": True}])
def test_a_rollback_restores_a_tag_set_by_hand_and_does_not_copy_it(cloud, stack, failing):
    created = stack.create(batch_environment(tags={"team": "a"}))
    cloud.batch.tag_resource(resourceArn=created.arn, tags={"owner": "hand"})

    stack.refuse(batch_environment(**{"tags": {"team": "a"}, **failing}), fail_last=True)

    assert user_tags(cloud, created.arn) == {"team": "a", "owner": "hand"}
    assert user_tags(cloud, created.attributes["EcsClusterArn"]) == {"team": "a"}


@pytest.mark.parametrize("name_of_other", [None, "other"])
@pytest.mark.parametrize("construct_is_new", [True, False])
def test_a_rolled_back_adoption_restores_the_tags_of_the_ecs_cluster(cloud, stack, construct_is_new, name_of_other):
    def other(kit, *_):
        kit.add(BatchFargateEnvironment, "Other", compute_environment_name=name_of_other)

    cluster = describe_environment(cloud, make_foreign(cloud, FARGATE, "theirs", team="a"))["ecsClusterArn"]
    cloud.ecs.tag_resource(resourceArn=cluster, tags=[{"key": "team", "value": "a"}])
    assert stack.deploy(synth(other) if construct_is_new else batch_environment(also=other)).ok

    stack.refuse(batch_environment(adopt="theirs", tags={"team": "b", "new": "1"}, also=other), fail_last=True)

    assert user_tags(cloud, cluster) == {"team": "a"}


def test_batchs_own_tag_key_can_be_declared_and_removed_and_stays_as_it_is_on_the_ecs_cluster(cloud, stack):
    created = stack.create(batch_environment())
    cluster = created.attributes["EcsClusterArn"]
    cloud.ecs.tag_resource(resourceArn=cluster, tags=[{"key": "AWSBatchServiceTag", "value": "batch"}])

    for tags in ({"AWSBatchServiceTag": "mine"}, {}):
        stack.update(batch_environment(tags=tags))

        assert (user_tags(cloud, created.arn), user_tags(cloud, cluster)) == (tags, {"AWSBatchServiceTag": "batch"})


def test_an_override_of_ignore_changes_that_is_no_list_is_named():
    with pytest.raises(RuntimeError, match="App/It: ignore_changes is 5, but must be a list"):
        batch_environment(also=overriding("IgnoreChanges", 5))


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
