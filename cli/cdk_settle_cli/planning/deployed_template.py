"""Evaluates a stack's deployed template to the values that it had at the last deploy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from cdk_settle_handlers.deployed import helper_resources
from cdk_settle_handlers.deployed.findings import ResourceDrift
from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.model.resource import PROPERTIES_METADATA_KEY
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE, is_fully_resolved

from .expressions import TemplateEvaluator
from .external_values import CrossStackValueReader
from .placeholders import PlaceholderValues, contains_no_echo_parameter, make_value_placeholder
from .references import StackReferenceResolver


class DeployedTemplate:
    """The template of a stack's last deploy. It is empty if the stack is not deployed."""

    def __init__(
        self,
        stack: DeployedStack | None,
        passed: ValuesByName,
        drift: Mapping[str, ResourceDrift],
        external_values: CrossStackValueReader,
        placeholder_values: PlaceholderValues,
    ) -> None:
        """`passed` has the parameter values that the parent stack's deployed template passes to this stack."""
        self._stack, self._drift_by_address, self._external_values, self._placeholder_values = (
            stack,
            drift,
            external_values,
            placeholder_values,
        )
        self.template = stack.template if stack else {}
        # A nested stack does not know which of its parameters its parent made from a secret.
        self._parameters = deployed_stack_parameters(stack) | {
            key: value for key, value in passed.items() if contains_no_echo_parameter(value)
        }
        self.evaluator = self._make_expression_evaluator(self._other_stack_output)
        if stack:
            self._record_values_resolved_by_cloudformation(stack)

    def resource_definition(self, name: str) -> ValuesByName:
        return dict(self.template.get("Resources", {}).get(name, {}))

    def resource_attribute(self, name: str, attribute: str | None) -> Any:
        """The value of a resource's attribute, or its Ref if `attribute` is None."""
        stack = self._stack
        name, attribute = helper_resources.resolve_get_att_through_timeout_continuation(self.template, name, attribute)
        if stack is None or name not in stack.resources:
            return UNRESOLVED_VALUE
        if attribute is None:
            return stack.resources[name].physical_id
        if child := stack.nested_stacks.get(name):
            return child.outputs.get(attribute.removeprefix("Outputs."), UNRESOLVED_VALUE)
        value = make_value_placeholder(stack.id, name, attribute)
        if (drift := self._drift_by_address.get(stack.prefix + name)) and drift.live:
            self._placeholder_values.record_actual_values(
                value, drift.manager.attributes(drift.live).get(attribute, UNRESOLVED_VALUE)
            )
        return value

    def _record_values_resolved_by_cloudformation(self, stack: DeployedStack) -> None:
        """Learn the deployed values of unevaluated expressions from the stack's resolved Metadata and outputs."""
        evaluate = self._make_expression_evaluator(self._placeholder_for_fn_get_stack_output).evaluate
        for name, declaration in stack.declarations.items():
            self._placeholder_values.record_actual_values(
                evaluate(declared_properties_in_metadata(self.resource_definition(name))),
                declaration.template_properties,
            )
        for name, output in self.template.get("Outputs", {}).items():
            if name in stack.outputs:
                self._placeholder_values.record_actual_values(evaluate(output["Value"]), stack.outputs[name])

    def _make_expression_evaluator(self, output_of_another: Callable[[ValuesByName], Any]) -> TemplateEvaluator:
        stack, name = self._stack, self._stack.name if self._stack else UNRESOLVED_VALUE
        references = StackReferenceResolver(
            self._external_values,
            stack,
            name,
            self.template,
            self._parameters,
            self.resource_attribute,
            output_of_another,
            True,
        )
        return TemplateEvaluator(self.template, references)

    def _placeholder_for_fn_get_stack_output(self, source: ValuesByName) -> str:
        return make_value_placeholder(self._stack and self._stack.id, source)

    def _other_stack_output(self, source: ValuesByName) -> Any:
        """The value that Fn::GetStackOutput gave at the last deploy if that is known, or else its current value."""
        earlier = self._placeholder_values.substitute(self._placeholder_for_fn_get_stack_output(source))
        return earlier if is_fully_resolved(earlier) else self._external_values.stack_output(source)


def declared_properties_in_metadata(definition: ValuesByName) -> Any:
    return definition.get("Metadata", {}).get(PROPERTIES_METADATA_KEY, {})


def deployed_stack_parameters(stack: DeployedStack | None) -> dict[str, Any]:
    return {name: one.get("ParameterValue", "") for name, one in stack.parameters.items()} if stack else {}
