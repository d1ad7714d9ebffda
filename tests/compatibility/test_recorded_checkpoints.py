"""An upgrade replaces the function's code under running waiters, so the current code must resume their checkpoints."""

import pytest

from cdk_settle_handlers.runtime.checkpoint import RequestCheckpoint, RequestStage
from tests.compatibility.checkpoints import point_of, resume_scenario
from tests.compatibility.recordings import RECORDED_RELEASES, read_lines
from tests.compatibility.scenarios import run_scenario
from tests.compatibility.stored_names import NO_LONGER_WRITTEN
from tests.support.stacks import make_provider_handler

RECORDINGS = [
    pytest.param(recording, id=f"{version}-{recording['scenario']}")
    for version in RECORDED_RELEASES
    for recording in read_lines(version, "checkpoints")
]


@pytest.mark.slow
@pytest.mark.parametrize("recording", RECORDINGS)
def test_requests_that_resume_from_the_checkpoints_of_a_release_write_and_answer_as_it_did(recording):
    outcome, injected = resume_scenario(recording)

    assert outcome == recording["outcome"]
    assert set(injected) == {point_of(recorded) for recorded in recording["checkpoints"]}


@pytest.mark.slow
@pytest.mark.parametrize("recording", RECORDINGS)
def test_requests_that_the_current_code_runs_alone_write_and_answer_as_a_release_did(recording):
    assert run_scenario(recording["scenario"], lambda _: make_provider_handler) == recording["outcome"]


@pytest.mark.parametrize("recording", RECORDINGS)
def test_loading_and_saving_a_checkpoint_keeps_every_value(recording):
    for recorded in recording["checkpoints"]:
        kept = {key: value for key, value in recorded["checkpoint"].items() if key not in NO_LONGER_WRITTEN}

        assert kept.items() <= RequestCheckpoint.from_json(recorded["checkpoint"]).to_json().items()


@pytest.mark.parametrize("version", RECORDED_RELEASES)
def test_the_recordings_have_every_stage_of_the_release(version):
    recorded = [one for recording in read_lines(version, "checkpoints") for one in recording["checkpoints"]]
    # Release 0.1.0 has no prop that waits for declared work.
    expected = set(RequestStage) - ({RequestStage.AWAIT_WORKLOADS} if version == "0.1.0" else set())

    assert {stage for _, _, stage, _ in map(point_of, recorded)} == expected
