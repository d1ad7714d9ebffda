"""Evaluates identity-based IAM policies."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from cdk_settle_testing.errors import EmulatorUsageError

PolicyStatement = dict[str, Any]
ConditionKeyLookup = Callable[[str], list[str]]


@dataclass(frozen=True)
class RequiredPermission:
    """One action on one resource, with its condition keys, that IAM must allow for a call to succeed."""

    action: str
    resource: str
    context: Mapping[str, str | list[str]] = field(default_factory=dict)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def statements_allow(
    statements: Iterable[PolicyStatement],
    permission: RequiredPermission,
    tags_of: Callable[[str], Mapping[str, str]],
    *,
    has_service_specific_resource_tag_condition_key: bool = True,
) -> bool:
    """Return whether the IAM policy statements allow the required action on its resource.

    `tags_of` is called only if a condition reads resource tags.
    """
    service = permission.action.partition(":")[0]

    def values(key: str) -> list[str]:
        prefix, _, tag = key.lower().partition("/")
        if prefix == "aws:resourcetag" or (
            prefix == f"{service}:resourcetag" and has_service_specific_resource_tag_condition_key
        ):
            return [value for name, value in tags_of(permission.resource).items() if name.lower() == tag]
        return [
            value
            for name, given in permission.context.items()
            if name.lower() == key.lower()
            for value in as_list(given)
        ]

    effects = {statement["Effect"] for statement in statements if _statement_applies(statement, permission, values)}
    return effects == {"Allow"}


def _statement_applies(statement: PolicyStatement, permission: RequiredPermission, values: ConditionKeyLookup) -> bool:
    return (
        _policy_element_matches(statement, "Action", partial(_matches_action, permission.action))
        and _policy_element_matches(
            statement, "Resource", lambda pattern: _matches_wildcards(pattern, permission.resource)
        )
        and all(
            _condition_is_true(operator, as_list(expected), values(key))
            for operator, tests in statement.get("Condition", {}).items()
            for key, expected in tests.items()
        )
    )


def _policy_element_matches(statement: PolicyStatement, element: str, matches: Callable[[str], bool]) -> bool:
    if element in statement:
        return any(map(matches, as_list(statement[element])))
    return not any(map(matches, as_list(statement[f"Not{element}"])))


@cache
def _compile_wildcard_pattern(pattern: str) -> re.Pattern[str]:
    if "${" in pattern:
        raise EmulatorUsageError(f"The test cloud does not model policy variables: {pattern}")
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), re.DOTALL)


def _matches_wildcards(pattern: str, value: str) -> bool:
    return _compile_wildcard_pattern(pattern).fullmatch(value) is not None


@cache
def _matches_action(action: str, pattern: str) -> bool:
    return _matches_wildcards(pattern.lower(), action.lower())


def _matches_arn_pattern(pattern: str, value: str) -> bool:
    wanted, actual = pattern.split(":", 5), value.split(":", 5)
    return len(wanted) == len(actual) == 6 and all(map(_matches_wildcards, wanted, actual))


def _equals_ignoring_case(expected: str, value: str) -> bool:
    return expected.lower() == value.lower()


CONDITION_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "StringEquals": str.__eq__,
    "StringEqualsIgnoreCase": _equals_ignoring_case,
    "StringLike": _matches_wildcards,
    "ArnEquals": _matches_arn_pattern,
    "ArnLike": _matches_arn_pattern,
    "Bool": _equals_ignoring_case,
}


def _condition_is_true(operator: str, expected: list[Any], actual: list[str]) -> bool:
    if operator == "Null":
        return any(_equals_ignoring_case(str(value), str(not actual)) for value in expected)
    quantifier, _, name = operator.rpartition(":")
    compare = CONDITION_OPERATORS.get(name.removesuffix("IfExists").replace("Not", ""))
    if compare is None or quantifier not in ("", "ForAllValues", "ForAnyValue"):
        raise EmulatorUsageError(f"The test cloud does not model the condition operator {operator}")
    if not actual and name.endswith("IfExists"):
        return True
    negated = "Not" in name
    outcomes = [any(compare(str(wanted), value) for wanted in expected) != negated for value in actual]
    if quantifier == "ForAllValues" or (negated and not quantifier):
        return all(outcomes)
    return any(outcomes)
