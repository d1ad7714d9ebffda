"""A saved plan applies only to the world that it was made for."""

import pytest

from live_resources import every, max_vcpus
from tests.gauntlet import by_hand, readings
from tests.gauntlet.account import Account
from tests.gauntlet.blueprints import ESTATE
from tests.gauntlet.claims import expect, require
from tests.gauntlet.common_claims import planned
from tests.gauntlet.watch import Watch


@pytest.mark.stage(
    "plan-apply", control="Expect success after the move", symptom="Apply's exit after the move: found 3, expected 0"
)
def test_a_saved_plan_applies_only_if_nothing_has_moved(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate()
    cluster, jobs = readings.at(cloud, "Cluster"), readings.at(cloud, "Jobs")
    before, larger = readings.snapshot(cloud), estate.but(max_vcpus=2 * estate.max_vcpus)
    file = account.folder / "approved.json"

    plan = account.settle("plan", ESTATE, "--app", account.assembly(larger), "--out", file)
    expect("The plan has the one change", (plan.status, planned(plan)), (2, [("update", jobs.id, ["max_vcpus"])]))

    by_hand.set_insights(cloud, cluster.id, "disabled")
    moved, change_sets, watch = readings.snapshot(cloud), _change_sets(account), Watch(cloud)
    refusal = account.settle("apply", file)

    expect("Apply's exit after the move", refusal.status, 0 if planted else 3)
    objections = refusal.result["objections"]
    names = (cluster.tags["settle:logical-id"], "container_insights", "disabled")
    require("It names what moved", len(objections) == 1 and all(one in objections[0] for one in names), objections)
    expect("Nothing is written", (watch.written(), watch.events(), _change_sets(account)), ([], [], change_sets))
    expect("Nothing has changed", readings.snapshot(cloud), moved)

    by_hand.set_insights(cloud, cluster.id, "enabled")
    expect("The same file applies once it is moved back", account.settle("apply", file).status, 0)
    account.deployed = larger

    expect("The change is live", max_vcpus(readings.at(cloud, "Jobs")), larger.max_vcpus)
    expect("Nothing else has changed", readings.changed(before, readings.snapshot(cloud)), {jobs.id})
    print(
        f"After a change by hand, apply exited 3 with no write, change set or stack event: '{objections[0]}'. "
        f"Moved back, the same file applied: maxvCpus {estate.max_vcpus} -> {larger.max_vcpus}."
    )


def _change_sets(account: Account) -> list[str]:
    return every(account.cloud, "cloudformation", "list_change_sets", "Summaries[].ChangeSetId", StackName=ESTATE)
