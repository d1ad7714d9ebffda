"""Plans the resources and outputs of one stack, root or nested."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from cdk_settle_handlers.cloudformation.protocol import REMOVAL_CHECK_RESOURCE_TYPE, STATE_MACHINE_ARN_PROPERTY
from cdk_settle_handlers.cloudformation.removal_check import logical_ids_using_resource
from cdk_settle_handlers.deployed import helper_resources
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.difference import PropertyDifference
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.findings import DriftProblem, ResourceDrift
from cdk_settle_handlers.deployed.stacks import NESTED_STACK_RESOURCE_TYPE, DeployedStack
from cdk_settle_handlers.deployed.values import stringify_scalars
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE, is_fully_resolved
from cdk_settle_handlers.runtime.ownership import ResourceOwner

from . import (
    change_reasons,
    native_resources,
    observed_state,
    possible_deletions,
    removals,
    renames,
)
from .check_context import CheckContext
from .deployed_template import DeployedTemplate, declaration_in_metadata, deployed_parameters
from .expressions import GET_STACK_OUTPUT, Evaluator, changed_paths
from .external_values import ExternalValues
from .model import Action, PlanEntry
from .native_resources import REMOVAL_POLICIES
from .outputs import PlannedOutputs, evaluate_outputs
from .planned_stacks import ProvidedValues
from .references import NO_ECHO_MASK, StackReferences
from .resource_planner import ResourcePlanner, add_policy_changes, hide_values
from .symbols import NEW_ID, SymbolValues, contains_symbol, is_secret
from .unreadable_fields import UnreadableFields

_SSM_PARAMETER_TYPE = "AWS::SSM::Parameter"
_ID_CHANGING_ACTIONS = (Action.CREATE, Action.ADOPT, Action.REPLACE, Action.MAY_REPLACE)


@dataclass(frozen=True)
class PlanningContext:
    """The inputs and results that the planners of a root stack and of its nested stacks share."""

    external_values: ExternalValues
    artifact: StackArtifact
    drift_by_address: Mapping[str, ResourceDrift]
    stack_names: Collection[str]
    """The names of the deployed root stack and its nested stacks."""
    check: CheckContext | None
    provided_values: ProvidedValues
    """The values that later stacks can read. They are recorded only for a check."""
    symbol_values: SymbolValues = field(default_factory=SymbolValues)
    observed: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class _ResourcePlan:
    """The plan entries of one resource, and what they mean for references to the resource."""

    entries: list[PlanEntry]
    keeps_attributes: bool
    """Whether the resource's Ref and attributes keep their values."""
    nested: StackPlanner | None = None
    generated_attributes: Collection[str | None] = ()
    """The attributes that get a newly generated value. None stands for the Ref."""
    is_updated_in_place: bool = False


class StackPlanner:
    """Compares the deployed and the new template. Each resource is planned when it is first referred to."""

    def __init__(
        self,
        context: PlanningContext,
        deployed: DeployedStack | None,
        template: ValuesByName,
        prefix: str,
        parameters: ValuesByName,
        passed_before: ValuesByName,
    ) -> None:
        """`parameters` are the new values. `passed_before` are the values in the parent's deployed template."""
        self._context, self._deployed, self._template, self._prefix = context, deployed, template, prefix
        self._old_resources = deployed.resources if deployed else {}
        self._resource_plans: dict[str, _ResourcePlan | None] = {}
        self._stack_name = deployed.name if deployed else UNRESOLVED_VALUE if prefix else context.artifact.stack_name
        external = context.external_values
        self._old_template = DeployedTemplate(
            deployed, passed_before, context.drift_by_address, external, context.symbol_values
        )
        references = StackReferences(
            external,
            deployed,
            self._stack_name,
            template,
            parameters,
            self._attribute_after_deploy,
            external.output_after_earlier_stacks,
            is_deployed=False,
        )
        self._evaluator = Evaluator(template, references)

    def entries(self) -> list[PlanEntry]:
        context, old, new = self._context, self._old_resources, self._new_resources
        entries = [entry for name in sorted({*new, *old}) for entry in self._plan_of(name).entries]
        if context.check:
            entries += [entry for name in new if name in old for entry in self._entries_if_condition_is_false(name)]
            self._record_values_for_later_stacks()
        added = {
            self._prefix + name: stringify_scalars(self._new_properties(name))
            for name in new
            if name not in old and self._type_of(name) in KINDS
        }
        removed = (context.drift_by_address.get(self._prefix + name) for name in old if name not in new)
        entries = renames.add_rename_hints(entries, added, list(filter(None, removed)))
        # A nested stack that is being deleted has an empty template.
        return entries + (self.outputs.entries(context.symbol_values, self._importers) if self._template else [])

    @property
    def evaluation_errors(self) -> list[str]:
        """Why the new template cannot be evaluated. The list is complete after `entries` has run."""
        return self._evaluator.evaluation_errors

    @cached_property
    def outputs(self) -> PlannedOutputs:
        before = evaluate_outputs(self._old_template.evaluator, self._old_template.template)
        return PlannedOutputs(self._deployed, before, evaluate_outputs(self._evaluator, self._template))

    def _record_values_for_later_stacks(self) -> None:
        """Record the outputs, exports and SSM parameters that later stacks will be able to read."""
        provided = self._context.provided_values
        after = {
            name: {**output, "Value": self._value_for_later_stacks(self.outputs.value_after_deploy(name))}
            for name, output in self.outputs.after.items()
        }
        provided.record_outputs(self.outputs.before, after, is_nested=bool(self._prefix))
        for name in {**self._old_resources, **self._new_resources}:
            if self._type_of(name) == _SSM_PARAMETER_TYPE:
                old = self._old_properties(name) if name in self._old_resources else {}
                new = self._new_properties(name) if name in self._new_resources else {}
                provided.record_ssm_parameter(old, new, self._value_for_later_stacks(new.get("Value")))

    def _value_for_later_stacks(self, value: Any) -> Any:
        """Hide a value made from a NoEcho parameter, since another stack's plan would print it."""
        return UNRESOLVED_VALUE if is_secret(value) else self._context.symbol_values.substitute(value)

    def _entries_if_condition_is_false(self, name: str) -> list[PlanEntry]:
        condition = self._new_resources[name].get("Condition")
        is_sure = self._evaluator.condition(condition) is True or self._has_same_condition(name)
        if is_sure or helper_resources.is_helper_resource(name, self._type_of(name)):
            return []
        return possible_deletions.if_condition_is_false(str(condition), self._plan_removal(name))

    def _importers(self, export: str) -> list[str]:
        """The other stacks that import this export. A stack of the same deploy may stop importing it in time."""
        return [
            name for name in self._context.external_values.importers(export) if name not in self._context.stack_names
        ]

    @cached_property
    def _new_resources(self) -> dict[str, ValuesByName]:
        def exists(name: str, condition: str | None) -> bool:
            return (
                name in self._old_resources
                if self._has_same_condition(name)
                else self._evaluator.condition(condition) is not False
            )

        resources = self._template.get("Resources", {}).items()
        return {name: definition for name, definition in resources if exists(name, definition.get("Condition"))}

    def _has_same_condition(self, name: str) -> bool:
        """Whether the resource's condition cannot be evaluated, but is the same as in the deployed template."""
        truth = self._evaluator.condition(self._template["Resources"][name].get("Condition"))
        earlier = self._old_template.evaluator.condition(self._old_template.definition(name).get("Condition"))
        return contains_symbol(truth) and bool(truth == earlier)

    def _attribute_after_deploy(self, name: str, attribute: str | None) -> Any:
        name, attribute = helper_resources.resolve_forwarded_get_att(self._template, name, attribute)
        if name not in self._new_resources:
            return UNRESOLVED_VALUE
        planned = self._plan_of(name)
        if planned.nested and attribute:
            return planned.nested.outputs.value_after_deploy(attribute.removeprefix("Outputs."))
        if planned.keeps_attributes or (
            planned.is_updated_in_place and native_resources.is_unchanged_by_update(attribute)
        ):
            return self._old_template.attribute(name, attribute)
        return NEW_ID if attribute in planned.generated_attributes else UNRESOLVED_VALUE

    def _plan_of(self, name: str) -> _ResourcePlan:
        if name not in self._resource_plans:
            self._resource_plans[name] = None
            self._resource_plans[name] = self._plan_resource(name)
        if (planned := self._resource_plans[name]) is None:
            raise CommandError(f"{self._prefix}{name} depends on itself. Break that cycle in the app.")
        return planned

    def _plan_resource(self, name: str) -> _ResourcePlan:
        address, type_name, existing = self._prefix + name, self._type_of(name), self._old_resources.get(name)
        if helper_resources.is_helper_resource(name, type_name):
            return _ResourcePlan([], True)
        if name not in self._new_resources:
            return _ResourcePlan(self._plan_removal(name), False)
        if existing and existing.type != type_name:
            reason = f"CloudFormation cannot change its type from {existing.type}. Give the construct another id."
            return _ResourcePlan(
                [PlanEntry(address, type_name, Action.REFUSE, existing.physical_id, reason=reason)], False
            )
        before, after = self._old_properties(name), self._new_properties(name)
        if type_name in KINDS:
            return self._plan_settle_resource(name, before, after)
        nested = self._nested_planner(name, before, after) if type_name == NESTED_STACK_RESOURCE_TYPE else None
        inside = nested.entries() if nested else []
        if existing is None:
            generated = native_resources.generated_attributes(type_name, after)
            return _ResourcePlan([PlanEntry(address, type_name, Action.CREATE), *inside], False, nested, generated)
        changed = native_resources.differences(before, after)
        if nested:
            changed = [one for one in changed if one.path != "TemplateURL"]
        entries = native_resources.update_entries(address, type_name, existing.physical_id, changed)
        if nested or native_resources.keeps_physical_id(type_name, changed):
            return _ResourcePlan([*entries, *inside], True, nested)
        if self._context.check is None:
            return _ResourcePlan(entries, False)
        if type_name == NESTED_STACK_RESOURCE_TYPE:
            return _ResourcePlan(possible_deletions.if_nested_template_is_missing(entries[0]), False)
        entry = self._context.check.schemas.classify_update(entries[0], before, after)
        generated = native_resources.generated_attributes(type_name, after) if entry.action is Action.REPLACE else ()
        return _ResourcePlan(
            [entry], False, generated_attributes=generated, is_updated_in_place=entry.action not in _ID_CHANGING_ACTIONS
        )

    def _plan_settle_resource(self, name: str, before: ValuesByName, after: ValuesByName) -> _ResourcePlan:
        address, context = self._prefix + name, self._context
        drift = context.drift_by_address.get(address)
        changed = {path for path, _ in changed_paths(before, after)} - {"ServiceToken", STATE_MACHINE_ARN_PROPERTY}
        is_redeclared = bool(changed - set(REMOVAL_POLICIES))
        planner = ResourcePlanner(
            context.external_values.account,
            address,
            self._type_of(name),
            ResourceOwner(self._stack_id, name),
            context.symbol_values.substitute(after),
            drift,
            sends_request=drift is None or is_redeclared or self._resolved_values_differ(name, drift),
            unreadable=(context.check.unreadable if context.check else UnreadableFields()).fields_of,
        )
        secret = {key for side in (before, after) for key, value in side.items() if is_secret(value)}
        entries = [self._with_replacement_reasons(name, hide_values(entry, secret)) for entry in planner.entries()]
        context.observed[address] = observed_state.state_of_resource(drift, planner.planned_for, entries, secret)
        if drift:
            before, after = (context.symbol_values.substitute(side) for side in (before, after))
            policies = [
                PropertyDifference.between(one, before.get(one), after.get(one))
                for one in REMOVAL_POLICIES
                if one in changed
            ]
            entries = add_policy_changes(entries, drift, policies)
        if drift and context.check:
            entries += possible_deletions.if_another_is_adopted(
                entries, drift, retained=after["UpdateReplacePolicy"] == "Retain"
            )
        existing_id = self._old_resources[name].physical_id if drift else None
        gets_other_resource = any(
            e.action in _ID_CHANGING_ACTIONS and (e.action, e.id) != (Action.ADOPT, existing_id) for e in entries
        )
        is_replaced = any(entry.action is Action.REPLACE for entry in entries)
        generated = self._identifying_attributes(drift) if drift and is_replaced else []
        return _ResourcePlan(entries, drift is not None and not gets_other_resource, generated_attributes=generated)

    def _with_replacement_reasons(self, name: str, entry: PlanEntry) -> PlanEntry:
        def changed(other: str) -> list[str]:
            if (
                other not in self._new_resources
                or (planned := self._plan_of(other)).keeps_attributes
                or self._type_of(other) in KINDS
            ):
                return []
            return [one.path for theirs in planned.entries[:1] for one in theirs.differences]

        fields = (one for one in KINDS[entry.type].model.fields.values() if one.label in entry.forcing)
        found = change_reasons.changed_references(fields, self._new_resources[name].get("Properties", {}), changed)
        return replace(entry, reason=change_reasons.join_sentences(*found, entry.reason))

    def _resolved_values_differ(self, name: str, drift: ResourceDrift) -> bool:
        """Compare with the resolved Metadata, since GetTemplate lacks Fn::GetStackOutput values and non-ASCII text."""
        spec = declaration_in_metadata(self._new_resources[name])
        # AWS does not say when it resolves Metadata. If it does so on each read, only the live resource shows that the
        # output has changed.
        if GET_STACK_OUTPUT in json.dumps(spec) and any(
            one.problem is DriftProblem.CREATE_ONLY for one in drift.findings
        ):
            return True
        wire = self._context.symbol_values.substitute(self._evaluator.evaluate(spec))
        return any(not unknown for _, unknown in changed_paths(drift.declaration.template_properties, wire))

    @staticmethod
    def _identifying_attributes(drift: ResourceDrift) -> list[str | None]:
        """The attributes that no two resources share."""
        endings = ("Arn", "Id", "Name") if drift.manager.model.unique_names else ("Arn", "Id")
        attributes = drift.manager.attributes(drift.live) if drift.live else {}
        return [None, *(attribute for attribute in attributes if attribute.endswith(endings))]

    @property
    def _stack_id(self) -> str:
        """Before the first deploy, a made-up stack id that gives the runtime the account and the Region."""
        account = self._context.external_values.account
        made_up_id = (
            f"arn:{account.partition}:cloudformation:{account.region}:{account.id}:stack/{self._stack_name}/unmade"
        )
        return self._deployed.id if self._deployed else made_up_id

    def _nested_planner(self, name: str, before: ValuesByName, after: ValuesByName) -> StackPlanner | None:
        child = self._deployed.nested_stacks.get(name) if self._deployed else None
        template = self._context.artifact.nested_template(
            self._new_resources[name].get("Properties", {}).get("TemplateURL")
        )
        if template is None:
            if child is None or not child.declarations or before.get("TemplateURL") != after.get("TemplateURL"):
                return None
            template = child.template
        deployed, passed_before, parameters = deployed_parameters(child), before.get("Parameters", {}), {}
        for key, value in after.get("Parameters", {}).items():
            unchanged = key in deployed and is_fully_resolved(value) and value == passed_before.get(key)
            is_hidden = contains_symbol(value) or deployed.get(key) == NO_ECHO_MASK
            parameters[key] = deployed[key] if unchanged and is_hidden and not is_secret(value) else value
        return StackPlanner(self._context, child, template, f"{self._prefix}{name}/", parameters, passed_before)

    def _plan_removal(self, name: str) -> list[PlanEntry]:
        address, existing = self._prefix + name, self._old_resources[name]
        before = self._old_properties(name)
        retained = before.get("DeletionPolicy") in native_resources.RETAINING_POLICIES
        if drift := self._context.drift_by_address.get(address):
            secret = {key for key, value in before.items() if is_secret(value)}
            entries = [removals.plan_removal(drift, retained=retained, staying=self._remaining_users(drift))]
            self._context.observed[address] = observed_state.state_of_resource(drift, None, entries, secret)
            return entries
        entries = [
            PlanEntry(address, existing.type, Action.RETAIN if retained else Action.DELETE, existing.physical_id)
        ]
        if self._deployed and name in self._deployed.nested_stacks and not retained:
            child, passed_before = self._deployed.nested_stacks[name], before.get("Parameters", {})
            entries += StackPlanner(self._context, child, {}, f"{address}/", {}, passed_before).entries()
        return entries

    def _remaining_users(self, removed: ResourceDrift) -> list[str]:
        """The physical ids of the resources that use the removed resource and remain in the new template."""
        checks = (one for one in self._new_resources.values() if one["Type"] == REMOVAL_CHECK_RESOURCE_TYPE)
        users = [user for one in checks for user in self._evaluator.evaluate(one["Properties"].get("Users", []))]
        ids = logical_ids_using_resource(removed.live, filter(is_fully_resolved, users)) if removed.live else []
        return [self._old_resources[one].physical_id for one in ids if one in self._old_resources]

    def _old_properties(self, name: str) -> ValuesByName:
        return _evaluate_properties(self._old_template.evaluator, self._old_template.definition(name))

    def _new_properties(self, name: str) -> ValuesByName:
        return _evaluate_properties(self._evaluator, self._new_resources[name])

    def _type_of(self, name: str) -> str:
        return str(self._new_resources[name]["Type"] if name in self._new_resources else self._old_resources[name].type)


def _evaluate_properties(evaluator: Evaluator, definition: ValuesByName) -> ValuesByName:
    """Evaluate the properties and the removal policies. A change of Metadata or DependsOn is no update."""
    policies = {name: definition.get(name, "Delete") for name in REMOVAL_POLICIES}
    return dict(evaluator.evaluate({**definition.get("Properties", {}), **policies}))
