"""Plans the changes to a stack's outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE, is_fully_resolved

from . import exports, native_resources
from .expressions import TemplateEvaluator
from .model import PlanAction, PlanEntry
from .placeholders import PlaceholderValues


@dataclass(frozen=True)
class StackOutputChanges:
    """The evaluated outputs of a stack's deployed template and of its new template."""

    stack: DeployedStack | None
    deployed_definitions: ValuesByName
    new_definitions: ValuesByName

    def value_after_deploy(self, name: str) -> Any:
        before, after = (
            outputs.get(name, {}).get("Value", UNRESOLVED_VALUE)
            for outputs in (self.deployed_definitions, self.new_definitions)
        )
        if self.stack and is_fully_resolved(after) and before == after:
            return self.stack.outputs.get(name, UNRESOLVED_VALUE)
        return after

    def plan_entries(
        self, placeholder_values: PlaceholderValues, importers: Callable[[str], Sequence[str]]
    ) -> list[PlanEntry]:
        """`importers` gives the names of the stacks that import an export."""
        if not (
            self.stack
            and (changed := native_resources.property_differences(self.deployed_definitions, self.new_definitions))
        ):
            return []
        (entry,) = native_resources.plan_entries_for_update(f"{self.stack.prefix}Outputs", "Outputs", None, changed)
        before = {
            name: {**output, "Value": self.stack.outputs.get(name)}
            for name, output in self.deployed_definitions.items()
        }
        after = {
            name: {**output, "Value": self.value_after_deploy(name)} for name, output in self.new_definitions.items()
        }
        before, after = placeholder_values.substitute([before, after])
        blocked = list(exports.find_changes_to_imported_exports(before, after, importers))
        action = PlanAction.REFUSE_DEPLOY if any(is_certain for is_certain, _ in blocked) else entry.action
        return [replace(entry, action=action, reason=" ".join(why for _, why in blocked) or None)]


def evaluate_template_outputs(evaluator: TemplateEvaluator, template: ValuesByName) -> ValuesByName:
    return {
        name: evaluator.evaluate({"Value": output["Value"], "Export": output.get("Export")})
        for name, output in template.get("Outputs", {}).items()
        if evaluator.evaluate_named_condition(output.get("Condition")) is not False
    }
