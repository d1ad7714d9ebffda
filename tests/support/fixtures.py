import random

import pytest

from cdk_settle.testing._handlers import emulator_with_lambda_handlers
from cdk_settle_testing import Cloud

from .authorization_reference import mistakes_in
from .stacks import StoryStack


@pytest.fixture
def cloud(assumptions):
    """Yield an emulated account with AWS's delays, stale reads and validation, on a virtual clock."""
    random.seed(0)  # The handler draws its jitter from `random`.
    with Cloud(assumptions=assumptions) as cloud:
        yield cloud


@pytest.fixture
def world(cloud):
    """Yield an emulator that runs the real handlers, without placeholders: a missing subnet or role fails a deploy.

    The test fails on a response that CloudFormation would reject, a call that IAM would deny, a policy statement that
    can never apply, or lost running work.
    """
    world = emulator_with_lambda_handlers(cloud, for_any_stack=False)
    yield world
    world.assert_no_violations()
    assert {mistake for one in world.access.all_statements_ever_granted() for mistake in mistakes_in(one)} == set()


@pytest.fixture
def all_native_types(cloud, world):
    """Create every emulated native resource type, for a test that reads resources which the handlers do not read."""
    world.all_native_types = True
    cloud.client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Type="String", Value="30")


@pytest.fixture
def stack(world):
    return StoryStack(world)


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.stats.get("passed", [])
    if points := sum(dict(report.user_properties).get("crash_points", 0) for report in reports):
        terminalreporter.write_line(f"crash sweep: {points} interruptions tried")
