"""Measures how long a user's test with LocalCloud takes. `python -m bench.testing` runs one trial."""

import statistics
import sys
import time
from collections.abc import Iterator
from importlib import import_module

from aws_cdk import Stack, Stage

from bench.declarations import KINDS, stack_with
from bench.processes import run
from bench.report import Row

ROUNDS = 5


def measure() -> Iterator[Row]:
    _, *trials = (run([sys.executable, "-m", "bench.testing"])[1].split() for _ in range(ROUNDS + 1))
    first, later = (statistics.median(map(float, column)) for column in zip(*trials, strict=True))
    yield Row("LocalCloud, deploy and destroy of each kind: first test", first, "s", max_value=5)
    yield Row("LocalCloud, deploy and destroy of each kind: later tests", later, "s", max_value=5)


def _deploy_and_destroy(stack: Stack) -> float:
    began = time.perf_counter()
    with import_module("cdk_settle.testing").LocalCloud() as cloud:  # The first test's time includes the import.
        deployed, alive = cloud.deploy(stack), cloud.live_resources()
        destroyed = cloud.destroy(stack)
        if len(alive) != len(KINDS) or cloud.live_resources() or not (deployed.ok and destroyed.ok):
            raise RuntimeError(f"nothing can be measured: {deployed}, then {destroyed}")
    return time.perf_counter() - began


if __name__ == "__main__":
    one_of_each = stack_with(dict.fromkeys(KINDS, 1))
    app = Stage.of(one_of_each)
    assert app
    app.synth()
    print(_deploy_and_destroy(one_of_each), _deploy_and_destroy(one_of_each))
