import pytest

from rehearsal import Rehearsal
from strict_cloud import StrictCloud, Timings
from tests.rehearsal.toy import Toy


@pytest.fixture
def cloud():
    with StrictCloud(timings=Timings.instant()) as cloud:
        yield cloud


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture
def world(cloud, toy):
    world = Rehearsal(cloud, toy)
    # The toy's calls must not count as uses of the product's grants.
    used = set(world.used_actions)
    world.used_actions.clear()
    yield world
    world.used_actions.clear()
    world.used_actions.update(used)


@pytest.fixture
def stack(world):
    return world.stack("App")
