"""The Amazon States Language with JSONPath: validation, paths, payload templates and choice rules."""

import json
import operator
import re
from collections.abc import Callable
from typing import Any

from cdk_settle_testing.errors import ResourceFailed, UsageError

Json = dict[str, Any]

_COMMON_FIELDS = {"Type", "Comment", "InputPath", "OutputPath"}
_FIELDS_WITH_NEXT = _COMMON_FIELDS | {"Next", "End"}
FIELDS = {
    "Task": _FIELDS_WITH_NEXT
    | {"Resource", "Parameters", "ResultSelector", "ResultPath", "Retry", "Catch", "TimeoutSeconds"},
    "Pass": _FIELDS_WITH_NEXT | {"Result", "Parameters", "ResultPath"},
    "Wait": _FIELDS_WITH_NEXT | {"Seconds", "SecondsPath"},
    "Choice": _COMMON_FIELDS | {"Choices", "Default"},
    "Succeed": _COMMON_FIELDS,
    "Fail": {"Type", "Comment", "Error", "Cause", "ErrorPath", "CausePath"},
}
PATH_SEGMENT = re.compile(r"\.([^.\[\]*]+)|\[(\d+)\]|\['([^']*)'\]")
COMPARISON = re.compile(
    r"(String|Numeric|Boolean)(Equals|LessThan|GreaterThan|LessThanEquals|GreaterThanEquals)(Path)?"
)
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "Equals": operator.eq,
    "LessThan": operator.lt,
    "GreaterThan": operator.gt,
    "LessThanEquals": operator.le,
    "GreaterThanEquals": operator.ge,
}
TYPES: dict[str, tuple[type, ...]] = {
    "String": (str,),
    "Numeric": (int, float),
    "Boolean": (bool,),
    "Null": (type(None),),
}


class StateError(Exception):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self.name = name
        self.cause = cause

    def matches(self, names: list[str]) -> bool:
        if self.name == "States.Runtime":
            return False
        if self.name in names:
            return True
        if self.name == "States.DataLimitExceeded":
            return False
        return "States.ALL" in names or ("States.TaskFailed" in names and self.name != "States.Timeout")


def validate(definition: Json) -> None:
    """Reject a definition that CreateStateMachine would reject, or that uses a feature that is not emulated."""
    states = definition.get("States", {})
    if definition.get("QueryLanguage", "JSONPath") != "JSONPath":
        raise UsageError("The test cloud models JSONPath state machines only")
    for name, state in states.items():
        if unknown := state.keys() - FIELDS.get(state.get("Type"), set()):
            raise UsageError(f"State {name}: the test cloud does not model {sorted(unknown)} in {state.get('Type')}")
        if "Next" in FIELDS[state["Type"]] and ("Next" in state) == bool(state.get("End")):
            raise _invalid(f"SCHEMA_VALIDATION_FAILED: {name} needs exactly one of Next and End")
        for rules in (state.get("Retry", []), state.get("Catch", [])):
            for rule in rules:
                if "States.ALL" in rule["ErrorEquals"] and (len(rule["ErrorEquals"]) > 1 or rule is not rules[-1]):
                    raise _invalid(f"SCHEMA_VALIDATION_FAILED: States.ALL must appear alone and at the end in {name}")
    reached, pending = set(), [definition.get("StartAt")]
    while pending:
        name = pending.pop()
        if name not in states:
            raise _invalid(f"MISSING_TRANSITION_TARGET: Missing 'Next' target: {name}")
        if name not in reached:
            reached.add(name)
            state = states[name]
            pending += [state[key] for key in ("Next", "Default") if key in state]
            pending += [rule.get("Next") for rule in state.get("Choices", []) + state.get("Catch", [])]
    if unreachable := sorted(states.keys() - reached):
        raise _invalid(f"MISSING_TRANSITION_TARGET: State {unreachable[0]} is not reachable")


def _invalid(text: str) -> ResourceFailed:
    return ResourceFailed(f"Invalid State Machine Definition: '{text}'")


def _segments(path: str) -> list[str | int]:
    rest = path.lstrip("$")
    if not path.startswith("$") or PATH_SEGMENT.sub("", rest):
        raise UsageError(f"The test cloud models only plain reference paths, not {path!r}")
    return [int(index) if index else name or quoted for name, index, quoted in PATH_SEGMENT.findall(rest)]


def select_path(path: str | None, data: Any, context: Json) -> Any:
    if path is None:
        return {}
    value: Any = context if path.startswith("$$") else data
    for key in _segments(path):
        found = isinstance(value, list) and key < len(value) if isinstance(key, int) else _has(value, key)
        if not found:
            raise StateError("States.Runtime", f"The JSONPath '{path}' could not be found in the input")
        value = value[key]
    return value


def _has(value: Any, key: str) -> bool:
    return isinstance(value, dict) and key in value


def apply_result_path(path: str | None, data: Any, result: Any) -> Any:
    """Return the state's input with the result inserted at the ResultPath."""

    def put(target: Any, keys: list[str | int]) -> Any:
        if not keys:
            return result
        if not isinstance(target, dict):
            raise StateError("States.ResultPathMatchFailure", f"Unable to apply ResultPath '{path}' to the input")
        return {**target, keys[0]: put(target.get(keys[0], {}), keys[1:])}

    return data if path is None else put(data, _segments(path))


def evaluate_payload_template(template: Any, data: Any, context: Json) -> Any:
    """Evaluate a payload template, which is the Parameters or ResultSelector of a state."""
    if isinstance(template, list):
        return [evaluate_payload_template(item, data, context) for item in template]
    if not isinstance(template, dict):
        return template
    return {
        key.removesuffix(".$"): (evaluate if key.endswith(".$") else evaluate_payload_template)(value, data, context)
        for key, value in template.items()
    }


def evaluate(expression: str, data: Any, context: Json) -> Any:
    """Evaluate a JSONPath, States.JsonToString or States.StringToJson."""
    if match := re.fullmatch(r"States\.JsonToString\((.*)\)", expression):
        return json.dumps(evaluate(match[1], data, context), separators=(",", ":"))
    if match := re.fullmatch(r"States\.StringToJson\((.*)\)", expression):
        try:
            return json.loads(evaluate(match[1], data, context))
        except (TypeError, ValueError) as error:
            raise StateError("States.Runtime", f"Invalid arguments in {expression}: {error}") from error
    return select_path(expression, data, context)


def choice_rule_matches(rule: Json, data: Any, context: Json) -> bool:
    """Return whether a rule of a Choice state matches the data."""
    if "And" in rule:
        return all(choice_rule_matches(part, data, context) for part in rule["And"])
    if "Or" in rule:
        return any(choice_rule_matches(part, data, context) for part in rule["Or"])
    if "Not" in rule:
        return not choice_rule_matches(rule["Not"], data, context)
    [(test, expected)] = [item for item in rule.items() if item[0] not in ("Variable", "Next", "Comment")]
    try:
        value = select_path(rule["Variable"], data, context)
    except StateError:
        if test != "IsPresent":
            raise
        return not expected
    if test == "IsPresent":
        return bool(expected)
    if test.removeprefix("Is") in TYPES:
        return (type(value) in TYPES[test.removeprefix("Is")]) is expected
    if test == "StringMatches":
        pattern = ".*".join(map(re.escape, expected.split("*")))
        return isinstance(value, str) and re.fullmatch(pattern, value, re.DOTALL) is not None
    if match := COMPARISON.fullmatch(test):
        other = select_path(expected, data, context) if match[3] else expected
        return all(type(side) in TYPES[match[1]] for side in (value, other)) and OPERATORS[match[2]](value, other)
    raise UsageError(f"The test cloud does not model the choice rule {test}")
