"""A create-only property of each kind changes: with all going well, and with the handler killed."""

from collections import Counter

import pytest

from live_resources import Resource, every, live
from tests.gauntlet import by_hand, readings
from tests.gauntlet.account import Account
from tests.gauntlet.blueprints import ESTATE
from tests.gauntlet.claims import expect, require
from tests.gauntlet.common_claims import expect_empty_plan
from tests.gauntlet.readings import READY
from tests.gauntlet.watch import CREATES, Watch

REPLACED = ("Worker0", "Jobs", "Spark")


@pytest.mark.stage(
    "replace",
    control="Plant the claimant and expect silence",
    symptom=r"Drift names .*\['claimants', .*, expected \[\]",
)
def test_a_replacement_is_ready_before_the_old_one_goes(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate(workers=2)
    before, watch = live(cloud), Watch(cloud)

    account.deploy(estate.replaced())

    pairs = _survivors(account, before, expected=1)
    first_write = min(call["time"] for old, _ in pairs for call in watch.writes(to=old.id))
    for _, new in pairs:
        history = cloud.status_history(new.id)
        require(f"The new {new.address} has to be waited for", history[0][1] != READY[new.service], history)
        ready = min(time for time, state in history if state == READY[new.service])
        # Order alone would hold by luck: a transition here is over while CloudFormation handles the next resource.
        looks = [call["time"] - ready for call in watch.looks(at=new.id)]
        seen = any(0 <= look <= first_write - ready for look in looks)
        require(f"The handler sees the new {new.address} ready before an old one is touched", seen, looks)
    order = "jobQueues[?status != 'DELETED'].computeEnvironmentOrder[].computeEnvironment"
    served_by = every(cloud, "batch", "describe_job_queues", order)
    expect("The queue follows", served_by, [readings.at(cloud, "Jobs").id])

    held = readings.at(cloud, "Worker0")
    rival = by_hand.make_cluster(cloud, "claimant", held.tags)
    report = account.settle("drift", ESTATE)
    found = [[one["problem"], *one["claimants"]] for one in report.result["drift"]]
    expect("Drift names both claimants", found, [] if planted else [["claimants", held.id, rival]])
    expect("Drift exits 2", report.status, 2)
    account.settle("delete", rival, "--yes")
    expect("Deleting the second leaves the first", readings.claimants(cloud)["Worker0"], [held.id])
    print(
        "For ECS, Batch and EMR, the handler saw the new one ready before the first write to an old one, and it is "
        "the one survivor; the queue followed. Drift named a planted claimant with both ids. When each became ready "
        "is from the emulator's state history, since ECS and Batch do not tell."
    )


@pytest.mark.stage("crash", control="Expect two", symptom="Live resources at Worker0: found 1, expected 2")
def test_a_crash_during_a_replacement_leaves_one_resource(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate(workers=2)
    before, earlier_deaths, watch = live(cloud), readings.deaths(cloud), Watch(cloud)
    for operation in CREATES.values():
        cloud.kill_lambda_after(operation)

    account.deploy(estate.replaced())

    deaths = readings.deaths(cloud) - earlier_deaths
    expect("The handler died after each create call", (cloud.pending_kills(), deaths), ([], len(CREATES)))
    _survivors(account, before, expected=2 if planted else 1)
    creates = Counter(one for one in watch.written() if one in CREATES.values())
    expect("Nothing was made twice", dict(creates), dict.fromkeys(CREATES.values(), 1))
    expect_empty_plan(account, estate.replaced())
    print(
        f"The handler got SIGKILL after each of {', '.join(creates)}: Step Functions shows {deaths} deaths. The same "
        "deploy finished, with one create call and one live resource for each, and the next plan is empty."
    )


def _survivors(account: Account, before: dict[str, Resource], *, expected: int) -> list[tuple[Resource, Resource]]:
    """The old and the new resource at each address."""
    after, held = live(account.cloud), readings.physical_ids(account.cloud)
    pairs = []
    for address in REPLACED:
        (old,) = (one for one in before.values() if one.address == address)
        alive = [one for one in after.values() if one.address == address]
        expect(f"Live resources at {address}", len(alive), expected)
        new = alive[0]
        require(f"{address} is replaced", new.id != old.id, new.id)
        in_stack = readings.physical_id(held, address)
        expect(f"The stack holds a ready {address}", (in_stack, new.state), (new.id, READY[new.service]))
        pairs.append((old, new))
    expect("Nothing else came or went", set(before) ^ set(after), {one.id for pair in pairs for one in pair})
    return pairs
