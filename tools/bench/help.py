"""Measures how long `cdk-settle --help` takes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from bench.processes import interleaved, run
from bench.report import Row

ROUNDS = 11


def measure() -> Iterator[Row]:
    trials = (
        lambda: run([str(Path(sys.executable).with_name("cdk-settle")), "--help"])[0],
        lambda: run([sys.executable, "-c", "import boto3"])[0],
    )
    interleaved(1, *trials)  # This uncounted run compiles the modules.
    ours, boto3 = interleaved(ROUNDS, *trials)
    yield Row("cdk-settle --help", ours.seconds * 1000, "ms", boto3.seconds * 1000, "import boto3", max_ratio=1.5)
