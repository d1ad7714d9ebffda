"""Lists the props and members of `ecs.Cluster` that EcsCluster lacks, each with its reason."""

import pytest
from aws_cdk import aws_ecs as ecs

from cdk_settle import EcsCluster
from tests.support.parity import assert_parity

OMITTED = {
    "is_cluster": "it stands in for JavaScript's instanceof; Python has isinstance",
    "__init__(container_insights_v2)": "container_insights takes the same enum",
    "add_asg_capacity_provider(topic_encryption_key)": "ECS's managed draining needs no SNS topic and no function",
}


def test_each_omission_has_a_reason():
    assert_parity(EcsCluster, ecs.Cluster, OMITTED)


@pytest.mark.parametrize("name", ["is_cluster", "__init__(container_insights_v2)"])
def test_an_omission_without_a_reason_is_named(name):
    with pytest.raises(AssertionError, match="add each, or give a reason") as caught:
        assert_parity(EcsCluster, ecs.Cluster, {**OMITTED, name: ""})

    assert name in str(caught.value)


def test_a_reason_that_is_not_needed_is_named():
    with pytest.raises(AssertionError, match=r"does not lack \['vpc'\]"):
        assert_parity(EcsCluster, ecs.Cluster, {**OMITTED, "vpc": "it is there"})
