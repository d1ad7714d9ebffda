"""A fingerprint that differed from a release's would replace a cluster in an upgrade."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.fields import Model
from release.handlers import RELEASES, released

SCHEMA = released("0.1.0", "engine.schema")
# Those that some field reads a meaning into, and some whose order depends on how they are quoted.
TEXTS = st.sampled_from(
    [
        *("EC2", "FARGATE", "UNMANAGED", "BEST_FIT", "Spark", "spark", "m5.xlarge", "gp3", "s3n://b/x", "it's", "a b"),
        *("a", "arn:aws:iam::1:role/a", "arn:aws:iam::1:role/aws-service-role/a"),
    ]
)


def wire_values(type, depth):
    match type:
        case SCHEMA.Flag():
            return st.sampled_from(["true", "false"])
        case SCHEMA.Whole():
            return st.sampled_from(["0", "1", "2", "100"])
        case SCHEMA.MapOf():
            return st.dictionaries(TEXTS, TEXTS, max_size=2)
        case SCHEMA.ListOf():
            return st.lists(wire_values(type.item, depth + 1), max_size=3) if depth < 3 else st.just([])
        case SCHEMA.Record():
            return wire_properties(type.fields, depth)
    return TEXTS


def wire_properties(fields, depth=0):
    values = [(field.required, SCHEMA.wire_name(field.name), wire_values(field.type, depth)) for field in fields]
    return st.fixed_dictionaries(
        {name: value for required, name, value in values if required},
        optional={name: value for required, name, value in values if not required},
    )


def known_then(value, then):
    """Without the fields that were added since, which must be at their defaults."""
    if isinstance(value, Model):
        assert value.without_defaults().keys() <= then.keys()
        return {name: known_then(value[name], then[name]) for name in then}
    return [known_then(*pair) for pair in zip(value, then, strict=True)] if isinstance(value, list) else value


@pytest.mark.parametrize("type_name", KINDS)
def test_any_declaration_of_the_first_release_keeps_its_values_and_its_fingerprint(type_name):
    spec, model = released("0.1.0", "kinds").kind_for(type_name).spec, KINDS[type_name].model
    declarations = wire_properties(spec.props)

    @settings(max_examples=100, derandomize=True, database=None, deadline=None)
    @given(declarations, declarations)
    def check(wire, other):
        then, today = spec.salvage(wire), model.decode_leniently(wire)

        # An update timeout that is left out no longer stands for 30 minutes.
        left_out = {"update_timeout": None} if then.get("update_timeout") == 30 and not today.update_timeout else {}
        assert known_then(today, then) == then | left_out
        assert today.fingerprint_v1() == spec.fingerprint(then)
        assert today.matches_fingerprint_tag({"settle:fingerprint": spec.fingerprint(then)})
        # What did not replace a resource then never does. What did may now be known to mean the same.
        forcing = {prop.name for prop in spec.forcing(spec.salvage(other), then)}
        assert {field.name for field in today.fields_forcing_replacement(model.decode_leniently(other))} <= forcing

    check()


def declared_values(version, type, depth):
    """For the releases that have fingerprint v2."""
    types, fields = released(version, "model.types"), released(version, "model.fields")
    match type:
        case types.Flag():
            return st.sampled_from(["true", "false"])
        case types.Whole() | types.Number():
            return st.sampled_from(["0", "1", "2", "100", str(type.least)])
        case types.TextMap():
            return st.dictionaries(TEXTS, TEXTS, max_size=2)
        case types.JsonObject():
            return st.dictionaries(TEXTS, TEXTS | st.integers(0, 1) | st.booleans(), max_size=2).map(json.dumps)
        case types.ListOf():
            return st.lists(declared_values(version, type.item, depth + 1), max_size=2) if depth < 3 else st.just([])
        case fields.Record():
            return declared_properties(version, type.model, depth)
        case types.Text() if type.allowed.startswith("one of "):
            return st.sampled_from(type.allowed.removeprefix("one of ").split(", "))
    return TEXTS


def declared_properties(version, model, depth=0):
    values = {one: declared_values(version, one.type, depth) for one in model.fields.values()}
    return st.fixed_dictionaries(
        {one.wire_name: value for one, value in values.items() if one.required},
        optional={one.wire_name: value for one, value in values.items() if not one.required},
    )


@pytest.mark.parametrize("type_name", KINDS)
@pytest.mark.parametrize("version", RELEASES[1:])
def test_any_declaration_of_a_later_release_keeps_its_fingerprint(version, type_name):
    then, today = released(version, "kinds").manager_for(type_name).model, KINDS[type_name].model

    @settings(max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(declared_properties(version, then))
    def check(wire):
        assert today.decode_leniently(wire).fingerprint() == released(version, "model.fingerprints").v2(
            then.salvage(wire)
        )

    check()
