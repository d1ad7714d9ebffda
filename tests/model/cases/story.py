"""The form in which each kind lists its cases for `test_every_field`."""

from collections.abc import Callable
from dataclasses import dataclass

from cdk_settle_testing import Timings
from tests.support.stacks import user_tags


@dataclass(frozen=True)
class Story:
    """One field's way through a few deploys of one stack."""

    field: str
    stages: Callable
    """Takes the cloud, and yields for each deploy its template and what `read` must then find."""
    read: Callable
    """Takes the cloud and the deployed resource. It asks the service's API, and uses no binding of the model."""
    replaces: bool
    timings: Timings
    check_writes: Callable = lambda deployed, is_first: None


def tags_story(build):
    return Story(
        "tags",
        lambda _: ((build(tags=tags), tags) for tags in ({"a": "1"}, {"a": "2", "b": ""}, {})),
        lambda cloud, deployed: user_tags(cloud, deployed.physical_id),
        False,
        Timings.instant(),
    )
