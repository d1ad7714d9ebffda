"""A sibling fails after our resources have changed."""

from dataclasses import astuple
from typing import Any

from gauntlet import by_hand, inventory, readings
from gauntlet.blueprints import Adoption, Estate
from gauntlet.stage import expect, require, stage
from gauntlet.stages.claims import expect_empty_plan
from gauntlet.trial import Trial
from gauntlet.watch import CREATES, Watch


@stage(
    "rollback",
    control="Expect the new value",
    symptom=r"Everything is as it was: live\.\S+\.computeResources\.maxvCpus: found 16, expected 17",
)
def rollback(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate(workers=2)

    updated = estate.but(team="other", max_vcpus=estate.max_vcpus + 1, core_nodes=estate.core_nodes + 1)
    update = _fail_after(trial, updated)
    there_and_back = ["TagResource", "UntagResource", *2 * ["UpdateComputeEnvironment", "ModifyInstanceGroups"]]
    expect("Each kind changed, and changed back", sorted(update), sorted(there_and_back))

    replacement = _fail_after(trial, estate.replaced())
    expect("Each kind had been made anew", set(replacement) & set(CREATES.values()), set(CREATES.values()))

    wiring = by_hand.read_wiring(cloud)
    guests = by_hand.make_trio(cloud, wiring, "guest")
    watch = Watch(cloud)
    adoption = _fail_after(trial, estate.but(adoption=Adoption(guests, wiring)))
    adopted = {event["PhysicalResourceId"] for event in watch.events("CREATE_COMPLETE")}
    expect("Each kind had been adopted", adopted & set(astuple(guests)), set(astuple(guests)))
    by_hand.delete_trio(cloud, guests)
    expect_empty_plan(trial, estate)
    return (
        f"After an update ({len(update)} writes), a replacement ({len(replacement)}) and an adoption "
        f"({len(adoption)}) of all 3 kinds: UPDATE_ROLLBACK_COMPLETE, with every id, setting and tag as before, and "
        "the next plan is empty. The adoption changed only markers: other changes by one are not rolled back. The "
        "emulator handles resources one at a time, so the sibling never fails while one of ours is in progress."
    )


def _fail_after(trial: Trial, change: Estate) -> list[str]:
    """Returns the write calls, those of the rollback included."""
    cloud = trial.cloud

    def everything() -> dict[str, Any]:
        queues = "jobQueues[?status != 'DELETED'].[jobQueueArn, computeEnvironmentOrder]"
        return {
            "live": readings.snapshot(cloud),
            "queues": dict(readings.every(cloud, "batch", "describe_job_queues", queues)),
            "stack": readings.physical_ids(cloud),
            "account": inventory.take(cloud),
        }

    before, watch = everything(), Watch(cloud)
    if trial.planted:
        before["live"][readings.at(cloud, "Jobs").id]["computeResources"]["maxvCpus"] = change.max_vcpus

    status = trial.try_deploy(change.but(failing_sibling=True))

    state = readings.describe_stack(cloud)["StackStatus"]
    expect("The deploy is rolled back", (status, state), (1, "UPDATE_ROLLBACK_COMPLETE"))
    require("Only the sibling failed", watch.failures().keys() == {"Sibling"}, watch.failures())
    expect("Everything is as it was", everything(), before)
    return watch.written()
