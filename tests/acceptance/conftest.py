import json
from functools import partial

import pytest

from acceptance.report import Report
from acceptance.stacks import Run
from acceptance.target import Target


@pytest.fixture
def target(cloud, world):
    """The test cloud in process, with AWS's delays, stale reads and throttling."""
    world.all_native_types = True
    return Target(cloud.session("operator"), True, cloud.clock.now, partial(world.run_for, strict=False))


@pytest.fixture
def run(target):
    return Run(target, "0a1b2c3d")


@pytest.fixture
def report(tmp_path):
    return Report(tmp_path / "report.json", "us-east-1", emulated=True)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Reads the report that a command has written."""
    monkeypatch.chdir(tmp_path)

    def read():
        (path,) = tmp_path.glob("acceptance-*.json")
        return json.loads(path.read_text())

    return read
