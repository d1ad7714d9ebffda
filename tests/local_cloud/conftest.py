import pytest

from local_cloud import LocalCloud


@pytest.fixture(scope="session")
def running_cloud():
    with LocalCloud() as cloud:
        yield cloud
