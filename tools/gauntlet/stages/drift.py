"""An estate at rest: it is found again, left alone, and mended."""

import tempfile
from pathlib import Path

from gauntlet import by_hand, readings
from gauntlet.blueprints import ESTATE
from gauntlet.readings import READY
from gauntlet.stage import expect, stage
from gauntlet.stages.claims import planned, trio
from gauntlet.trial import Trial
from gauntlet.watch import Watch


@stage("replan", control="Strip one marker", symptom=r"The plan is empty: found \(2, .*'tags.settle:logical-id'.*")
def replan(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate()
    if trial.planted:
        cloud.client("ecs").untag_resource(resourceArn=trio(trial).cluster, tagKeys=["settle:logical-id"])
    watch = Watch(cloud)

    empty = Path(tempfile.mkdtemp(dir=trial.folder))
    plan = trial.settle("plan", ESTATE, "--app", trial.assemblies.of(estate, afresh=True), cwd=empty)
    listed = trial.settle("list", cwd=empty).result["resources"]

    expect("The plan is empty", (plan.status, planned(plan)), (0, []))
    logical_ids = {id: logical_id for logical_id, id in readings.physical_ids(cloud).items()}
    expect(
        "Everything is found",
        {one["id"]: (one["ownership"], one["stack"], one["logical_id"]) for one in listed},
        {id: ("held", ESTATE, logical_ids.get(id)) for id in readings.live(cloud)},
    )
    expect("No file is left", list(empty.iterdir()), [])
    expect("Nothing is written", watch.written(), [])
    return (
        f"In an empty folder, with a new assembly, plan exited 0 with no changes, and list found all {len(listed)} "
        "live resources at the addresses that CloudFormation gives. No file was left, and there were 0 writes."
    )


@stage(
    "no-op",
    control="Change one value first",
    symptom=r"A forced reconcile writes nothing: found \['UpdateComputeEnvironment'\], expected \[\]",
)
def no_op(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate()
    if trial.planted:
        by_hand.set_max_vcpus(cloud, trio(trial).environment, 99)
    before, watch = readings.snapshot(cloud), Watch(cloud)

    trial.deploy(estate.but(reconcile="forced"))
    reads, of_the_command = watch.looks(), Watch(cloud)
    command = trial.settle("reconcile", ESTATE, "--yes")

    expect("A forced reconcile writes nothing", watch.written(), [])
    updated = {event["PhysicalResourceId"] for event in watch.events("UPDATE_COMPLETE")}
    expect("CloudFormation updated each resource", updated & set(before), set(before))
    expect("The handler looked at each service", {call["service"] for call in reads}, set(READY))
    expect("So did the command", {call["service"] for call in of_the_command.looks()}, set(READY))
    expect("The command finds nothing to mend", (command.status, command.result["mended"]), (0, []))
    expect("Nothing has changed", readings.snapshot(cloud), before)
    return (
        f"With settle:reconcile, CloudFormation updated all {len(before)} resources: {len(reads)} reads and 0 writes. "
        "cdk-settle reconcile made 0 writes too."
    )


@stage("drift", control="Tamper with two", symptom=r"Exactly that is reported: unexpected \([^()]*'max_vcpus', 99\)")
def drift(trial: Trial) -> str:
    trial.estate()
    cloud, ids = trial.cloud, trio(trial)
    declared, mended = readings.snapshot(cloud), []

    def reconverge(id: str, path: str, value: object) -> None:
        expect("The tampering shows", id in readings.changed(declared, readings.snapshot(cloud)), True)
        watch = Watch(cloud)
        report = trial.settle("drift", ESTATE)
        found = {(one["id"], d["path"], d["live"]) for one in report.result["drift"] for d in one["differences"]}
        expect("Exactly that is reported", found, {(id, path, value)})
        expect("Drift exits 2 with one finding", (report.status, len(report.result["drift"])), (2, 1))
        expect("Drift only reads", watch.written(), [])

        expect("Reconcile exits 0", trial.settle("reconcile", ESTATE, "--yes").status, 0)
        expect("Exactly that is mended", readings.snapshot(cloud), declared)
        expect("It takes one write, to that resource", (len(watch.writes()), len(watch.writes(to=id))), (1, 1))
        mended.append(f"{path} by {watch.written()[0]}")

    by_hand.set_insights(cloud, ids.cluster, "disabled")
    if trial.planted:
        by_hand.set_max_vcpus(cloud, ids.environment, 99)
    reconverge(ids.cluster, "container_insights", "disabled")
    by_hand.set_max_vcpus(cloud, ids.environment, 99)
    reconverge(ids.environment, "max_vcpus", 99)
    by_hand.set_step_concurrency(cloud, ids.spark, 7)
    reconverge(ids.spark, "step_concurrency_level", 7)

    expect("No drift is left", trial.settle("drift", ESTATE).status, 0)
    return f"One value of each kind in turn: drift reported only that, and one write mended it: {', '.join(mended)}."
