"""The gauntlet's own judging, with stages that need no cloud."""

import re
from pathlib import Path

import pytest

from tests.gauntlet import plugin
from tests.gauntlet.claims import Unmet, expect, require

HERE = Path(__file__).parent
STAGES = [name for chain in plugin.CHAINS for name in chain]
STORIES = {
    "sound": 'expect("One is left", 2 if planted else 1, 1); print("[bold]one[/bold] is left")',
    "blind": 'print("all is well")',
    "wrong_claim": 'expect("None is missing", {"a"}, {"a", "b"})',
    "wrong_difference": 'expect("One is left", 2, 10)',
    "crashing": 'raise RuntimeError("One is left: found 2, expected 1")',
    "asserting": 'raise AssertionError("One is left: found 2, expected 1")',
    "skipping": "pytest.skip()",
    **{name: f'account.append("{name}"); print("+".join(account) + ".")' for name in "abcd"},
}
CONFTEST = """
from contextlib import nullcontext
import pytest
from tests.gauntlet import plugin

plugin.CHAINS = {chains}

@pytest.fixture
def open_account():
    def start():
        {start}
    return start
"""
STAGE = """
@pytest.mark.stage("{0}", control="Leave two", symptom="One is left: found 2, expected 1")
def test_{0}(account, planted):
    {1}
"""


@pytest.fixture
def gauntlet(pytester, monkeypatch):
    """Runs pytest on these chains of stories, which are written in another order. Returns its exit and output."""
    monkeypatch.setattr(plugin, "CHAINS", plugin.CHAINS)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(HERE.parents[1]))

    def run(*chains, options=("--stages=all",), start="return nullcontext([])"):
        names = [name for chain in chains for name in chain.split() if name in STORIES]
        imports = "import pytest\nfrom tests.gauntlet.claims import expect\n"
        pytester.makeconftest(CONFTEST.format(chains=[chain.split() for chain in chains], start=start))
        pytester.makepyfile(imports + "".join(STAGE.format(name, STORIES[name]) for name in reversed(names)))
        result = pytester.runpytest("-p", "xdist.plugin", "-p", plugin.__name__, "--tb=no", *options)
        return result.ret, " ".join(f"{result.stdout} {result.stderr}".split())

    return run


def test_each_of_the_sixteen_stages_is_in_one_chain():
    source = "".join(file.read_text() for file in HERE.glob("test_*.py"))
    assert sorted(re.findall(r'@pytest.mark.stage\(\s*"([a-z-]+)"', source)) == sorted(STAGES)
    assert len(set(STAGES)) == 16


def test_a_pass_exits_0_and_shows_its_evidence_as_text(gauntlet):
    status, output = gauntlet("sound")
    assert status == 0
    assert "[bold]one[/bold] is left" in output


@pytest.mark.parametrize("story", ["wrong_claim", "crashing"])
def test_one_failure_exits_1_and_the_rest_still_run(gauntlet, story):
    status, output = gauntlet(f"{story} sound")
    assert status == 1
    assert "1 pass, 1 fail, 0 not run" in output


def test_stages_that_were_not_chosen_are_shown_as_not_run(gauntlet):
    status, output = gauntlet("crashing sound", options=["--stages=sound"])
    assert status == 0
    assert "crashing not run" in output


def test_no_stage_runs_unless_asked_for(gauntlet):
    status, output = gauntlet("crashing sound", options=[])
    assert status == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "2 deselected" in output


@pytest.mark.parametrize("option", ["--stages=all", "--break=all"])
@pytest.mark.parametrize("story", ["skipping", "unwritten"])
def test_a_chosen_stage_that_does_not_run_exits_1(gauntlet, story, option):
    assert gauntlet(f"sound {story}", options=[option])[0] == 1


def test_a_planted_control_turns_its_stage_red(gauntlet):
    status, output = gauntlet("crashing sound", options=["--break=sound"])
    assert status == 1
    assert "1 caught, 0 missed" in output


def test_all_controls_caught_exits_0(gauntlet):
    assert gauntlet("sound", options=["--break=all"])[0] == 0


@pytest.mark.parametrize("story", ["blind", "wrong_claim", "wrong_difference", "crashing", "asserting"])
def test_a_control_is_missed_unless_the_stage_fails_for_its_reason(gauntlet, story):
    status, output = gauntlet(f"sound {story}", options=["--break=all"])
    assert status == 1
    assert f"1 caught, 1 missed ({story})" in output


@pytest.mark.parametrize("option", ["--stages=drif", "--break=drif"])
def test_an_unknown_name_lists_the_names(gauntlet, option):
    status, output = gauntlet(" ".join(STAGES), options=[option])
    assert status == 2
    assert "'drif'" in output
    assert ", ".join(STAGES) in output


def test_a_chain_shares_an_account_until_a_stage_fails(gauntlet):
    assert re.findall(r"pass \S+ s (\S+)", gauntlet("a b crashing c", "d")[1]) == ["a.", "a+b.", "c.", "d."]


@pytest.mark.e2e
def test_a_chain_stays_together_among_workers(gauntlet):
    _, output = gauntlet("a b c", "d", options=["--stages=all", "--numprocesses=2", "--dist=loadgroup"])
    assert re.findall(r"pass \S+ s (\S+)", output) == ["a.", "a+b.", "a+b+c.", "d."]


def test_each_control_has_an_account_of_its_own(gauntlet):
    assert re.findall(r"Leave two\. (\S+)", gauntlet("a b", options=["--break=all"])[1]) == ["a.", "b."]


def test_without_an_account_a_stage_is_not_run(gauntlet):
    status, output = gauntlet("sound", start='raise OSError("no port")')
    assert status == 1
    assert re.search(r"sound not run \S+ s OSError: no port", output)


def test_an_unmet_claim_names_each_difference_by_its_path():
    with pytest.raises(Unmet) as unmet:
        expect("Same", {"a": {"x": 1, "y": 2}, "b": 0}, {"a": {"x": 3, "y": 2}, "c": 0})
    assert str(unmet.value) == "Same: missing c; unexpected b; a.x: found 1, expected 3"
    with pytest.raises(Unmet, match="New: found 'old'"):
        require("New", False, "old")
