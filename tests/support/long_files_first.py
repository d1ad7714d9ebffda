"""Starts the long test files first, so that xdist's workers finish at about the same time."""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    slow, e2e = ({item.path for item in items if item.get_closest_marker(mark)} for mark in ("slow", "e2e"))
    items.sort(key=lambda item: (item.path not in slow, item.path not in e2e))
