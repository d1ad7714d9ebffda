"""How long an update takes while nothing is running, beside the release that did not look for running work."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from bench.declarations import KINDS, Edit, for_release, template
from bench.emulation import emulated, succeeded
from bench.report import Row

UNCHECKED = "0.2.0"
SEEDS = range(5)
STACKS = {**{f"1 {kind}": {kind: 1} for kind in KINDS}, "5 of each kind": dict.fromkeys(KINDS, 5)}


def measure() -> Iterator[Row]:
    for what, counts in STACKS.items():
        for label, edit in (("update", Edit.IN_PLACE), ("replacement", Edit.REPLACING)):
            ours, then = (_seconds(counts, edit, release) for release in (None, UNCHECKED))
            yield Row(f"{what}, idle {label}: time", ours, "s", then, UNCHECKED, max_ratio=1.01)


def _seconds(counts: Mapping[str, int], edit: Edit, release: str | None) -> float:
    before, after = (for_release(template(counts, edit=one), release) for one in (Edit.NONE, edit))
    durations = []
    for seed in SEEDS:
        with emulated(seed=seed, release=release) as world:
            stack = world.stack("App")
            succeeded(stack.deploy(before))
            world.run_for(600)
            durations.append(succeeded(stack.deploy(after)).duration)
    return fmean(durations)
