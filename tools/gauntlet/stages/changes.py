"""Constructs come and go, and their neighbours stay as they are."""

from gauntlet import inventory, readings
from gauntlet.inventory import Item
from gauntlet.stage import expect, require, stage
from gauntlet.stages.claims import estate_items, expect_empty_plan
from gauntlet.trial import Trial
from gauntlet.watch import Watch

BLOCK_CENSUS = {
    "ECS cluster": 2,  # One is Batch's.
    "compute environment": 1,
    "job queue": 1,
    "EMR cluster": 1,
    "security group": 4,
    "role": 2,
    "instance profile": 1,
}


@stage("remove-block", control="Keep the block", symptom=r"None of its resources is left: found '(\d+) of \1'")
def remove_block(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate(reports=False)
    without, neighbours = estate_items(trial), readings.snapshot(cloud)
    trial.estate(reports=True)
    block = estate_items(trial) - without
    census = inventory.census(block)
    expect("The block is there", {kind: census.get(kind, 0) for kind in BLOCK_CENSUS}, BLOCK_CENSUS)
    watch = Watch(cloud)

    estate = estate.but(reports=trial.planted)
    trial.deploy(estate)

    left = estate_items(trial)
    require("None of its resources is left", not left & block, f"{len(left & block)} of {len(block)}")
    expect("All the others are left", left, without)
    expect("Its neighbours are as they were", readings.snapshot(cloud), neighbours)
    expect("Nothing is written to them", [one for id in neighbours for one in watch.written(to=id)], [])
    expect_empty_plan(trial, estate)
    return (
        f"A block of all 3 kinds with a queue: its {len(block)} resources are gone, roles, groups and rules "
        f"included; the other {len(without)} stayed; the next plan is empty."
    )


@stage(
    "change-count",
    control="Expect the wrong member",
    symptom=r"Only the last member goes: missing \S+worker0\S+; unexpected \S+worker1\S+",
)
def change_count(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate(workers=2)
    first, second, spark = (readings.at(cloud, address) for address in ("Worker0", "Worker1", "Spark"))
    two, items, watch = readings.snapshot(cloud), estate_items(trial), Watch(cloud)

    trial.deploy(estate.but(workers=1))
    one = readings.snapshot(cloud)
    expect("Only the last member goes", readings.changed(two, one), {first.id if trial.planted else second.id})
    expect("Nothing else comes or goes", estate_items(trial), items - {Item("ECS cluster", second.id)})

    trial.deploy(estate)
    returned, two_again = readings.at(cloud, "Worker1"), readings.snapshot(cloud)
    expect("Only that member returns", readings.changed(one, two_again), {returned.id})
    require("It has a new identity", returned.id != second.id, returned.id)
    expect("There are no other writes", watch.written(), ["DeleteCluster", "CreateCluster"])
    expect("Both are for it", [*watch.writes(to=second.id), *watch.writes(to=returned.id)], watch.writes())

    watch = Watch(cloud)
    trial.deploy(estate.but(core_nodes=estate.core_nodes + 2))
    resized = readings.at(cloud, "Spark")
    expect("Only the EMR cluster is resized", readings.changed(two_again, readings.snapshot(cloud)), {spark.id})
    expect("Only its core group", readings.changed(spark.settings["Groups"], resized.settings["Groups"]), {"CORE"})
    expect("The nodes are running", readings.core_nodes(resized), estate.core_nodes + 2)
    expect("It takes one write", watch.written(), ["ModifyInstanceGroups"])
    old, new = (member.id.rpartition("-")[2] for member in (second, returned))
    return (
        f"2 -> 1 -> 2 ECS clusters: one DeleteCluster and one CreateCluster, both for Worker1, whose name ended in "
        f"{old} and now in {new}. EMR core nodes {readings.core_nodes(spark)} -> {readings.core_nodes(resized)} by one "
        "ModifyInstanceGroups, with the same id."
    )
