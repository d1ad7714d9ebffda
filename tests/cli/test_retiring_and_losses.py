"""What the commands say of a resource that is retiring, and of a repair that would destroy something."""

import pytest

from cdk_settle import EmrStep
from cdk_settle_cli import deletion, inventory, resource_lookup
from cdk_settle_cli.planning import applying
from cdk_settle_handlers.deployed import drift, repair
from cdk_settle_handlers.deployed.errors import CommandError
from tests.cli.organization import write_assembly
from tests.support import steps, work
from tests.support.kinds import EMR, describe_emr
from tests.support.stacks import live
from tests.support.templates import emr_cluster
from tests.support.work import DAY, HOUR

NEXT = emr_cluster(**EMR.replacing)


@pytest.fixture
def retiring(cloud, stack, monitor):
    old = stack.create(emr_cluster()).physical_id
    steps.submit(cloud, old, name="nightly", seconds=2 * DAY)
    stack.update(NEXT)
    stack.emulator.run_for(HOUR)
    return old


def test_status_list_and_plan_show_it_and_it_is_no_change_and_no_orphan(account, monitor, plan, retiring):
    ((shown,),) = (one["retiring"] for one in monitor.status()["resources"])
    assert (shown["id"], "nightly" in shown["awaiting"]) == (retiring, True)
    assert f"retiring {retiring}" in monitor.report()

    assert {one.id: one.ownership for one in inventory.list_resources(account)}[retiring] == "retiring"
    assert inventory.list_resources(account, orphans_only=True) == []

    planned = plan(NEXT)
    assert ([(one.action, one.id) for one in planned.changes], planned.has_changes) == ([("retiring", retiring)], False)


def test_drift_reports_it_after_a_day(account, stack, retiring):
    assert drift.detect_drift(account, "App").findings == []

    stack.emulator.run_for(DAY)

    (finding,) = drift.detect_drift(account, "App").findings
    assert (finding.problem, finding.command) == ("retiring", f"cdk-settle delete {retiring}")


def test_the_command_that_drift_gives_ends_it(cloud, account, world, retiring):
    prepared = deletion.plan_orphan_deletion(
        account, resource_lookup.find_resource_by_arn(account, retiring), force=False
    )

    with world.expecting_lost_running_work("step"):
        deletion.delete_orphan(account, prepared)
    world.run_until_idle()

    assert retiring not in live(cloud)


def test_a_saved_plan_does_not_go_stale_because_it_has_retired(account, stack, plan, assemble, retiring):
    tagged = emr_cluster(**EMR.replacing, tags={"a": "1"})
    approved = plan(tagged)
    stack.emulator.run_until_idle()

    assert (
        applying.apply_approved_plan(account, approved, assemble(tagged), lambda: stack.deploy(tagged)).refusal_reasons
        == []
    )


@pytest.mark.slow
def test_reconcile_names_the_protection_and_the_nodes_before_it_takes_them(organization, command, tmp_path):
    organization.deploy(write_assembly(tmp_path, App=emr_cluster()))
    cloud = organization.world().cloud
    (cluster,) = live(cloud)
    work.protect(cloud, cluster)
    cloud.faults.emr_scale(cluster, 4)
    cloud.clock.advance(600)

    unconfirmed = command("reconcile", "App")
    shown = " ".join(unconfirmed.out.split())
    assert ("take away its termination protection" in shown, "take away core nodes" in shown) == (True, True)
    assert describe_emr(cloud, cluster)["TerminationProtected"]

    assert command("reconcile", "App", "--yes").status == 0
    assert not describe_emr(cloud, cluster)["TerminationProtected"]


def test_reconcile_stops_at_a_loss_that_it_has_not_shown(cloud, account, stack, writes):
    cluster = stack.create(emr_cluster(core_instance_count=2)).physical_id
    cloud.faults.emr_scale(cluster, 1)
    cloud.clock.advance(600)
    report = drift.detect_drift(account, "App")
    cloud.faults.emr_scale(cluster, 5)
    cloud.clock.advance(600)

    with pytest.raises(CommandError, match=r"core nodes.*changed after the drift was shown"):
        repair.fix_drift(account, report)
    assert writes() == []


def test_reconcile_never_lets_a_protected_cluster_end(cloud, account, stack, writes):
    cloud.faults.emr_step_lasts("long", DAY)
    declared = {"keep_alive": False, "termination_protected": True, "steps": [EmrStep("long")]}
    cluster = stack.create(emr_cluster(**declared)).physical_id
    cloud.emr.set_keep_job_flow_alive_when_no_steps(JobFlowIds=[cluster], KeepJobFlowAliveWhenNoSteps=True)
    cloud.clock.advance(5)

    report = drift.detect_drift(account, "App")
    repair.fix_drift(account, report)

    assert ([one.is_fixable for one in report.findings], writes()) == ([False], [])
