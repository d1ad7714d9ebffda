"""Plans of stacks that read other stacks' values, or whose values others read."""

import pytest
from aws_cdk import CfnParameter, Fn

from cdk_settle_cli.planning import applying
from cdk_settle_handlers.deployed.errors import CommandError
from tests.support.both_ways import assume
from tests.support.stacks import user_tags
from tests.support.templates import EMPTY, LOGICAL_ID, ecs_cluster

WEAK = {"Fn::GetStackOutput": {"StackName": "Base", "OutputName": "Colour"}}


@pytest.fixture
def publish(world):
    """Deploys the stack Base with this value."""
    base = world.stack("Base")

    def deploy(colour):
        assert base.deploy({**EMPTY, "Outputs": {"Colour": {"Value": colour, "Export": {"Name": "colour"}}}}).ok

    return deploy


def weak(**more):
    return Fn.get_stack_output("Base", "Colour", **more)


def changes(plan):
    return [(one.address, one.action, [(d.path, d.live, d.declared) for d in one.differences]) for one in plan.changes]


def test_an_export_is_read(publish, stack, plan):
    publish("blue")
    stack.create(ecs_cluster(tags={"team": "red"}))

    planned = plan(ecs_cluster(tags={"team": Fn.import_value("colour")}))

    assert changes(planned) == [(LOGICAL_ID, "update", [("tags.team", "red", "blue")])]


@pytest.mark.parametrize("prefix", ["", "web-"], ids=["whole", "joined"])
def test_a_weak_reference_that_has_moved_is_a_change(publish, stack, plan, prefix):
    template = ecs_cluster(cluster_name=prefix + weak())
    publish("blue")
    stack.create(template)
    assert plan(template).changes == []
    publish("green")

    planned = plan(template)

    assert changes(planned) == [(LOGICAL_ID, "replace", [("cluster_name", f"{prefix}blue", f"{prefix}green")])]
    assert stack.update(template).name == f"{prefix}green"


def test_apply_does_not_claim_success_when_cdk_skips_the_deploy(cloud, publish, account, stack, plan, assemble):
    template = ecs_cluster(tags={"team": weak()})
    publish("blue")
    made = stack.create(template)
    publish("green")
    approved = plan(template)

    with pytest.raises(CommandError, match=f"did not change {LOGICAL_ID}.*settle:reconcile"):
        applying.apply_approved_plan(account, approved, assemble(template), lambda: None)
    applied = applying.apply_approved_plan(account, approved, assemble(template), lambda: stack.update(template))

    assert (applied.refusal_reasons, user_tags(cloud, made.arn)) == ([], {"team": "green"})


def test_a_move_shows_even_if_metadata_already_has_the_new_value(cloud, publish, stack, plan):
    assume(cloud, metadata_keeps_stack_output=False)
    template = ecs_cluster(cluster_name=weak())
    publish("blue")
    stack.create(template)
    publish("green")

    assert changes(plan(template)) == [(LOGICAL_ID, "replace", [("cluster_name", "blue", "green")])]


def test_a_skipped_move_is_fixed_as_drift_if_metadata_has_the_new_value(cloud, publish, account, stack, plan, assemble):
    assume(cloud, metadata_keeps_stack_output=False)
    template = ecs_cluster(tags={"team": weak()})
    publish("blue")
    made = stack.create(template)
    publish("green")

    applied = applying.apply_approved_plan(account, plan(template), assemble(template), lambda: None)

    assert (applied.remaining, user_tags(cloud, made.arn)) == ([], {"team": "green"})


def test_weakening_a_reference_is_no_change(publish, stack, plan):
    publish("blue")
    stack.create(ecs_cluster(cluster_name=Fn.import_value("colour")))

    assert plan(ecs_cluster(cluster_name=weak())).changes == []


def test_a_weak_reference_behind_a_role_is_unknown(publish, stack, plan):
    template = ecs_cluster(cluster_name=weak(role_arn="arn:aws:iam::111111111111:role/reader"))
    publish("blue")
    stack.create(template)

    assert [(one.action, one.forcing) for one in plan(template).changes] == [("may-replace", ["cluster_name"])]


def test_apply_refuses_when_a_value_that_a_native_resource_reads_has_moved(publish, account, plan, assemble):
    template = {"Resources": {"Note": {"Type": "AWS::SSM::Parameter", "Properties": {"Value": WEAK}}}}
    publish("blue")
    approved = plan(template)
    publish("green")

    applied = applying.apply_approved_plan(account, approved, assemble(template), lambda: pytest.fail("it deployed"))

    assert applied.refusal_reasons == ["output Colour of stack Base in us-east-1: value changed"]


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (lambda kit: weak(), "output Colour of stack Base"),
        (lambda kit: Fn.import_value("colour"), "export colour"),
        (lambda kit: CfnParameter(kit.stack, "Colour").value_as_string, "parameter Colour"),
    ],
)
def test_reading_what_is_not_there_is_refused(plan, value, complaint):
    (refusal,) = plan(ecs_cluster(cluster_name=value)).changes_that_block_deploy

    assert complaint in refusal.reason


def test_what_only_one_undecided_branch_reads_may_be_missing(plan):
    value = {"Fn::If": ["Secret", {"Fn::ImportValue": "absent"}, "x"]}
    template = {
        "Parameters": {"Pin": {"Type": "String", "NoEcho": True, "Default": "0"}},
        "Conditions": {"Secret": {"Fn::Equals": [{"Ref": "Pin"}, "1"]}},
        "Resources": {"Note": {"Type": "AWS::SSM::Parameter", "Properties": {"Value": value}}},
    }

    assert [one.action for one in plan(template).changes] == ["create"]


def test_an_export_cannot_change_or_go_while_it_is_imported(world, stack, plan):
    def exporting(**props):
        return ecs_cluster(**props, also=lambda kit, it: kit.stack.export_value(it.cluster_arn, name="it"))

    stack.create(exporting())
    replacing, dropping = exporting(cluster_name="renamed"), ecs_cluster()
    assert plan(replacing).changes_that_block_deploy == []
    assert world.stack("User").deploy({**EMPTY, "Outputs": {"It": {"Value": {"Fn::ImportValue": "it"}}}}).ok
    assert plan(exporting(tags={"team": "a"})).changes_that_block_deploy == []

    for template in (replacing, dropping):
        assert ["User imports it" in one.reason for one in plan(template).changes_that_block_deploy] == [True]
        assert "in use by User" in str(stack.refuse(template).failures)
