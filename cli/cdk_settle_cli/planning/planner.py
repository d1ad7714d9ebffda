"""Compares an assembly with the deployed stack and the live cloud. Nothing here writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from cdk_settle_handlers.cloudformation.protocol import WAITER_KEY
from cdk_settle_handlers.engine.markers import Owner
from cdk_settle_handlers.engine.schema import UNKNOWN, Values
from cdk_settle_handlers.engine.spec import METADATA_KEY
from cdk_settle_handlers.kinds import TYPE_NAMES

from ..account import Account
from ..difference import Difference
from ..drift import Examined, survey
from ..errors import CommandError
from ..stacks import NESTED_STACK, DeployedStack
from . import natives, observations, settled
from .assembly import StackArtifact
from .expressions import Evaluator, changed_paths
from .model import Action, Entry, Plan
from .references import StackReferences, Surroundings
from .symbols import Meanings, is_secret, is_symbolic, symbol

# `cdk deploy` makes a stack in one of these states anew.
_NEVER_MADE = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED")
_POLICIES = ("DeletionPolicy", "UpdateReplacePolicy")
_NEW_IDENTITY = (Action.CREATE, Action.ADOPT, Action.REPLACE, Action.MAY_REPLACE)


def make_plan(account: Account, artifact: StackArtifact) -> Plan:
    if artifact.account not in (None, account.id) or artifact.region not in (None, account.region):
        raise CommandError(
            f"stack {artifact.path} is for Region {artifact.region or account.region} of account "
            f"{artifact.account or account.id}, but the command is working in {account.region} of {account.id}. "
            "Give the matching --profile and --region."
        )
    found = DeployedStack.find(account, artifact.stack_name)
    deployed = found if found and found.status not in _NEVER_MADE else None
    examined = survey(account, deployed).resources if deployed else []
    shared = _Shared(Surroundings(account), artifact, {one.declaration.address: one for one in examined})
    shared.observed.update(observations.of_stacks(artifact.stack_name, found, deployed))
    # `cdk deploy` keeps the previous value of each parameter.
    given = {**_deployed_parameters(deployed), **artifact.properties.get("parameters", {})}
    entries = _StackPlanner(shared, deployed, artifact.template, "", given, {}).entries()
    return Plan(
        account=account.id,
        region=account.region,
        stack=artifact.stack_name,
        stack_path=artifact.path,
        stack_id=found.id if found else None,
        assembly=artifact.digests(),
        observed=shared.observed,
        changes=[*entries, *(_stack_settings(artifact, deployed) if deployed else [])],
    )


@dataclass(frozen=True)
class _Shared:
    """What a stack and its nested stacks have in common."""

    surroundings: Surroundings
    artifact: StackArtifact
    examined: Mapping[str, Examined]
    meanings: Meanings = field(default_factory=Meanings)
    observed: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Fate:
    entries: list[Entry]
    keeps_identity: bool
    """Whether its Ref and its attributes stay as they are."""
    nested: _StackPlanner | None = None


class _StackPlanner:
    """Evaluates both templates. A resource is planned when it is first referred to, which follows its dependencies."""

    def __init__(
        self,
        shared: _Shared,
        deployed: DeployedStack | None,
        template: Values,
        prefix: str,
        given: Values,
        passed_before: Values,
    ) -> None:
        """`given` are the new parameters, and `passed_before` those that a parent's deployed template passes."""
        self._shared, self._deployed, self._template, self._prefix = shared, deployed, template, prefix
        self._old_template = deployed.template if deployed else {}
        self._held = deployed.resources if deployed else {}
        self._fates: dict[str, _Fate | None] = {}
        name = deployed.name if deployed else UNKNOWN if prefix else shared.artifact.stack_name
        references = partial(StackReferences, shared.surroundings, deployed, name)
        # A nested stack does not know which of its parameters its parent made from a secret.
        old_given = _deployed_parameters(deployed) | {k: v for k, v in passed_before.items() if is_secret(v)}
        self._old = Evaluator(self._old_template, references(self._old_template, old_given, self._as_deployed, True))
        self._new = Evaluator(template, references(template, given, self._after_deploy, False))

    def entries(self) -> list[Entry]:
        self._learn()
        entries = [entry for name in sorted({*self._wanted, *self._held}) for entry in self._fate(name).entries]
        if self._deployed and self._template:
            changed = natives.differences(*self._outputs)
            entries += natives.update(f"{self._prefix}Outputs", "Outputs", None, changed)
        return entries

    def output(self, name: str) -> Any:
        before, after = (outputs.get(name, {}).get("Value", UNKNOWN) for outputs in self._outputs)
        if self._deployed and after is not UNKNOWN and before == after:
            return self._deployed.outputs.get(name, UNKNOWN)
        return after

    @cached_property
    def _outputs(self) -> tuple[Values, Values]:
        def evaluated(evaluator: Evaluator, template: Values) -> Values:
            outputs = template.get("Outputs", {}).items()
            return {
                name: evaluator.evaluate({"Value": output["Value"], "Export": output.get("Export")})
                for name, output in outputs
                if evaluator.condition(output.get("Condition")) is not False
            }

        return evaluated(self._old, self._old_template), evaluated(self._new, self._template)

    @cached_property
    def _wanted(self) -> dict[str, Values]:
        def exists(name: str, condition: str | None) -> bool:
            truth = self._new.condition(condition)
            unchanged = is_symbolic(truth) and truth == self._old.condition(self._old_definition(name).get("Condition"))
            return name in self._held if unchanged else truth is not False

        resources = self._template.get("Resources", {}).items()
        return {name: definition for name, definition in resources if exists(name, definition.get("Condition"))}

    def _learn(self) -> None:
        """Where an expression is as it was, the deployed Metadata and outputs tell its value."""
        if self._deployed is None:
            return
        meanings = self._shared.meanings
        for name, declaration in self._deployed.declarations.items():
            meanings.learn(self._old_wire(name), declaration.wire)
        for name, output in self._old_template.get("Outputs", {}).items():
            if name in self._deployed.outputs:
                meanings.learn(self._old.evaluate(output["Value"]), self._deployed.outputs[name])

    def _as_deployed(self, name: str, attribute: str | None) -> Any:
        if self._deployed is None or name not in self._held:
            return UNKNOWN
        if attribute is None:
            return self._held[name].physical_id
        if child := self._deployed.children.get(name):
            return child.outputs.get(attribute.removeprefix("Outputs."), UNKNOWN)
        value = symbol(self._deployed.id, name, attribute)
        if (examined := self._shared.examined.get(self._prefix + name)) and examined.live:
            attributes = self._shared.surroundings.account.kind(self._held[name].type).attributes(examined.live)
            self._shared.meanings.learn(value, attributes.get(attribute, UNKNOWN))
        return value

    def _after_deploy(self, name: str, attribute: str | None) -> Any:
        if name not in self._wanted:
            return UNKNOWN
        fate = self._fate(name)
        if fate.nested and attribute:
            return fate.nested.output(attribute.removeprefix("Outputs."))
        return self._as_deployed(name, attribute) if fate.keeps_identity else UNKNOWN

    def _fate(self, name: str) -> _Fate:
        if name not in self._fates:
            self._fates[name] = None
            self._fates[name] = self._decide(name)
        if (fate := self._fates[name]) is None:
            raise CommandError(f"{self._prefix}{name} depends on itself. Break that cycle in the app.")
        return fate

    def _decide(self, name: str) -> _Fate:
        address, type_name, held = self._prefix + name, self._type(name), self._held.get(name)
        if type_name == "AWS::CDK::Metadata":
            return _Fate([], True)
        if name not in self._wanted:
            return _Fate(self._removal(name), False)
        if held and held.type != type_name:
            reason = f"CloudFormation cannot change its type from {held.type}. Give the construct another id."
            return _Fate([Entry(address, type_name, Action.REFUSE, held.physical_id, reason=reason)], False)
        before, after = _settings(self._old, self._old_definition(name)), _settings(self._new, self._wanted[name])
        if type_name in TYPE_NAMES:
            return self._of_ours(name, before, after)
        nested = self._nested(name, before, after) if type_name == NESTED_STACK else None
        inside = nested.entries() if nested else []
        if held is None:
            return _Fate([Entry(address, type_name, Action.CREATE), *inside], False, nested)
        changed = natives.differences(before, after)
        if nested:
            changed = [one for one in changed if one.path != "TemplateURL"]
        entries = [*natives.update(address, type_name, held.physical_id, changed), *inside]
        return _Fate(entries, bool(nested) or natives.keeps_its_identity(type_name, changed), nested)

    def _of_ours(self, name: str, before: Values, after: Values) -> _Fate:
        address, shared = self._prefix + name, self._shared
        examined = shared.examined.get(address)
        changed = {path for path, _ in changed_paths(before, after)} - {"ServiceToken", WAITER_KEY}
        proposal = settled.Proposal(
            shared.surroundings.account,
            address,
            self._type(name),
            Owner(self._deployed.id if self._deployed else "", name),
            shared.meanings.fill_in(after),
            examined,
            sends_request=examined is None or bool(changed - set(_POLICIES)),
        )
        secret = {key for side in (before, after) for key, value in side.items() if is_secret(value)}
        entries = [settled.hiding(entry, secret) for entry in proposal.entries()]
        shared.observed[address] = observations.of_resource(examined, proposal.seen, secret)
        if examined:
            before, after = (shared.meanings.fill_in(side) for side in (before, after))
            policies = [Difference.between(one, before.get(one), after.get(one)) for one in _POLICIES if one in changed]
            retains_old = after.get("UpdateReplacePolicy") == "Retain"
            entries = settled.with_policies(entries, examined, policies, retains_old=retains_old)
        held_id = self._held[name].physical_id if examined else None
        takes_another = any(e.action in _NEW_IDENTITY and (e.action, e.id) != (Action.ADOPT, held_id) for e in entries)
        return _Fate(entries, examined is not None and not takes_another)

    def _nested(self, name: str, before: Values, after: Values) -> _StackPlanner | None:
        child = self._deployed.children.get(name) if self._deployed else None
        template = self._shared.artifact.nested_template(self._wanted[name].get("Properties", {}).get("TemplateURL"))
        if template is None:
            if child is None or not child.declarations or before.get("TemplateURL") != after.get("TemplateURL"):
                return None
            template = child.template
        deployed, passed_before, given = _deployed_parameters(child), before.get("Parameters", {}), {}
        for key, value in after.get("Parameters", {}).items():
            unchanged = key in deployed and value is not UNKNOWN and value == passed_before.get(key)
            given[key] = deployed[key] if unchanged and not is_secret(value) else value
        return _StackPlanner(self._shared, child, template, f"{self._prefix}{name}/", given, passed_before)

    def _removal(self, name: str) -> list[Entry]:
        address, held = self._prefix + name, self._held[name]
        before = _settings(self._old, self._old_definition(name))
        retained = before.get("DeletionPolicy") in natives.RETAINING
        if examined := self._shared.examined.get(address):
            secret = {key for key, value in before.items() if is_secret(value)}
            self._shared.observed[address] = observations.of_resource(examined, None, secret)
            return [settled.removal(examined, retained=retained)]
        entries = [Entry(address, held.type, Action.RETAIN if retained else Action.DELETE, held.physical_id)]
        if self._deployed and name in self._deployed.children and not retained:
            child, passed_before = self._deployed.children[name], before.get("Parameters", {})
            entries += _StackPlanner(self._shared, child, {}, f"{address}/", {}, passed_before).entries()
        return entries

    def _type(self, name: str) -> str:
        return str(self._wanted[name]["Type"] if name in self._wanted else self._held[name].type)

    def _old_definition(self, name: str) -> Values:
        return dict(self._old_template.get("Resources", {}).get(name, {}))

    def _old_wire(self, name: str) -> Any:
        return self._old.evaluate(self._old_definition(name).get("Metadata", {}).get(METADATA_KEY, {}))


def _settings(evaluator: Evaluator, definition: Values) -> Values:
    """What counts as a change of a resource. Metadata and DependsOn do not."""
    policies = {name: definition.get(name, "Delete") for name in _POLICIES}
    return dict(evaluator.evaluate({**definition.get("Properties", {}), **policies}))


def _deployed_parameters(stack: DeployedStack | None) -> dict[str, Any]:
    return {name: one.get("ParameterValue", "") for name, one in stack.parameters.items()} if stack else {}


def _stack_settings(artifact: StackArtifact, stack: DeployedStack) -> list[Entry]:
    before = {"Tags": stack.tags, "TerminationProtection": stack.described.get("EnableTerminationProtection", False)}
    after = {
        "Tags": artifact.properties.get("tags", {}),
        "TerminationProtection": artifact.properties.get("terminationProtection", False),
    }
    return natives.update(stack.name, "Stack", stack.id, natives.differences(before, after))
