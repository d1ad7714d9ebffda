"""Many clusters in one deploy, under the services' rate limits."""

import pytest

from bench.scale import CLUSTER_COUNTS, create_and_destroy, roll_back_while_starting

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("kind", "count"), CLUSTER_COUNTS.items())
def test_a_throttled_crowd_is_made_once_and_destroyed(kind, count):
    outcome = create_and_destroy(kind, count, contended=True)

    assert (outcome.failed, outcome.made_twice, outcome.left_behind) == (0, 0, 0)
    # A refusal is how a request learns that it must take its turn. It should need about one each way.
    assert count < outcome.throttled_calls <= 2.5 * count


def test_fifty_clusters_that_are_starting_when_a_sibling_fails_are_all_removed():
    assert roll_back_while_starting(50).left_behind == 0
