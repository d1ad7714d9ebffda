"""The command and a DriftCheck serve the toy kind."""

import pytest
from aws_cdk import RemovalPolicy

from cdk_settle import DriftCheck
from cdk_settle_cli import deletion, inventory, resource_lookup
from cdk_settle_handlers.deployed import drift, repair
from tests.cli import conftest as cli
from tests.support.stacks import live

account, assemble, plan = cli.account, cli.assemble, cli.plan


def describe_by_hand(cloud, text):
    cloud.client("mediapackagev2").update_channel_group(ChannelGroupName="news", Description=text)
    cloud.clock.advance(60)


def test_drift_is_found_and_reconciled(cloud, account, stack, kind):
    created = stack.create(kind.named("news", **kind.in_place))
    describe_by_hand(cloud, "Sport")

    report = drift.detect_drift(account, "App")
    repair.fix_drift(account, report)

    assert [(one.path, one.live) for one in report.findings[0].differences] == [("description", "Sport")]
    assert kind.is_changed(cloud, created.physical_id)


def test_a_drift_check_repairs_it(cloud, world, stack, kind):
    def check(kit, _):
        DriftCheck(kit.stack, "Drift", fix=True)

    world.all_native_types = True
    cloud.client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Type="String", Value="30")
    created = stack.create(kind.named("news", **kind.in_place, also=check))
    describe_by_hand(cloud, "Sport")

    world.run_for(25 * 3600)

    assert kind.is_changed(cloud, created.physical_id)


@pytest.mark.parametrize(("change", "action"), [("in_place", "update"), ("replacing", "replace")])
def test_a_plan_tells_an_update_from_a_replacement(stack, plan, kind, change, action):
    stack.create(kind.template())

    assert [one.action for one in plan(kind.template(**getattr(kind, change))).changes] == [action]


def test_an_orphan_is_listed_and_deleted(cloud, account, stack, kind):
    arn = stack.create(kind.template(removal_policy=RemovalPolicy.RETAIN)).arn
    stack.delete()

    assert [(one.arn, one.ownership) for one in inventory.list_resources(account)] == [(arn, "orphan")]
    deletion.delete_orphan(
        account, deletion.plan_orphan_deletion(account, resource_lookup.find_resource_by_arn(account, arn), force=False)
    )
    assert live(cloud) == []
