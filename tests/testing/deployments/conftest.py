import pytest

from cdk_settle_testing import Cloud, DeploymentEmulator, Timings
from tests.testing.deployments.toy import Toy


@pytest.fixture
def cloud():
    with Cloud(timings=Timings.instant()) as cloud:
        yield cloud


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture
def world(cloud, toy):
    world = DeploymentEmulator(cloud, toy)
    yield world
    world.used_iam_actions.clear()  # The toy's calls must not count as uses of the provider's grants.


@pytest.fixture
def stack(world):
    return world.stack("App")
