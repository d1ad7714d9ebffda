"""A test that deploys each kind in turn is a sweep, so all its cases but one kind's are marked `slow`."""

import pytest

# It has to be waited for, unlike an ECS cluster, and costs less than EMR. Each kind has quick tests of its own too.
QUICK_KIND = "fargate"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        kind = item.callspec.params.get("kind") if hasattr(item, "callspec") else None
        if "cloud" in item.fixturenames and getattr(kind, "label", QUICK_KIND) != QUICK_KIND:
            item.add_marker(pytest.mark.slow)
