"""How `list` and `drift` grow from 40 resources to 400."""

import gc
import math
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median

from bench.declarations import template
from bench.emulation import emulated, succeeded
from bench.report import Row
from cdk_settle_cli import inventory
from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_testing import Cloud, Timings

SMALL = {"ECS": 34, "Batch": 5, "EMR": 1}
"""Ten times this fits Batch's quota of 50 environments and, with EMR's security groups, a stack's 500 resources."""
LARGE = {kind: 10 * count for kind, count in SMALL.items()}
ROUNDS = 15
MAX_RATIO = 12
_BATCHABLE = (("ecs", "DescribeClusters"), ("batch", "DescribeComputeEnvironments"))
_BATCH_SIZE = 100

Command = Callable[[Account], int]
"""Returns the number of resources that it found in order."""

COMMANDS: dict[str, Command] = {
    "list": lambda account: sum(
        item.ownership is inventory.Ownership.HELD for item in inventory.list_resources(account)
    ),
    "drift": lambda account: sum(not one.findings for one in drift.detect(account, "App").resources),
}


@dataclass(frozen=True)
class Usage:
    calls: int
    batchable_calls: int
    seconds: float
    waited: float
    """Virtual seconds spent under a rate limit."""


def measure() -> Iterator[Row]:
    with emulated(Timings.instant()) as small, emulated(Timings.instant()) as large:
        estates = ((small.cloud, sum(SMALL.values())), (large.cloud, sum(LARGE.values())))
        for world, counts in ((small, SMALL), (large, LARGE)):
            succeeded(world.stack("App").deploy(template(counts)))
            world.cloud.timings = Timings()
        for name, command in COMMANDS.items():
            rounds = [[_use(command, *estate) for estate in estates] for _ in range(ROUNDS)]
            few, many = rounds[0]
            few_ms, many_ms = (median(one.seconds * 1000 for one in runs) for runs in zip(*rounds, strict=True))
            few_mb, many_mb = (_peak_megabytes(command, *estate) for estate in estates)
            what, against = f"{name} at {estates[1][1]}", f"at {estates[0][1]}"
            yield Row(f"{what}: calls", many.calls, "", few.calls, against, MAX_RATIO)
            yield Row(f"{what}: CPU time", many_ms, "ms", few_ms, against, MAX_RATIO)
            yield Row(f"{what}: memory", many_mb, "MB", few_mb, against, MAX_RATIO)
            yield Row(f"{what}: ECS and Batch describes", many.batchable_calls, max_value=_full_batches(name))
            yield Row(f"{what}: waiting on rate limits", many.waited, "s", few.waited, against)


def _full_batches(command: str) -> int:
    """Each environment has an ECS cluster, which the search meets and whose tags `drift` then compares."""
    sweeps = [LARGE["ECS"] + LARGE["Batch"], LARGE["Batch"], *([LARGE["Batch"]] if command == "drift" else [])]
    return sum(math.ceil(count / _BATCH_SIZE) for count in sweeps)


def _use(command: Command, cloud: Cloud, expected: int) -> Usage:
    cloud.clock.advance(600)  # The rate limits refill.
    cloud.calls.clear()
    gc.collect()
    virtual, began = cloud.clock.now(), time.process_time()
    found = command(Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep))
    seconds = time.process_time() - began
    if found != expected:
        raise RuntimeError(f"the command found {found} resources in order, but {expected} were deployed")
    batchable = sum((call.service, call.operation) in _BATCHABLE for call in cloud.calls)
    return Usage(len(cloud.calls), batchable, seconds, cloud.clock.now() - virtual)


def _peak_megabytes(command: Command, cloud: Cloud, expected: int) -> float:
    tracemalloc.start()
    try:
        _use(command, cloud, expected)
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
