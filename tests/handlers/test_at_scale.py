"""Many clusters in one deploy, under the services' rate limits."""

import pytest

from bench.scale import CROWDS, create_and_destroy


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "count"), CROWDS.items())
def test_a_throttled_crowd_is_made_once_and_destroyed(kind, count):
    outcome = create_and_destroy(kind, count, contended=True)

    assert (outcome.failed, outcome.made_twice, outcome.left_behind) == (0, 0, 0)
    assert outcome.throttled_calls > count
