import pytest

from cdk_settle_testing import Timings


@pytest.fixture
def cloud(cloud):
    """As stale and strict as ever, but with fewer polls. A resize still outlasts the time a write has to show."""
    cloud.timings = Timings(
        emr_starting=15, emr_bootstrapping=10, emr_step=25, emr_resizing=75, emr_reconfiguring=75, emr_terminating=25
    )
    return cloud
