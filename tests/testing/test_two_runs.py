"""`make test` and `make test-full` together run each test once, and check the grants over both runs."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SUITE = """
from cdk_settle_testing import DeploymentEmulator

def test_quick(record_property):
    record_property("granted_actions", ["sns:Publish", "iam:GetRole"])
    {quick}

def test_slow():
    DeploymentEmulator.used_iam_actions.add("iam:GetRole")
"""
USES_ITS_GRANT = 'DeploymentEmulator.used_iam_actions.add("sns:Publish")'


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeini("[pytest]\naddopts = -p tests.support.passed_tests -p tests.support.grant_usage")

    def run(quick, *options):
        pytester.makepyfile(**{"examples/test_suite": SUITE.format(quick=quick)})
        return pytester.runpytest_subprocess(*options)

    return run


@pytest.mark.parametrize("options", [(), ("-p", "xdist.plugin", "-n", "1")], ids=["one process", "xdist"])
def test_the_second_run_leaves_out_what_passed_and_counts_the_actions_that_it_used(run, options):
    run(USES_ITS_GRANT, "--save-passed", "-k", "quick", *options).assert_outcomes(passed=1)

    second = run(USES_ITS_GRANT, "--skip-passed", "--check-grants", *options)

    second.assert_outcomes(passed=1)
    second.stdout.fnmatch_lines(["*2 actions granted, 2 used; none is unused"])
    assert second.ret == pytest.ExitCode.OK


def test_after_an_edit_every_test_runs_and_the_saved_actions_do_not_count(run):
    run(USES_ITS_GRANT, "--save-passed", "-k", "quick")

    second = run("pass", "--skip-passed", "--check-grants")

    second.assert_outcomes(passed=2)
    second.stdout.fnmatch_lines(["*granted but never used: sns:Publish"])
    assert second.ret == pytest.ExitCode.TESTS_FAILED


def test_a_test_that_failed_runs_again(run):
    run("assert False", "--save-passed", "-k", "quick").assert_outcomes(failed=1)

    run("assert False", "--skip-passed").assert_outcomes(passed=1, failed=1)
