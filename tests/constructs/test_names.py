"""Name conflicts fail at synth, and not halfway through a deploy."""

import pytest
from aws_cdk import CfnCondition, Fn, NestedStack, Stack

from cdk_settle import BatchUnmanagedEnvironment, EcsCluster
from cdk_settle_handlers.kinds import KINDS
from tests.support.kinds import ECS, EMR, FARGATE, ONE_OF_EACH
from tests.support.templates import synth


def pair(kind, first, second, place=lambda kit: kit.stack):
    def build(kit):
        kind.build.construct(kit.stack, "One", **kind.build.defaults, **first)
        return kind.build.construct(place(kit), "Two", **kind.build.defaults, **second)

    return build


def ours(template):
    return [one for one in template["Resources"].values() if one["Type"] in KINDS]


@pytest.mark.parametrize("kind", [ECS, FARGATE], ids=str)
@pytest.mark.parametrize(
    "place", [lambda kit: kit.stack, lambda kit: NestedStack(kit.stack, "N")], ids=["flat", "nested"]
)
def test_two_constructs_with_the_same_name_are_refused(kind, place):
    named = {kind.name_prop: "web"}

    with pytest.raises(RuntimeError, match=rf"Two: {kind.name_prop} is 'web', but App/One declares that .* too"):
        synth(pair(kind, named, named, place))


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_two_constructs_that_adopt_the_same_resource_are_refused(kind):
    with pytest.raises(RuntimeError, match="App/Two: adopt is 'old', but App/One declares that"):
        synth(pair(kind, {"adopt": "old"}, {"adopt": "old"}))


def test_adopting_a_resource_that_another_construct_creates_is_refused():
    arn = "arn:aws:ecs:us-east-1:123456789012:cluster/web"

    with pytest.raises(RuntimeError, match=f"App/Two: adopt is '{arn}', but App/One declares that ECS cluster too"):
        synth(pair(ECS, {"cluster_name": "web"}, {"adopt": arn}))


def test_a_name_may_be_shared_where_aws_allows_it():
    named = {"cluster_name": "web"}

    def across_kinds(kit):
        kit.add(EcsCluster, **named)
        kit.add(BatchUnmanagedEnvironment, "Jobs", compute_environment_name="web")

    def alternatives(kit):
        condition = CfnCondition(kit.stack, "Never", expression=Fn.condition_equals("a", "b"))
        pair(ECS, named, named)(kit).node.default_child.cfn_options.condition = condition

    assert len(ours(synth(pair(EMR, named, named)))) == 2
    assert len(ours(synth(across_kinds))) == 2
    assert len(ours(synth(alternatives))) == 2
    assert len(ours(synth(pair(ECS, named, named, lambda kit: Stack(kit.app, "Other"))))) == 1


@pytest.mark.parametrize(
    ("kind", "adopt"),
    [(ECS, "old"), (EMR, "old"), (FARGATE, "arn:aws:batch:us-east-1:123456789012:compute-environment/old")],
    ids=["ecs", "emr", "batch"],
)
def test_adopting_under_another_name_is_refused(kind, adopt):
    with pytest.raises(RuntimeError, match=f"App/It: adopt is '{adopt}' and {kind.name_prop} is 'new', but a name"):
        kind.named("new", adopt=adopt)

    assert ours(kind.named("old", adopt=adopt))
    assert ours(kind.named("new", adopt=Fn.import_value("Name")))


@pytest.mark.parametrize("adopt", ["j-1AB", "arn:aws:elasticmapreduce:us-east-1:123456789012:cluster/j-1AB"])
def test_adopting_an_emr_cluster_by_id_allows_any_name(adopt):
    assert ours(EMR.named("spark", adopt=adopt))
