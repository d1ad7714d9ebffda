import pytest

from cdk_settle_testing import Timings
from tests.support.batch_account import Account


@pytest.fixture(autouse=True)
def brisk(cloud):
    """Fewer polls, though reads still lag and each transition outlasts that. Tests that depend on a delay set it."""
    cloud.timings = Timings(batch_creating=5, batch_updating=5, batch_deleting=5)


@pytest.fixture
def account(cloud):
    return Account(cloud)
