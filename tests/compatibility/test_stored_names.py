"""A waiter can run for days and outlast an upgrade, so the names in its input and its checkpoint never change."""

import json

import pytest

from tests.compatibility.stored_names import FILE, NO_LONGER_WRITTEN, stored_names

RECORDED = json.loads(FILE.read_text())


@pytest.fixture(scope="module")
def current():
    return stored_names()


@pytest.mark.parametrize("group", RECORDED)
def test_every_recorded_name_is_still_used(current, group):
    assert set(RECORDED[group]) - set(current[group]) == set(RECORDED[group]) & NO_LONGER_WRITTEN
