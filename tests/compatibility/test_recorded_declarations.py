"""The current code decodes and fingerprints properties as each release did. Otherwise an upgrade would replace them."""

import pytest

from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.fields import SettingsModel
from cdk_settle_handlers.model.markers import SETTINGS_HASH_TAG
from tests.compatibility.declarations import DECLARATIONS_PER_KIND, as_json
from tests.compatibility.recordings import RECORDED_RELEASES, read_lines


@pytest.fixture(scope="module", params=RECORDED_RELEASES)
def declarations(request):
    """Each of a release's recorded declarations, paired with what the current code decodes from its properties."""
    recorded = read_lines(request.param, "declarations")
    assert len(recorded) >= 3 * DECLARATIONS_PER_KIND
    return [(one, KINDS[one["type"]].model.decode_leniently(one["properties"])) for one in recorded]


def without_later_fields(value, recorded):
    """Drop the fields that the release did not have, after checking that they have their defaults."""
    if isinstance(value, SettingsModel):
        assert value.without_defaults().keys() <= recorded.keys()
        return {name: without_later_fields(value[name], recorded[name]) for name in recorded}
    if isinstance(value, list):
        return [without_later_fields(*pair) for pair in zip(value, recorded, strict=True)]
    return as_json(value)


def test_a_declaration_keeps_its_values(declarations):
    for recorded, decoded in declarations:
        expected = dict(recorded["values"])
        # An omitted update timeout no longer means 30 minutes. The changelog has the upgrade step.
        if expected.get("update_timeout") == 30 and not decoded.update_timeout:
            expected["update_timeout"] = None

        assert without_later_fields(decoded, expected) == expected, recorded["properties"]


def test_a_declaration_keeps_its_fingerprint(declarations):
    for recorded, decoded in declarations:
        assert decoded.matches_settings_hash_tag({SETTINGS_HASH_TAG: recorded["fingerprint"]}), recorded["properties"]
        assert not decoded.matches_settings_hash_tag({SETTINGS_HASH_TAG: recorded["fingerprint"][::-1]})


def test_a_change_that_a_release_made_in_place_is_still_made_in_place(declarations):
    previous = {}
    for recorded, decoded in declarations:
        replacing = decoded.fields_forcing_replacement(previous.get(recorded["type"], decoded))
        previous[recorded["type"]] = decoded

        assert {field.name for field in replacing} <= set(recorded["replacing"]), recorded["properties"]
