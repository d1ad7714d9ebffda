"""A sibling fails after our resources have changed."""

from dataclasses import astuple
from typing import Any

import pytest

from live_resources import every
from tests.gauntlet import by_hand, inventory, readings
from tests.gauntlet.account import Account
from tests.gauntlet.blueprints import Adoption, Estate
from tests.gauntlet.claims import expect, require
from tests.gauntlet.common_claims import expect_empty_plan
from tests.gauntlet.watch import CREATES, Watch


@pytest.mark.stage(
    "rollback",
    control="Expect the new value",
    symptom=r"Everything is as it was: live\.\S+\.computeResources\.maxvCpus: found 16, expected 17",
)
def test_a_rollback_leaves_everything_as_it_was(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate(workers=2)

    updated = estate.but(team="other", max_vcpus=estate.max_vcpus + 1, core_nodes=estate.core_nodes + 1)
    update = _fail_after(account, updated, expect_new_value=planted)
    there_and_back = ["TagResource", "UntagResource", *2 * ["UpdateComputeEnvironment", "ModifyInstanceGroups"]]
    expect("Each kind changed, and changed back", sorted(update), sorted(there_and_back))

    replacement = _fail_after(account, estate.replaced())
    expect("Each kind had been made anew", set(replacement) & set(CREATES.values()), set(CREATES.values()))

    wiring = by_hand.read_wiring(cloud)
    guests = by_hand.make_trio(cloud, wiring, "guest")
    watch = Watch(cloud)
    adoption = _fail_after(account, estate.but(adoption=Adoption(guests, wiring)))
    adopted = {event["PhysicalResourceId"] for event in watch.events("CREATE_COMPLETE")}
    expect("Each kind had been adopted", adopted & set(astuple(guests)), set(astuple(guests)))
    by_hand.delete_trio(cloud, guests)
    expect_empty_plan(account, estate)
    print(
        f"After an update ({len(update)} writes), a replacement ({len(replacement)}) and an adoption "
        f"({len(adoption)}) of all 3 kinds: UPDATE_ROLLBACK_COMPLETE, with every id, setting and tag as before, and "
        "the next plan is empty. The adoption changed only markers: other changes by one are not rolled back. The "
        "sibling waits for all the others, so it never fails while one of ours is in progress."
    )


def _fail_after(account: Account, change: Estate, *, expect_new_value: bool = False) -> list[str]:
    """Returns the write calls, those of the rollback included."""
    cloud = account.cloud

    def everything() -> dict[str, Any]:
        queues = "jobQueues[?status != 'DELETED'].[jobQueueArn, computeEnvironmentOrder]"
        return {
            "live": readings.snapshot(cloud),
            "queues": dict(every(cloud, "batch", "describe_job_queues", queues)),
            "stack": readings.physical_ids(cloud),
            "account": inventory.take(cloud),
        }

    before, watch = everything(), Watch(cloud)
    if expect_new_value:
        before["live"][readings.at(cloud, "Jobs").id]["computeResources"]["maxvCpus"] = change.max_vcpus

    status = account.try_deploy(change.but(failing_sibling=True))

    state = readings.describe_stack(cloud)["StackStatus"]
    expect("The deploy is rolled back", (status, state), (1, "UPDATE_ROLLBACK_COMPLETE"))
    require("Only the sibling failed", watch.failures().keys() == {"Sibling"}, watch.failures())
    expect("Everything is as it was", everything(), before)
    return watch.written()
