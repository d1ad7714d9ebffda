"""Whole-process synth of `EcsCluster`s against as many native clusters."""

import json
import sys
from collections.abc import Iterator
from functools import partial

from bench.processes import Cost, interleaved, run
from bench.report import Row

ROUNDS = 3
MAX_RATIO = 1.25
# What the cdk command passes to an app by default.
_CONTEXT = dict.fromkeys(
    ("aws:cdk:enable-path-metadata", "aws:cdk:enable-asset-metadata", "aws:cdk:version-reporting"), True
)


def measure() -> Iterator[Row]:
    _synth("settle", 1, validation=False)  # Fills the caches of jsii and Python.
    for validation in (True, False):
        for count in (10, 100):
            trials = (partial(_synth, library, count, validation=validation) for library in ("settle", "native"))
            ours, native = interleaved(ROUNDS, *trials)
            what = f"{count} clusters" + ("" if validation else ", CDK_VALIDATION=false")
            target = MAX_RATIO if validation else None
            yield Row(f"Synth time, {what}", ours.seconds, "s", native.seconds, "ecs.Cluster", target)
            yield Row(f"Synth memory, {what}", ours.megabytes, "MB", native.megabytes, "ecs.Cluster", target)


def _synth(library: str, count: int, *, validation: bool) -> Cost:
    environment = {
        "CDK_OUTDIR": "cdk.out",
        "CDK_CONTEXT_JSON": json.dumps(_CONTEXT),
        "CDK_VALIDATION": json.dumps(validation),
    }
    return run([sys.executable, "-m", "bench.synth_app", library, str(count)], environment)[0]
