"""A saved plan applies only to the world that it was made for."""

from gauntlet import by_hand, readings
from gauntlet.blueprints import ESTATE
from gauntlet.stage import expect, require, stage
from gauntlet.stages.claims import planned
from gauntlet.trial import Trial
from gauntlet.watch import Watch


@stage(
    "plan-apply", control="Expect success after the move", symptom="Apply's exit after the move: found 3, expected 0"
)
def plan_apply(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate()
    cluster, jobs = readings.at(cloud, "Cluster"), readings.at(cloud, "Jobs")
    before, larger = readings.snapshot(cloud), estate.but(max_vcpus=2 * estate.max_vcpus)
    file = trial.folder / "approved.json"

    plan = trial.settle("plan", ESTATE, "--app", trial.assemblies.of(larger), "--out", file)
    expect("The plan has the one change", (plan.status, planned(plan)), (2, [("update", jobs.id, ["max_vcpus"])]))

    by_hand.set_insights(cloud, cluster.id, "disabled")
    moved, change_sets, watch = readings.snapshot(cloud), _change_sets(trial), Watch(cloud)
    refusal = trial.settle("apply", file)

    expect("Apply's exit after the move", refusal.status, 0 if trial.planted else 3)
    objections = refusal.result["objections"]
    names = (cluster.tags["settle:logical-id"], "container_insights", "disabled")
    require("It names what moved", len(objections) == 1 and all(one in objections[0] for one in names), objections)
    expect("Nothing is written", (watch.written(), watch.events(), _change_sets(trial)), ([], [], change_sets))
    expect("Nothing has changed", readings.snapshot(cloud), moved)

    by_hand.set_insights(cloud, cluster.id, "enabled")
    expect("The same file applies once it is moved back", trial.settle("apply", file).status, 0)
    trial.deployed = larger

    expect("The change is live", readings.max_vcpus(readings.at(cloud, "Jobs")), larger.max_vcpus)
    expect("Nothing else has changed", readings.changed(before, readings.snapshot(cloud)), {jobs.id})
    return (
        f"After a change by hand, apply exited 3 with no write, change set or stack event: '{objections[0]}'. "
        f"Moved back, the same file applied: maxvCpus {estate.max_vcpus} -> {larger.max_vcpus}."
    )


def _change_sets(trial: Trial) -> list[str]:
    return readings.every(
        trial.cloud, "cloudformation", "list_change_sets", "Summaries[].ChangeSetId", StackName=ESTATE
    )
