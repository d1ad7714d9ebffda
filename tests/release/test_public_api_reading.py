from types import SimpleNamespace

import pytest

from release.api import public_api, spell
from release.jsii_types import JsiiTypes
from release.project import ReleaseError
from tests.release import sample_api


@pytest.fixture(scope="module")
def api():
    return {public.name: public for public in public_api(sample_api)}


@pytest.fixture(scope="module")
def types(api):
    return {one["name"]: one for one in JsiiTypes("sample", list(api.values())).by_fqn.values()}


def test_parameters_have_their_type_default_and_doc(api):
    described = [(p.name, spell(p.type), p.default, p.doc, p.default_doc) for p in api["Paint"].parameters]

    assert described == [
        ("litres", "int | float", None, "", None),
        ("colour", "Colour", "Colour.RED", "What it looks like.", "red, as ever"),
        ("finish", "Literal['matt', 'gloss'] | None", "None", "", None),
    ]


def test_inherited_members_count_and_private_ones_do_not(api):
    members = {member.name: member.kind for member in api["Painter"].members}

    assert members == {"LIMIT": "constant", "busy": "property", "paint": "method"}


def test_a_type_imported_only_for_type_checking_is_spelt_as_users_know_it(api):
    assert spell(api["Painter"].members[-1].parameters[-1].type) == "ec2.SubnetSelection"


def test_a_docstring_that_describes_a_missing_parameter_is_refused():
    class Stale:
        """Stale.

        Args:
            gone: It was removed.
        """

        def __init__(self) -> None: ...

    with pytest.raises(ValueError, match="does not take gone"):
        public_api(SimpleNamespace(__all__=["Stale"], Stale=Stale))


def test_enums_literals_and_unions_become_jsii_types(types):
    litres, colour, finish = types["Paint"]["initializer"]["parameters"]
    coats = types["PainterPaintOptions"]["properties"][0]

    assert types["Colour"]["members"] == [{"name": "DARK_BLUE"}, {"name": "RED"}]
    assert (litres["type"], litres["optional"]) == ({"primitive": "number"}, False)
    assert (colour["type"], colour["optional"]) == ({"fqn": "sample.Colour"}, True)
    assert finish["type"] == {"primitive": "string"}
    assert "Literal['matt', 'gloss']" in finish["docs"]["remarks"]
    assert coats["type"]["union"]["types"] == [
        {"collection": {"kind": "array", "elementtype": {"fqn": "sample.Paint"}}},
        {"collection": {"kind": "map", "elementtype": {"primitive": "number"}}},
    ]


def test_a_type_that_is_used_but_not_exported_is_refused(api):
    with pytest.raises(ReleaseError, match=r"uses Colour.*export it in __all__"):
        JsiiTypes("sample", [api["Paint"]])
