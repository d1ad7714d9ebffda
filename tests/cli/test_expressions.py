import pytest

from cdk_settle_cli.planning.expressions import TemplateEvaluator, changed_property_paths
from cdk_settle_cli.planning.placeholders import (
    PlaceholderValues,
    contains_no_echo_parameter,
    contains_placeholder,
    make_value_placeholder,
)
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE

ARN = make_value_placeholder("Role", "Arn")
NEW, ROLE = {"Ref": "New"}, {"Fn::GetAtt": ["Role", "Arn"]}
TEMPLATE = {
    "Mappings": {"Sizes": {"prod": {"Cores": 4}}},
    "Conditions": {
        "Prod": {"Fn::Equals": [{"Ref": "Stage"}, "prod"]},
        "Test": {"Fn::Not": [{"Condition": "Prod"}]},
        "Open": {"Fn::Equals": [NEW, "x"]},
        "Either": {"Fn::Or": [{"Condition": "Open"}, {"Condition": "Prod"}]},
        "Both": {"Fn::And": [{"Condition": "Open"}, {"Condition": "Test"}]},
    },
}


class References:
    def resolve_ref(self, name):
        return {"Stage": "prod", "New": UNRESOLVED_VALUE, "Pin": make_value_placeholder("Pin", secret=True)}[name]

    def resolve_get_att(self, logical_id, name):
        return make_value_placeholder(logical_id, name)

    def resolve_import_value(self, name):
        return {"prod-zones": "a,b"}[name]


evaluate = TemplateEvaluator(TEMPLATE, References()).evaluate


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ({"A": [1, True]}, {"A": ["1", "true"]}),
        ({"Fn::Join": ["-", ["a", {"Ref": "Stage"}]]}, "a-prod"),
        ({"Fn::Join": ["-", ["a", NEW]]}, UNRESOLVED_VALUE),
        ({"Fn::Sub": "${Stage}/${!Stage}/${Role.Arn}"}, "prod/${Stage}/" + ARN),
        ({"Fn::Sub": ["${Stage}", {"Stage": "mine"}]}, "mine"),
        ({"Fn::Sub": "${New}"}, UNRESOLVED_VALUE),
        ({"Fn::GetAtt": "Role.Arn"}, ARN),
        ({"Fn::Select": [1, {"Fn::Split": [",", {"Fn::ImportValue": {"Fn::Sub": "${Stage}-zones"}}]}]}, "b"),
        ({"Fn::Select": [0, ["a", NEW]]}, "a"),
        ({"Fn::Split": [",", NEW]}, UNRESOLVED_VALUE),
        ({"Fn::FindInMap": ["Sizes", {"Ref": "Stage"}, "Cores"]}, "4"),
        ({"Fn::If": ["Either", "yes", NEW]}, "yes"),
        ({"Fn::If": ["Both", NEW, "no"]}, "no"),
        ({"Fn::If": ["Open", "yes", "no"]}, UNRESOLVED_VALUE),
        ({"A": {"Fn::If": ["Test", "x", {"Ref": "AWS::NoValue"}]}, "B": [{"Ref": "AWS::NoValue"}]}, {"B": []}),
    ],
)
def test_an_expression_has_cloudformations_value(expression, value):
    assert evaluate(expression) == value


def test_what_cannot_be_worked_out_equals_only_itself():
    first, second = ({"Fn::Select": [index, {"Fn::Split": ["/", ROLE]}]} for index in (0, 1))

    assert contains_placeholder(evaluate(first))
    assert evaluate(first) == evaluate(first) != evaluate(second)


def test_a_deployed_value_is_reused_in_other_expressions():
    meanings = PlaceholderValues()
    meanings.record_actual_values(evaluate({"Role": ROLE}), {"Role": "arn:role"})

    wanted = evaluate([{"Fn::Sub": "<${Role.Arn}>"}, {"Fn::GetAtt": ["Role", "RoleId"]}])

    assert meanings.substitute(wanted) == ["<arn:role>", UNRESOLVED_VALUE]


def test_what_is_made_from_a_secret_is_secret():
    assert contains_no_echo_parameter(evaluate({"Fn::Select": [0, {"Fn::Split": [":", {"Fn::Sub": "a${Pin}"}]}]}))
    assert not contains_no_echo_parameter(evaluate(ROLE))


def test_changed_paths_tell_changes_from_unknown_values():
    before = {"A": {"B": ["x", "y"]}, "Gone": "1", "Id": "i", "Text": "caf?"}
    after = {"A": {"B": ["x", "z"]}, "Id": UNRESOLVED_VALUE, "Text": "café"}

    assert list(changed_property_paths(before, after)) == [("A.B[1]", False), ("Gone", False), ("Id", True)]
