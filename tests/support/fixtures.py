import random

import pytest

from cdk_settle.testing._handlers import world_with_handlers
from cdk_settle_testing import Cloud

from .authorization_reference import mistakes_in
from .stacks import StoryStack


@pytest.fixture
def cloud(assumptions):
    """As slow, stale and strict as AWS, in virtual time."""
    random.seed(0)  # The handler's jitter.
    with Cloud(assumptions=assumptions) as cloud:
        yield cloud


@pytest.fixture
def world(cloud):
    """It fails a test on an answer that CloudFormation would reject, a call that IAM would deny, a void grant, or
    running work that is lost.

    It is wired as a LocalCloud is, but invents nothing: a missing subnet or role fails the deploy.
    """
    world = world_with_handlers(cloud, for_any_stack=False)
    yield world
    world.check()
    assert {mistake for one in world.access.every_statement() for mistake in mistakes_in(one)} == set()


@pytest.fixture
def every_type(cloud, world):
    """For a test that looks at native resources which the handlers do not."""
    world.every_type = True
    cloud.client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Type="String", Value="30")


@pytest.fixture
def stack(world):
    return StoryStack(world)


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.stats.get("passed", [])
    if points := sum(dict(report.user_properties).get("crash_points", 0) for report in reports):
        terminalreporter.write_line(f"crash sweep: {points} interruptions tried")
