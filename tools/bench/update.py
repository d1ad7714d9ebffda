"""Measures the time that the removal check adds to an update of idle resources."""

from collections.abc import Iterator
from statistics import fmean

from bench.declarations import KINDS, Edit, Json, template, without_removal_check
from bench.emulation import emulated, succeeded
from bench.report import Row

SEEDS = range(5)
RESOURCE_COUNTS = {**{f"1 {kind}": {kind: 1} for kind in KINDS}, "5 of each kind": dict.fromkeys(KINDS, 5)}


def measure() -> Iterator[Row]:
    for stack_label, counts in RESOURCE_COUNTS.items():
        before = template(counts)
        for label, edit in (("update", Edit.IN_PLACE), ("replacement", Edit.REPLACING)):
            after = template(counts, edit=edit)
            ours = _mean_update_seconds(before, after)
            baseline = _mean_update_seconds(without_removal_check(before), without_removal_check(after))
            yield Row(f"{stack_label}, idle {label}: time", ours, "s", baseline, "no removal check", max_ratio=1.01)


def _mean_update_seconds(before: Json, after: Json) -> float:
    durations = []
    for seed in SEEDS:
        with emulated(seed=seed) as world:
            stack = world.stack("App")
            succeeded(stack.deploy(before))
            world.run_for(600)
            durations.append(succeeded(stack.deploy(after)).duration)
    return fmean(durations)
