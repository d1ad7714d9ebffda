"""Measures how the cost of the `list` and `drift` commands grows from 40 resources to 400."""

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

SMALL_COUNTS = {"ECS": 34, "Batch": 5, "EMR": 1}
"""Ten times these counts still fit Batch's quota of 50 environments and a stack's limit of 500 resources."""
LARGE_COUNTS = {kind: 10 * count for kind, count in SMALL_COUNTS.items()}
ROUNDS = 15
MAX_RATIO = 12
_BULK_DESCRIBE_OPERATIONS = (("ecs", "DescribeClusters"), ("batch", "DescribeComputeEnvironments"))
_RESOURCES_PER_DESCRIBE = 100

Command = Callable[[Account], int]
"""A command returns the number of resources that it found without a problem."""

COMMANDS: dict[str, Command] = {
    "list": lambda account: sum(
        item.ownership is inventory.ResourceOwnership.IN_STACK for item in inventory.list_resources(account)
    ),
    "drift": lambda account: sum(not one.findings for one in drift.detect_drift(account, "App").resources),
}


@dataclass(frozen=True)
class CommandCost:
    calls: int
    bulk_describe_calls: int
    seconds: float
    waited: float
    """The virtual seconds that the command spent waiting for rate limits."""


def measure() -> Iterator[Row]:
    with emulated(Timings.instant()) as small, emulated(Timings.instant()) as large:
        accounts = ((small.cloud, sum(SMALL_COUNTS.values())), (large.cloud, sum(LARGE_COUNTS.values())))
        for world, counts in ((small, SMALL_COUNTS), (large, LARGE_COUNTS)):
            succeeded(world.stack("App").deploy(template(counts)))
            world.cloud.timings = Timings()
        for name, command in COMMANDS.items():
            rounds = [[_measure_command(command, *account) for account in accounts] for _ in range(ROUNDS)]
            few, many = rounds[0]
            few_ms, many_ms = (median(one.seconds * 1000 for one in runs) for runs in zip(*rounds, strict=True))
            few_mb, many_mb = (_peak_megabytes(command, *account) for account in accounts)
            title, against = f"{name} at {accounts[1][1]}", f"at {accounts[0][1]}"
            yield Row(f"{title}: calls", many.calls, "", few.calls, against, MAX_RATIO)
            yield Row(f"{title}: CPU time", many_ms, "ms", few_ms, against, MAX_RATIO)
            yield Row(f"{title}: memory", many_mb, "MB", few_mb, against, MAX_RATIO)
            yield Row(
                f"{title}: ECS and Batch describes", many.bulk_describe_calls, max_value=_minimum_describe_calls(name)
            )
            yield Row(f"{title}: waiting on rate limits", many.waited, "s", few.waited, against)


def _minimum_describe_calls(command: str) -> int:
    """Return the fewest describe calls needed. Each Batch environment has an ECS cluster, which `drift` reads twice."""
    described_counts = [
        LARGE_COUNTS["ECS"] + LARGE_COUNTS["Batch"],
        LARGE_COUNTS["Batch"],
        *([LARGE_COUNTS["Batch"]] if command == "drift" else []),
    ]
    return sum(math.ceil(count / _RESOURCES_PER_DESCRIBE) for count in described_counts)


def _measure_command(command: Command, cloud: Cloud, expected: int) -> CommandCost:
    cloud.clock.advance(600)  # This wait refills the token buckets of the rate limits.
    cloud.calls.clear()
    gc.collect()
    virtual, began = cloud.clock.now(), time.process_time()
    found = command(Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep))
    seconds = time.process_time() - began
    if found != expected:
        raise RuntimeError(f"the command found {found} resources in order, but {expected} were deployed")
    batchable = sum((call.service, call.operation) in _BULK_DESCRIBE_OPERATIONS for call in cloud.calls)
    return CommandCost(len(cloud.calls), batchable, seconds, cloud.clock.now() - virtual)


def _peak_megabytes(command: Command, cloud: Cloud, expected: int) -> float:
    tracemalloc.start()
    try:
        _measure_command(command, cloud, expected)
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
