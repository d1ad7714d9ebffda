"""Evaluates a template's intrinsic functions and conditions, as far as that is possible before a deploy."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.values import stringify_scalars
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE, UnresolvedValue, is_fully_resolved

from .placeholders import (
    ID_GENERATED_BY_DEPLOY,
    contains_id_generated_by_deploy,
    contains_placeholder,
    make_value_placeholder,
)

FN_GET_STACK_OUTPUT = "Fn::GetStackOutput"
_AWS_NO_VALUE = object()
_FN_SUB_VARIABLE_PATTERN = re.compile(r"\$\{([^}]*)\}")


@dataclass(frozen=True)
class UnresolvedReference:
    """The result of reading a parameter, an export or an output that does not exist."""

    error_message: str


class TemplateReferenceResolver(Protocol):
    """Resolves a template's references. A result may be a value, a stand-in for one, or an `UnresolvedReference`."""

    def resolve_ref(self, name: str) -> Any: ...

    def resolve_get_att(self, logical_id: str, name: str) -> Any: ...

    def resolve_import_value(self, name: str) -> Any: ...

    def resolve_stack_output(self, source: ValuesByName) -> Any: ...


class TemplateEvaluator:
    def __init__(self, template: ValuesByName, references: TemplateReferenceResolver) -> None:
        self._template, self._references = template, references
        self.evaluation_errors: list[str] = []
        """The reasons for which CloudFormation will fail on the expressions evaluated so far."""

    def evaluate(self, expression: Any) -> Any:
        value = self._evaluate(expression)
        return None if value is _AWS_NO_VALUE else value

    def evaluate_named_condition(self, name: str | None) -> Any:
        """Evaluate a template condition, which may stay unresolved until the deploy. With no name, return True."""
        return True if name is None else self._evaluate_condition({"Condition": name})

    def _evaluate(self, expression: Any) -> Any:
        if isinstance(expression, list):
            return [value for item in expression if (value := self._evaluate(item)) is not _AWS_NO_VALUE]
        if not isinstance(expression, Mapping):
            return stringify_scalars(expression)
        if len(expression) == 1:
            ((name, argument),) = expression.items()
            if name == "Ref" or name.startswith("Fn::"):
                return self._evaluate_intrinsic_function(name, argument)
        values = ((key, self._evaluate(item)) for key, item in expression.items())
        return {key: value for key, value in values if value is not _AWS_NO_VALUE and value is not None}

    def _evaluate_intrinsic_function(self, function: str, argument: Any) -> Any:
        match function, argument:
            case "Fn::If", [str(name), then, otherwise]:
                truth = self.evaluate_named_condition(name)
                if isinstance(truth, bool):
                    return self._evaluate(then if truth else otherwise)
                certain = len(self.evaluation_errors)
                branches = [self.evaluate(then), self.evaluate(otherwise)]
                # Errors are not reported for an undecided Fn::If, since they may be in the branch that is not taken.
                del self.evaluation_errors[certain:]
                return _placeholder_for_intrinsic_call(function, [truth, *branches])
            case "Fn::Sub", str(text):
                return self._evaluate_fn_sub(text, {})
            case "Fn::Sub", [str(text), variables]:
                return self._evaluate_fn_sub(text, {name: self._evaluate(item) for name, item in variables.items()})
        return self._apply_intrinsic_function(function, self._evaluate(argument))

    def _apply_intrinsic_function(self, function: str, argument: Any) -> Any:
        match function, argument:
            case "Ref", "AWS::NoValue":
                return _AWS_NO_VALUE
            case "Ref", str(name):
                return self._record_unresolved_reference(self._references.resolve_ref(name))
            case "Fn::GetAtt", str(name) if "." in name:
                return self._references.resolve_get_att(*name.split(".", 1))
            case "Fn::GetAtt", [str(logical_id), str(name)]:
                return self._references.resolve_get_att(logical_id, name)
            case "Fn::Join", [str(separator), list(parts)] if all(isinstance(part, str) for part in parts):
                return separator.join(parts)
            case "Fn::Join", [_, parts] if contains_id_generated_by_deploy(parts):
                return ID_GENERATED_BY_DEPLOY
            case "Fn::Select", [str(index), list(items)] if index.isdecimal() and int(index) < len(items):
                return items[int(index)]
        if is_fully_resolved(argument) and not contains_placeholder(argument):
            match function, argument:
                case "Fn::Split", [str(separator), str(text)] if separator:
                    return text.split(separator)
                case "Fn::ImportValue", str(name):
                    return self._record_unresolved_reference(self._references.resolve_import_value(name))
                case _, {"StackName": str(), "OutputName": str()} if function == FN_GET_STACK_OUTPUT:
                    return self._record_unresolved_reference(self._references.resolve_stack_output(argument))
                case "Fn::FindInMap", [str(name), str(first), str(second), *options]:
                    default = options[0].get("DefaultValue", UNRESOLVED_VALUE) if options else UNRESOLVED_VALUE
                    found = self._template.get("Mappings", {}).get(name, {}).get(first, {})
                    return stringify_scalars(found.get(second, default))
        return _placeholder_for_intrinsic_call(function, argument)

    def _record_unresolved_reference(self, answer: Any) -> Any:
        if isinstance(answer, UnresolvedReference):
            self.evaluation_errors.append(answer.error_message)
            return UNRESOLVED_VALUE
        return answer

    def _evaluate_fn_sub(self, text: str, variables: ValuesByName) -> Any:
        def variable(name: str) -> Any:
            if name.startswith("!"):
                return f"${{{name[1:]}}}"
            return (
                variables[name]
                if name in variables
                else self._apply_intrinsic_function("Fn::GetAtt" if "." in name else "Ref", name)
            )

        pieces = _FN_SUB_VARIABLE_PATTERN.split(text)
        return self._apply_intrinsic_function(
            "Fn::Join", ["", [variable(one) if n % 2 else one for n, one in enumerate(pieces)]]
        )

    def _evaluate_condition(self, expression: Any) -> Any:
        match expression:
            case {"Condition": str(name)}:
                if name not in self._template.get("Conditions", {}):
                    raise CommandError(f"the template uses the condition {name!r}, but does not define it.")
                return self._evaluate_condition(self._template["Conditions"][name])
            case {"Fn::Equals": [left, right]}:
                sides = [self.evaluate(left), self.evaluate(right)]
                return (
                    sides[0] == sides[1]
                    if is_fully_resolved(sides) and not contains_placeholder(sides)
                    else _placeholder_for_intrinsic_call("==", sides)
                )
            case {"Fn::Not": [inner]}:
                truth = self._evaluate_condition(inner)
                return not truth if isinstance(truth, bool) else _placeholder_for_intrinsic_call("not", truth)
            case {"Fn::And": list(parts)} | {"Fn::Or": list(parts)}:
                decisive, truths = "Fn::Or" in expression, [self._evaluate_condition(part) for part in parts]
                if any(truth is decisive for truth in truths):
                    return decisive
                return (
                    not decisive
                    if all(isinstance(truth, bool) for truth in truths)
                    else _placeholder_for_intrinsic_call(decisive, truths)
                )
        value = self.evaluate(expression)
        return value == "true" if value in ("true", "false") else value


def _placeholder_for_intrinsic_call(function: object, argument: Any) -> Any:
    """Represent an intrinsic function that cannot be evaluated by a string that is the same for equal calls."""
    return make_value_placeholder(function, argument) if is_fully_resolved(argument) else UNRESOLVED_VALUE


def changed_property_paths(before: Any, after: Any, path: str = "") -> Iterator[tuple[str, bool]]:
    """Yield each path where two evaluated values differ, and whether the new value there is unknown."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in {**before, **after}:
            yield from changed_property_paths(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (one, other) in enumerate(zip(before, after, strict=True)):
            yield from changed_property_paths(one, other, f"{path}[{index}]")
    elif isinstance(after, UnresolvedValue):
        yield path, True
    # GetTemplate returns a question mark for each character outside ASCII.
    elif before != after and not (isinstance(after, str) and before == after.encode("ascii", "replace").decode()):
        yield path, False
