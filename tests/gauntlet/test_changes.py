"""Constructs come and go, and their neighbours stay as they are."""

import pytest

from live_resources import core_nodes
from tests.gauntlet import inventory, readings
from tests.gauntlet.account import Account
from tests.gauntlet.claims import expect, require
from tests.gauntlet.common_claims import estate_items, expect_empty_plan
from tests.gauntlet.inventory import Item
from tests.gauntlet.watch import Watch

BLOCK_CENSUS = {
    "ECS cluster": 2,  # One is Batch's.
    "compute environment": 1,
    "job queue": 1,
    "EMR cluster": 1,
    "security group": 4,
    "role": 2,
    "instance profile": 1,
}


@pytest.mark.stage(
    "remove-block", control="Keep the block", symptom=r"None of its resources is left: found '(\d+) of \1'"
)
def test_removing_a_block_deletes_exactly_its_resources(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate(reports=False)
    without, neighbours = estate_items(account), readings.snapshot(cloud)
    account.estate(reports=True)
    block = estate_items(account) - without
    census = inventory.census(block)
    expect("The block is there", {kind: census.get(kind, 0) for kind in BLOCK_CENSUS}, BLOCK_CENSUS)
    watch = Watch(cloud)

    estate = estate.but(reports=planted)
    account.deploy(estate)

    left = estate_items(account)
    require("None of its resources is left", not left & block, f"{len(left & block)} of {len(block)}")
    expect("All the others are left", left, without)
    expect("Its neighbours are as they were", readings.snapshot(cloud), neighbours)
    expect("Nothing is written to them", [one for id in neighbours for one in watch.written(to=id)], [])
    expect_empty_plan(account, estate)
    print(
        f"A block of all 3 kinds with a queue: its {len(block)} resources are gone, roles, groups and rules "
        f"included; the other {len(without)} stayed; the next plan is empty."
    )


@pytest.mark.stage(
    "change-count",
    control="Expect the wrong member",
    symptom=r"Only the last member goes: missing \S+worker0\S+; unexpected \S+worker1\S+",
)
def test_changing_a_count_touches_only_the_right_member(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate(workers=2)
    first, second, spark = (readings.at(cloud, address) for address in ("Worker0", "Worker1", "Spark"))
    two, items, watch = readings.snapshot(cloud), estate_items(account), Watch(cloud)

    account.deploy(estate.but(workers=1))
    one = readings.snapshot(cloud)
    expect("Only the last member goes", readings.changed(two, one), {first.id if planted else second.id})
    expect("Nothing else comes or goes", estate_items(account), items - {Item("ECS cluster", second.id)})

    account.deploy(estate)
    returned, two_again = readings.at(cloud, "Worker1"), readings.snapshot(cloud)
    expect("Only that member returns", readings.changed(one, two_again), {returned.id})
    require("It has a new identity", returned.id != second.id, returned.id)
    expect("There are no other writes", watch.written(), ["DeleteCluster", "CreateCluster"])
    expect("Both are for it", [*watch.writes(to=second.id), *watch.writes(to=returned.id)], watch.writes())

    watch = Watch(cloud)
    account.deploy(estate.but(core_nodes=estate.core_nodes + 2))
    resized = readings.at(cloud, "Spark")
    expect("Only the EMR cluster is resized", readings.changed(two_again, readings.snapshot(cloud)), {spark.id})
    expect("Only its core group", readings.changed(spark.settings["Groups"], resized.settings["Groups"]), {"CORE"})
    expect("The nodes are running", core_nodes(resized), estate.core_nodes + 2)
    expect("It takes one write", watch.written(), ["ModifyInstanceGroups"])
    old, new = (member.id.rpartition("-")[2] for member in (second, returned))
    print(
        f"2 -> 1 -> 2 ECS clusters: one DeleteCluster and one CreateCluster, both for Worker1, whose name ended in "
        f"{old} and now in {new}. EMR core nodes {core_nodes(spark)} -> {core_nodes(resized)} by one "
        "ModifyInstanceGroups, with the same id."
    )
