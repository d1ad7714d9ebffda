"""Each probe follows the account: it is contradicted when the test cloud does otherwise, and only then."""

from dataclasses import replace

import pytest

from acceptance.declarations import Version
from acceptance.kinds import ECS
from acceptance.probes import EXPERIMENTS, NOT_PROBED
from acceptance.suite import run_experiment
from cdk_settle_testing import Assumptions

PROBED = {name: experiment for experiment in EXPERIMENTS for name in experiment.assumptions}


def outcomes(report, names):
    return {name: report.assumptions[name].outcome for name in names}


def test_each_assumption_has_either_a_probe_or_a_reason():
    covered = [name for experiment in EXPERIMENTS for name in experiment.assumptions] + list(NOT_PROBED)

    assert sorted(covered) == sorted(Assumptions.descriptions_by_name())
    assert all(NOT_PROBED.values())


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBED)
def test_a_flipped_switch_is_reported_as_contradicted(cloud, run, report, name):
    cloud.assumptions = Assumptions.contradicting(name)

    run_experiment(run, PROBED[name], report)

    assert report.steps == {}
    others = dict.fromkeys(PROBED[name].assumptions, "confirmed")
    assert outcomes(report, others) == others | {name: "contradicted"}
    assert not report.ok


def test_a_probe_that_is_denied_confirms_nothing_and_fails_the_run(cloud, run, report):
    cloud.faults.fail_next("emr", "DescribeCluster", "AccessDeniedException", "Cluster id j-1 is not valid for you")

    run_experiment(run, PROBED["emr_unknown_id_wording"], report)

    assert report.assumptions["emr_unknown_id_wording"].outcome == "not tried"
    assert "AccessDeniedException" in report.steps["probe of emr_unknown_id_wording"].detail
    assert not report.ok


def test_nothing_is_probed_on_a_stack_that_did_not_deploy(world, run, report):
    experiment = PROBED["ecs_empty_key_clears"]

    run_experiment(run, replace(experiment, name="short", declare=Version(ECS, 1, 1, doomed=True)), report)

    assert set(outcomes(report, experiment.assumptions).values()) == {"not tried"}
    assert list(report.steps) == ["set-up of short"]
    assert "sg-0000000000000dead" in report.steps["set-up of short"].detail
    assert world.find_stack(run.stack("probe-short").name) is None
