"""With --check-grants, fails the run if the provider is granted an action that no test made the handler use."""

import pytest

from cdk_settle_testing import World

NEEDED_WITHOUT_A_CALL = {
    "logs:CreateLogStream": "Lambda writes the function's log with the function's role",
    "logs:PutLogEvents": "Lambda writes the function's log with the function's role",
}
_seen = {"used_actions": set(), "granted_actions": set()}
_reported = set()


def pytest_addoption(parser):
    parser.addoption("--check-grants", action="store_true", help=__doc__ + " For a run of the whole suite.")


@pytest.fixture(autouse=True)
def _report_used_actions(request):
    """Reports travel from xdist's workers to its controller; module state does not."""
    yield
    request.node.user_properties.append(("used_actions", sorted(World.used_actions - _reported)))
    _reported.update(World.used_actions)


def pytest_runtest_logreport(report):
    for name, value in report.user_properties:
        _seen.get(name, set()).update(value if name in _seen else ())


def pytest_sessionfinish(session):
    if not session.config.getoption("--check-grants") or hasattr(session.config, "workerinput"):
        return
    granted, used = _seen["granted_actions"], _seen["used_actions"]
    unused = sorted(granted - used - NEEDED_WITHOUT_A_CALL.keys())
    verdict = f"granted but never used: {', '.join(unused)}" if unused else "none is unused"
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    reporter.write_line(f"\nleast privilege: {len(granted)} actions granted, {len(granted & used)} used; {verdict}")
    if unused or not granted:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
