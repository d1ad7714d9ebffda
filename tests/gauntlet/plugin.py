"""Runs the tests marked `stage`, and only those, when --stages or --break is given. See docs/contributing/gauntlet.md.

A stage deploys to the `account` fixture, plants its control if the `planted` fixture is true, and prints its evidence.
"""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import pytest

from tests.gauntlet.claims import Unmet
from tests.gauntlet.report import Report

# The stages of a chain run in this order, in one account. Each sets up what it needs, unless an earlier one left it.
CHAINS = (
    ("cold-deploy", "migrate", "replan", "no-op", "drift", "rename"),
    ("greenfield", "remove-block", "change-count", "replace", "crash", "plan-apply", "rollback", "teardown"),
    ("strict-profile",),
    ("busy-week",),
)

OpenAccount = Callable[[], AbstractContextManager[Any]]
_CHOSEN = pytest.StashKey[list[str]]()
_PASSED = pytest.StashKey[bool]()


class _Running(ExitStack):
    """The one account that this process has open, and its name for as long as a stage may go on with it."""

    name: str | None = None
    account: Any = None


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--stages", metavar="'STAGE...'", help="Run these stages of the gauntlet, or all.")
    parser.addoption("--break", metavar="STAGE", help="Plant the control of this stage of the gauntlet, or of all.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "stage(name, control, symptom): a stage of the gauntlet, the fault that its control plants, and a pattern for "
        "the whole of the one unmet claim that this must cause",
    )


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    stages, broken = [name for chain in CHAINS for name in chain], config.getoption("--break")
    if config.getoption("--stages") is not None or broken:
        chosen = config.stash[_CHOSEN] = _choose(stages, (config.getoption("--stages") or "").split(), broken)
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(Report(chosen if broken else stages, chosen, planted=bool(broken)))


def _choose(stages: list[str], names: list[str], broken: str | None) -> list[str]:
    if unknown := [name for name in (*names, broken or "all") if name not in (*stages, "all")]:
        pytest.exit(f"There is no stage {unknown[0]!r}. The stages are {', '.join(stages)}.", returncode=2)
    if broken not in stages:
        return [name for name in stages if name in names or "all" in names or not names]
    if set(names) - {broken}:
        pytest.exit(f"BREAK={broken} runs that stage alone. Name no others, or use BREAK=all.", returncode=2)
    return [broken]


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if _CHOSEN in config.stash:
        kept = [item for name in config.stash[_CHOSEN] for item in items if _stage(item) == name]
        for item in kept:
            item.add_marker(pytest.mark.xdist_group(_account_name(item)))
    else:
        kept = [item for item in items if not _stage(item)]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    """Gives the stage its verdict, in a property, since only reports travel from xdist's workers to its controller."""
    report = yield
    marker = item.get_closest_marker("stage")
    if marker is None or call.when == "teardown":
        return report
    failure = call.excinfo.value if call.excinfo else None
    why = str(failure) if isinstance(failure, Unmet) else f"{type(failure).__name__}: {failure}"
    caught = isinstance(failure, Unmet) and re.fullmatch(marker.kwargs["symptom"], why) is not None
    result = {
        "stage": _stage(item),
        "verdict": "not run" if call.when == "setup" else "fail" if failure else "pass",
        "evidence": why if failure else report.capstdout.strip(),
        "control": marker.kwargs["control"],
        "caught": caught,
    }
    report.user_properties.append(("gauntlet", result))
    item.stash[_PASSED] = result["verdict"] == "pass"
    if item.config.getoption("--break") == "all" and call.when == "call":
        if caught:
            report.outcome, report.wasxfail = "skipped", "the control was caught"
        elif not failure:
            report.outcome, report.longrepr = "failed", "The stage passed with its control planted."
    return report


@pytest.fixture
def planted(pytestconfig: pytest.Config) -> bool:
    """Whether the stage is to plant its control."""
    return bool(pytestconfig.getoption("--break"))


@pytest.fixture
def account(request: pytest.FixtureRequest, _running: _Running, open_account: OpenAccount) -> Iterator[Any]:
    """The account of the stage's chain, as the last stage left it."""
    if _running.name != _account_name(request.node):
        _running.name = None
        _running.close()
        _running.account = _running.enter_context(open_account())
        _running.name = _account_name(request.node)
    yield _running.account
    if not request.node.stash.get(_PASSED, False):
        # What a failed stage leaves behind must not decide the next one.
        _running.name = None


@pytest.fixture(scope="session")
def _running() -> Iterator[_Running]:
    with _Running() as running:
        yield running


def _stage(item: pytest.Item) -> str | None:
    marker = item.get_closest_marker("stage")
    return marker.args[0] if marker else None


def _account_name(item: pytest.Item) -> str:
    """That of the first stage to use the account. A control always has one to itself."""
    (chain,) = (chain for chain in CHAINS if _stage(item) in chain)
    return str(_stage(item)) if item.config.getoption("--break") else chain[0]
