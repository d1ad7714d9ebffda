import re
import subprocess
import sys
from dataclasses import replace

import pytest

from demo.live import Resource
from demo.steps import CREATE, DESTROY, READY_STATES, REPLACE, UPDATE
from local_cloud.environment import PROJECT


@pytest.mark.e2e
def test_the_demo_shows_each_kind_kept_then_replaced_then_gone():
    command = ["tools/local-cloud", "--no-bootstrap", "python", "-m", "demo"]
    demo = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, timeout=600)

    assert demo.returncode == 0, demo.stdout + demo.stderr
    for kind in READY_STATES:
        created, updated, replaced = re.findall(rf"(?m)^  {kind} +(\S+)", demo.stdout)
        assert created == updated != replaced
    assert "CREATE_COMPLETE  Custom::SettleEmrCluster" in demo.stdout
    assert DESTROY.success_message in demo.stdout


def test_the_demo_refuses_to_run_outside_the_local_cloud():
    demo = subprocess.run([sys.executable, "-m", "demo"], capture_output=True, text=True)

    assert (demo.returncode, demo.stdout) == (2, "")
    assert "make demo" in demo.stderr


def alive(step, generation):
    return [Resource(kind, f"{kind}-{generation}", READY_STATES[kind], one) for kind, one in step.expected.items()]


@pytest.mark.parametrize(
    ("step", "after", "problem"),
    [
        (UPDATE, alive(UPDATE, 2), "expected the same id"),
        (UPDATE, alive(CREATE, 1), "found {'insights': 'disabled'"),
        (UPDATE, [replace(one, state="FAILED") for one in alive(UPDATE, 1)], "found FAILED"),
        (UPDATE, [], "expected 1 alive, found []"),
        (REPLACE, alive(REPLACE, 1), "expected a new id"),
        (REPLACE, alive(CREATE, 1) + alive(REPLACE, 2), "found ['ECS-1', 'ECS-2']"),
        (DESTROY, alive(CREATE, 1), "expected 0 alive, found ['ECS-1']"),
    ],
)
def test_the_demo_notices_a_wrong_outcome(step, after, problem):
    assert problem in step.problems(alive(CREATE, 1), after)[0]
