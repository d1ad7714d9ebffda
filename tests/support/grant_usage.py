"""With --check-grants, fails the run if the provider is granted an action that no test made the handler use."""

import pytest

from cdk_settle_testing import DeploymentEmulator
from tests.support.passed_tests import properties_of_skipped_tests

NEEDED_WITHOUT_A_CALL = {
    "logs:CreateLogStream": "Lambda writes the function's log with the function's role",
    "logs:PutLogEvents": "Lambda writes the function's log with the function's role",
}
_recorded_properties = []


def pytest_addoption(parser):
    parser.addoption("--check-grants", action="store_true", help=__doc__ + " For a run of the whole suite.")


@pytest.fixture(autouse=True)
def _record_used_actions(request):
    """Record the actions in the test's report, because xdist's workers send only reports to its controller."""
    yield
    request.node.user_properties.append(("used_actions", sorted(DeploymentEmulator.used_iam_actions)))
    DeploymentEmulator.used_iam_actions.clear()


def pytest_runtest_logreport(report):
    _recorded_properties.extend(report.user_properties)


def pytest_sessionfinish(session):
    if not session.config.getoption("--check-grants") or hasattr(session.config, "workerinput"):
        return
    properties = [*_recorded_properties, *properties_of_skipped_tests(session.config)]
    granted, used = (
        {action for name, actions in properties if name == wanted for action in actions}
        for wanted in ("granted_actions", "used_actions")
    )
    unused = sorted(granted - used - NEEDED_WITHOUT_A_CALL.keys())
    verdict = f"granted but never used: {', '.join(unused)}" if unused else "none is unused"
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    reporter.write_line(f"\nleast privilege: {len(granted)} actions granted, {len(granted & used)} used; {verdict}")
    if unused or not granted:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
