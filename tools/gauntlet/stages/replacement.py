"""A create-only property of each kind changes: with all going well, and with the handler killed."""

from collections import Counter

from gauntlet import by_hand, readings
from gauntlet.blueprints import ESTATE
from gauntlet.readings import READY, Resource
from gauntlet.stage import expect, require, stage
from gauntlet.stages.claims import expect_empty_plan
from gauntlet.trial import Trial
from gauntlet.watch import CREATES, Watch

REPLACED = ("Worker0", "Jobs", "Spark")


@stage(
    "replace",
    control="Plant the claimant and expect silence",
    symptom=r"Drift names .*\['claimants', .*, expected \[\]",
)
def replace(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate(workers=2)
    before, watch = readings.live(cloud), Watch(cloud)

    trial.deploy(estate.replaced())

    for old, new in _survivors(trial, before, expected=1):
        ready = [time for time, state in cloud.history(new.id) if state == READY[new.service]]
        # For Batch, that is the call that disables it.
        first_write = min(call["time"] for call in watch.writes(to=old.id))
        require(f"The new {new.address} is ready before the old one is touched", ready[0] <= first_write, first_write)
    order = "jobQueues[?status != 'DELETED'].computeEnvironmentOrder[].computeEnvironment"
    served_by = readings.every(cloud, "batch", "describe_job_queues", order)
    expect("The queue follows", served_by, [readings.at(cloud, "Jobs").id])

    held = readings.at(cloud, "Worker0")
    rival = by_hand.make_cluster(cloud, "claimant", held.tags)
    report = trial.settle("drift", ESTATE)
    found = [[one["problem"], *one["claimants"]] for one in report.result["drift"]]
    expect("Drift names both claimants", found, [] if trial.planted else [["claimants", held.id, rival]])
    expect("Drift exits 2", report.status, 2)
    trial.settle("delete", rival, "--yes")
    expect("Deleting the second leaves the first", readings.claimants(cloud)["Worker0"], [held.id])
    return (
        "For ECS, Batch and EMR, the new one was ready before the first write to the old one, and is the one "
        "survivor; the queue followed. Drift named a planted claimant with both ids. When each became ready is from "
        "the emulator's state history, since ECS and Batch do not tell."
    )


@stage("crash", control="Expect two", symptom="Live resources at Worker0: found 1, expected 2")
def crash(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate(workers=2)
    before, watch = readings.live(cloud), Watch(cloud)
    for operation in CREATES.values():
        cloud.kill_lambda_after(operation)

    trial.deploy(estate.replaced())

    expect("The handler died after each create call", cloud.pending_kills(), [])
    _survivors(trial, before, expected=2 if trial.planted else 1)
    creates = Counter(one for one in watch.written() if one in CREATES.values())
    expect("Nothing was made twice", dict(creates), dict.fromkeys(CREATES.values(), 1))
    expect_empty_plan(trial, estate.replaced())
    return (
        f"The handler got SIGKILL after each of {', '.join(creates)}. The same deploy finished, with one create call "
        "and one live resource for each, and the next plan is empty."
    )


def _survivors(trial: Trial, before: dict[str, Resource], *, expected: int) -> list[tuple[Resource, Resource]]:
    """The old and the new resource at each address."""
    after, held = readings.live(trial.cloud), readings.physical_ids(trial.cloud)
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
