"""The tests that hold for every kind, or for every kind with unique names, run for the toy kind too."""

from types import FunctionType

import pytest

from tests.handlers import test_adoption, test_crash_sweep, test_lifecycle, test_ownership, test_rollback, test_tags
from tests.support.kinds import ECS, FARGATE

declare, stride = test_adoption.declare, test_crash_sweep.stride


def as_list(marks):
    return [getattr(one, "mark", one) for one in (marks if isinstance(marks, list) else [marks])]


def shared_tests(module):
    """Copies of the module's tests without their list of kinds, so that they get the `kind` fixture."""
    for name, test in vars(module).items():
        if not name.startswith("test_"):
            continue
        marks = as_list(getattr(test, "pytestmark", [])) + as_list(getattr(module, "pytestmark", []))
        kinds = next((one for one in marks if one.name == "parametrize" and one.args[0] == "kind"), None)
        if kinds and {ECS, FARGATE} <= set(kinds.args[1]):
            copy = FunctionType(test.__code__, test.__globals__, name)
            copy.pytestmark = [one for one in marks if one is not kinds and one.name != "both_ways"]
            yield name, copy


SUITES = (test_lifecycle, test_rollback, test_ownership, test_adoption, test_tags, test_crash_sweep)
for suite in SUITES:
    globals().update(shared_tests(suite))


@pytest.mark.parametrize("suite", SUITES, ids=lambda module: module.__name__.rpartition(".")[2])
def test_each_suite_gives_the_toy_kind_some_tests(suite):
    assert dict(shared_tests(suite))


def test_the_toy_kind_gets_the_whole_lifecycle_suite():
    assert list(dict(shared_tests(test_lifecycle))) == [
        name for name in vars(test_lifecycle) if name.startswith("test_")
    ]
