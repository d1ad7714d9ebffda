"""The gauntlet's own judging, with stories that need no cloud."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from gauntlet import __main__ as command
from gauntlet.runner import Verdict, run
from gauntlet.stage import Stage, Unmet, expect, require
from gauntlet.stages import CHAINS, STAGES


def sound(trial):
    expect("One is left", 2 if trial.planted else 1, 1)
    return "[bold]one[/bold] is left"


def blind(trial):
    return "all is well"


def wrong_claim(trial):
    expect("None is missing", {"a"}, {"a", "b"})


def crashing(trial):
    raise RuntimeError("One is left: found 2, expected 1")


def stage_of(story):
    return Stage(story.__name__, story, "Leave two", "One is left: found 2, expected 1")


@contextmanager
def account(*_, planted=False):
    yield SimpleNamespace(planted=planted)


@pytest.fixture
def gauntlet(monkeypatch, capsys):
    def run_with(*stories, arguments=(), broken=""):
        stages = [stage_of(story) for story in stories]
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setattr(command, "STAGES", {stage.name: stage for stage in stages})
        monkeypatch.setattr(command, "CHAINS", [stages])
        monkeypatch.setattr(command.Trial, "start", account)
        return command.main(arguments, broken), " ".join(capsys.readouterr().out.split())

    return run_with


def test_each_of_the_fifteen_stages_is_in_one_chain():
    assert sorted(stage.name for chain in CHAINS for stage in chain) == sorted(STAGES)
    assert len(STAGES) == 15


def test_a_pass_exits_0_and_shows_its_evidence_as_text(gauntlet):
    status, output = gauntlet(sound)
    assert status == 0
    assert "[bold]one[/bold] is left" in output


@pytest.mark.parametrize("story", [wrong_claim, crashing])
def test_one_failure_exits_1_and_the_rest_still_run(gauntlet, story):
    status, output = gauntlet(story, sound)
    assert status == 1
    assert "1 pass, 1 fail, 0 not run" in output


def test_stages_that_were_not_chosen_are_shown_as_not_run(gauntlet):
    status, output = gauntlet(crashing, sound, arguments=["sound"])
    assert status == 0
    assert "crashing not run" in output


def test_a_planted_control_turns_its_stage_red(gauntlet):
    status, output = gauntlet(crashing, sound, broken="sound")
    assert status == 1
    assert "1 caught, 0 missed" in output


def test_all_controls_caught_exits_0(gauntlet):
    assert gauntlet(sound, broken="all")[0] == 0


@pytest.mark.parametrize("story", [blind, wrong_claim, crashing])
def test_a_control_is_missed_unless_the_stage_fails_for_its_reason(gauntlet, story):
    status, output = gauntlet(sound, story, broken="all")
    assert status == 1
    assert f"1 caught, 1 missed ({story.__name__})" in output


@pytest.mark.parametrize(("arguments", "broken"), [(["drif"], ""), ([], "drif")])
def test_an_unknown_name_lists_the_names(arguments, broken, capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main(arguments, broken)
    error = capsys.readouterr().err
    assert "'drif'" in error
    assert ", ".join(STAGES) in error


def test_a_chain_shares_an_account_until_a_stage_fails():
    seen = []

    def looking(trial):
        seen.append(trial)
        return ""

    run([[stage_of(story) for story in (looking, looking, crashing, looking)]], account, lambda _: None)

    assert seen[0] is seen[1]
    assert seen[1] is not seen[2]


def test_without_an_account_a_stage_is_not_run():
    def no_account():
        raise OSError("no port")

    (result,) = run([[stage_of(sound)]], no_account, lambda _: None)

    assert (result.verdict, result.evidence) == (Verdict.NOT_RUN, "OSError: no port")


def test_an_unmet_claim_names_each_difference_by_its_path():
    with pytest.raises(Unmet) as unmet:
        expect("Same", {"a": {"x": 1, "y": 2}, "b": 0}, {"a": {"x": 3, "y": 2}, "c": 0})
    assert str(unmet.value) == "Same: missing c; unexpected b; a.x: found 1, expected 3"
    with pytest.raises(Unmet, match="New: found 'old'"):
        require("New", False, "old")
