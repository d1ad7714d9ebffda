"""Tests the continuation resources that a timeout of more than an hour adds to a template."""

import pytest
from aws_cdk import CfnCondition, CfnOutput, Duration, Fn, NestedStack, Stack
from aws_cdk import aws_ssm as ssm
from aws_cdk.assertions import Template

from cdk_settle import EcsCluster
from tests.support.templates import LOGICAL_ID, Kit, ecs_cluster, overriding

LONG = Duration.hours(3)


def continuations(template):
    return {id: one for id, one in template["Resources"].items() if one["Type"] == "Custom::SettleContinuation"}


def last_of(template):
    (last,) = (id for id in continuations(template) if id.startswith("ItSettled"))
    return last


def parameter(scope, id, value):
    return ssm.CfnParameter(scope, id, type="String", value=value)


@pytest.mark.parametrize(("minutes", "count"), [(5, 0), (60, 0), (61, 1), (180, 3), (720, 13)])
def test_only_more_than_an_hour_adds_resources(minutes, count):
    template = ecs_cluster(timeout=Duration.minutes(minutes))

    assert template["Resources"].keys() - ecs_cluster()["Resources"].keys() == continuations(template).keys()
    assert len(continuations(template)) == count


def test_an_override_beyond_the_hour_is_refused():
    with pytest.raises(RuntimeError, match=r"timeout is 7200 seconds.*plain Duration"):
        ecs_cluster(also=overriding("Timeout", 7200))


def test_every_way_to_need_the_resource_waits_for_the_last_continuation():
    def dependants(kit, cluster):
        parameter(kit.stack, "Attribute", f"name={cluster.cluster_name}")
        parameter(kit.stack, "Substitution", Fn.sub("${" + LOGICAL_ID + ".ClusterArn}"))
        parameter(kit.stack, "Construct", "x").node.add_dependency(cluster)
        parameter(kit.stack, "Resource", "x").node.add_dependency(cluster.node.default_child)
        parameter(NestedStack(kit.stack, "Nested"), "Inner", cluster.cluster_arn)
        EcsCluster(kit.stack, "Ours", cluster_name=f"{cluster.cluster_name}-2")
        parameter(kit.stack, "Unrelated", "x")

    template = ecs_cluster(timeout=LONG, also=dependants)

    waiting = [id for id, one in template["Resources"].items() if last_of(template) in one.get("DependsOn", [])]
    assert sorted(id[:4] for id in waiting) == ["Attr", "Cons", "Nest", "Ours", "Reso", "Subs"]


def test_continuations_share_the_resources_condition():
    def conditionally(kit, cluster):
        wanted = CfnCondition(kit.stack, "Wanted", expression=Fn.condition_equals("a", "b"))
        cluster.node.default_child.cfn_options.condition = wanted
        parameter(kit.stack, "Same", cluster.cluster_name).cfn_options.condition = wanted
        parameter(kit.stack, "Always", Fn.condition_if("Wanted", cluster.cluster_name, "none").to_string())

    template = ecs_cluster(timeout=LONG, also=conditionally)

    resources, last = template["Resources"], last_of(template)
    assert {one["Condition"] for one in continuations(template).values()} == {"Wanted"}
    assert (resources["Same"]["DependsOn"], resources["Always"].get("DependsOn")) == ([last], None)
    waits_for = [{"Fn::If": ["Wanted", {"Ref": last}, {"Ref": "AWS::NoValue"}]}]
    assert list(resources["Always"]["Metadata"].values()) == [waits_for]


def test_a_longer_timeout_changes_no_export():
    def exports(**props):
        kit = Kit()
        cluster = kit.add(EcsCluster, **props)
        CfnOutput(Stack(kit.app, "Other"), "Name", value=cluster.cluster_name)
        kit.stack.export_value(cluster.cluster_arn)
        return Template.from_stack(kit.stack).to_json()["Outputs"]

    assert exports(timeout=LONG) == exports()
