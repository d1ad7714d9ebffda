"""The format of the scenarios that `test_every_field` runs for each field."""

from collections.abc import Callable
from dataclasses import dataclass

from cdk_settle_testing import Timings
from tests.support.stacks import user_tags


@dataclass(frozen=True)
class FieldScenario:
    """A sequence of deploys that sets, changes and removes one field."""

    field: str
    stages: Callable
    """Takes the test cloud, and yields each deploy's template with the value that `read` must then return."""
    read: Callable
    """Reads the field's live value from the emulated service's API, without using the model's API paths."""
    replaces: bool
    timings: Timings
    check_writes: Callable = lambda deployed, is_first: None


def tags_scenario(build):
    return FieldScenario(
        "tags",
        lambda _: ((build(tags=tags), tags) for tags in ({"a": "1"}, {"a": "2", "b": ""}, {})),
        lambda cloud, deployed: user_tags(cloud, deployed.physical_id),
        False,
        Timings.instant(),
    )
