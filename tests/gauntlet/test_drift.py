"""An estate at rest: it is found again, left alone, and repaired."""

from pathlib import Path

import pytest

from live_resources import live
from tests.gauntlet import by_hand, readings
from tests.gauntlet.account import Account
from tests.gauntlet.apps.synthesis import synthesize
from tests.gauntlet.blueprints import ESTATE
from tests.gauntlet.claims import expect
from tests.gauntlet.common_claims import planned, trio
from tests.gauntlet.readings import READY
from tests.gauntlet.watch import Watch


@pytest.mark.stage(
    "replan", control="Strip one marker", symptom=r"The plan is empty: found \(2, .*'tags.settle:logical-id'.*"
)
def test_an_empty_folder_finds_the_whole_estate(account: Account, planted: bool, tmp_path: Path) -> None:
    cloud, estate = account.cloud, account.estate()
    if planted:
        cloud.client("ecs").untag_resource(resourceArn=trio(account).cluster, tagKeys=["settle:logical-id"])
    watch = Watch(cloud)

    plan = account.settle("plan", ESTATE, "--app", synthesize(estate, account.folder / "afresh"), cwd=tmp_path)
    listed = account.settle("list", cwd=tmp_path).result["resources"]

    expect("The plan is empty", (plan.status, planned(plan)), (0, []))
    logical_ids = {id: logical_id for logical_id, id in readings.physical_ids(cloud).items()}
    expect(
        "Everything is found",
        {one["id"]: (one["ownership"], one["stack"], one["logical_id"]) for one in listed},
        {id: ("held", ESTATE, logical_ids.get(id)) for id in live(cloud)},
    )
    expect("No file is left", list(tmp_path.iterdir()), [])
    expect("Nothing is written", watch.written(), [])
    print(
        f"In an empty folder, with a new assembly, plan exited 0 with no changes, and list found all {len(listed)} "
        "live resources at the addresses that CloudFormation gives. No file was left, and there were 0 writes."
    )


@pytest.mark.stage(
    "no-op",
    control="Change one value first",
    symptom=r"A forced reconcile writes nothing: found \['UpdateComputeEnvironment'\], expected \[\]",
)
def test_a_forced_reconcile_writes_nothing(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate()
    if planted:
        by_hand.set_max_vcpus(cloud, trio(account).environment, 99)
    before, watch = readings.snapshot(cloud), Watch(cloud)

    account.deploy(estate.but(reconcile="forced"))
    reads, of_the_command = watch.looks(), Watch(cloud)
    command = account.settle("reconcile", ESTATE, "--yes")

    expect("A forced reconcile writes nothing", watch.written(), [])
    updated = {event["PhysicalResourceId"] for event in watch.events("UPDATE_COMPLETE")}
    expect("CloudFormation updated each resource", updated & set(before), set(before))
    expect("The handler looked at each service", {call["service"] for call in reads}, set(READY))
    expect("So did the command", {call["service"] for call in of_the_command.looks()}, set(READY))
    expect("The command finds nothing to fix", (command.status, command.result["mended"]), (0, []))
    expect("Nothing has changed", readings.snapshot(cloud), before)
    print(
        f"With settle:reconcile, CloudFormation updated all {len(before)} resources: {len(reads)} reads and 0 writes. "
        "cdk-settle reconcile made 0 writes too."
    )


@pytest.mark.stage(
    "drift", control="Tamper with two", symptom=r"Exactly that is reported: unexpected \([^()]*'max_vcpus', 99\)"
)
def test_exactly_what_drifted_is_reported_and_fixed(account: Account, planted: bool) -> None:
    account.estate()
    cloud, ids = account.cloud, trio(account)
    declared, fixed = readings.snapshot(cloud), []

    def reconverge(id: str, path: str, value: object) -> None:
        expect("The tampering shows", id in readings.changed(declared, readings.snapshot(cloud)), True)
        watch = Watch(cloud)
        report = account.settle("drift", ESTATE)
        found = {(one["id"], d["path"], d["live"]) for one in report.result["drift"] for d in one["differences"]}
        expect("Exactly that is reported", found, {(id, path, value)})
        expect("Drift exits 2 with one finding", (report.status, len(report.result["drift"])), (2, 1))
        expect("Drift only reads", watch.written(), [])

        expect("Reconcile exits 0", account.settle("reconcile", ESTATE, "--yes").status, 0)
        expect("Exactly that is fixed", readings.snapshot(cloud), declared)
        expect("It takes one write, to that resource", (len(watch.writes()), len(watch.writes(to=id))), (1, 1))
        fixed.append(f"{path} by {watch.written()[0]}")

    by_hand.set_insights(cloud, ids.cluster, "disabled")
    if planted:
        by_hand.set_max_vcpus(cloud, ids.environment, 99)
    reconverge(ids.cluster, "container_insights", "disabled")
    by_hand.set_max_vcpus(cloud, ids.environment, 99)
    reconverge(ids.environment, "max_vcpus", 99)
    by_hand.set_step_concurrency(cloud, ids.spark, 7)
    reconverge(ids.spark, "step_concurrency_level", 7)

    expect("No drift is left", account.settle("drift", ESTATE).status, 0)
    print(f"One value of each kind in turn: drift reported only that, and one write fixed it: {', '.join(fixed)}.")
