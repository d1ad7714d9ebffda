"""Plans the resources and outputs of one stack, root or nested."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from cdk_settle_handlers.cloudformation.protocol import REMOVAL_CHECK_TYPE, WAITER_KEY
from cdk_settle_handlers.cloudformation.removal_check import users_of
from cdk_settle_handlers.deployed import bookkeeping
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.difference import Difference
from cdk_settle_handlers.deployed.drift import Examined, Problem
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.stacks import NESTED_STACK, DeployedStack
from cdk_settle_handlers.deployed.values import stringified
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.types import Values
from cdk_settle_handlers.model.unknown import UNKNOWN, is_known
from cdk_settle_handlers.runtime.ownership import Owner

from . import causes, doubts, exports, natives, observations, removals, renames, settled
from .as_deployed import AsDeployed, deployed_parameters, spec_in
from .expressions import WEAK_REFERENCE, Evaluator, changed_paths
from .model import Action, Entry
from .natives import POLICIES
from .references import MASKED, StackReferences
from .review import Review
from .surroundings import Surroundings
from .symbols import FRESH, Meanings, is_secret, is_symbolic
from .unread import Unread
from .upstream import Offers

_STORED_PARAMETER = "AWS::SSM::Parameter"
_NEW_IDENTITY = (Action.CREATE, Action.ADOPT, Action.REPLACE, Action.MAY_REPLACE)


@dataclass(frozen=True)
class Shared:
    """What a stack and its nested stacks have in common."""

    surroundings: Surroundings
    artifact: StackArtifact
    examined: Mapping[str, Examined]
    family: Collection[str]
    """The names of the deployed stacks."""
    review: Review | None
    offers: Offers
    """Filled in for a review."""
    meanings: Meanings = field(default_factory=Meanings)
    observed: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Fate:
    entries: list[Entry]
    keeps_identity: bool
    """Whether its Ref and its attributes stay as they are."""
    nested: StackPlanner | None = None
    generated: Collection[str | None] = ()
    """The attributes that get a value which nothing has yet. None stands for the Ref."""
    is_updated_in_place: bool = False


class StackPlanner:
    """Evaluates both templates. A resource is planned when it is first referred to, which follows its dependencies."""

    def __init__(
        self,
        shared: Shared,
        deployed: DeployedStack | None,
        template: Values,
        prefix: str,
        given: Values,
        passed_before: Values,
    ) -> None:
        """`given` are the new parameters, and `passed_before` those that a parent's deployed template passes."""
        self._shared, self._deployed, self._template, self._prefix = shared, deployed, template, prefix
        self._held = deployed.resources if deployed else {}
        self._fates: dict[str, _Fate | None] = {}
        self._name = deployed.name if deployed else UNKNOWN if prefix else shared.artifact.stack_name
        around = shared.surroundings
        self._old = AsDeployed(deployed, passed_before, shared.examined, around, shared.meanings)
        references = StackReferences(
            around, deployed, self._name, template, given, self._after_deploy, around.coming_output, is_deployed=False
        )
        self._new = Evaluator(template, references)

    def entries(self) -> list[Entry]:
        entries = [entry for name in sorted({*self._wanted, *self._held}) for entry in self._fate(name).entries]
        if self._shared.review:
            entries += [entry for name in self._wanted if name in self._held for entry in self._if_false(name)]
            self._offer()
        arriving = {
            self._prefix + name: stringified(_settings(self._new, definition))
            for name, definition in self._wanted.items()
            if name not in self._held and definition["Type"] in KINDS
        }
        gone = (self._shared.examined.get(self._prefix + name) for name in self._held if name not in self._wanted)
        return [*renames.point_out(entries, arriving, [one for one in gone if one]), *self._of_outputs()]

    @property
    def missing(self) -> list[str]:
        """Why the new template cannot be evaluated. Complete once the entries are made."""
        return self._new.missing

    def output(self, name: str) -> Any:
        before, after = (outputs.get(name, {}).get("Value", UNKNOWN) for outputs in self._outputs)
        if self._deployed and is_known(after) and before == after:
            return self._deployed.outputs.get(name, UNKNOWN)
        return after

    def _of_outputs(self) -> list[Entry]:
        before, after = self._outputs
        changed = natives.differences(before, after)
        if not (self._deployed and self._template and changed):
            return []
        (entry,) = natives.update(f"{self._prefix}Outputs", "Outputs", None, changed)
        told, fill_in = self._deployed.outputs, self._shared.meanings.fill_in
        before = fill_in({name: {**one, "Value": told.get(name)} for name, one in before.items()})
        after = fill_in({name: {**one, "Value": self.output(name)} for name, one in after.items()})
        obstacles = list(exports.in_the_way(before, after, self._importers))
        action = Action.REFUSE if any(is_certain for is_certain, _ in obstacles) else entry.action
        return [replace(entry, action=action, reason=" ".join(why for _, why in obstacles) or None)]

    def _offer(self) -> None:
        """Note what later stacks will be able to read of this one."""
        offers, (before, after) = self._shared.offers, self._outputs
        coming = {name: {**one, "Value": self._told(self.output(name))} for name, one in after.items()}
        offers.note_outputs(before, coming, is_nested=bool(self._prefix))
        for name in (one for one in {**self._held, **self._wanted} if self._type(one) == _STORED_PARAMETER):
            old = self._old_settings(name) if name in self._held else {}
            new = _settings(self._new, self._wanted[name]) if name in self._wanted else {}
            offers.note_parameter(old, new, self._told(new.get("Value")))

    def _told(self, value: Any) -> Any:
        """Another stack cannot tell that a value was made from a secret, and would show it."""
        return UNKNOWN if is_secret(value) else self._shared.meanings.fill_in(value)

    def _if_false(self, name: str) -> list[Entry]:
        condition = self._wanted[name].get("Condition")
        is_sure = self._new.condition(condition) is True or self._has_same_condition(name)
        if is_sure or bookkeeping.includes(name, self._type(name)):
            return []
        return doubts.under_condition(str(condition), self._removal(name))

    def _importers(self, export: str) -> list[str]:
        """A stack that is deployed with this one may stop importing in time."""
        return [name for name in self._shared.surroundings.importers(export) if name not in self._shared.family]

    @cached_property
    def _outputs(self) -> tuple[Values, Values]:
        def evaluated(evaluator: Evaluator, template: Values) -> Values:
            outputs = template.get("Outputs", {}).items()
            return {
                name: evaluator.evaluate({"Value": output["Value"], "Export": output.get("Export")})
                for name, output in outputs
                if evaluator.condition(output.get("Condition")) is not False
            }

        return evaluated(self._old.evaluator, self._old.template), evaluated(self._new, self._template)

    @cached_property
    def _wanted(self) -> dict[str, Values]:
        def exists(name: str, condition: str | None) -> bool:
            return name in self._held if self._has_same_condition(name) else self._new.condition(condition) is not False

        resources = self._template.get("Resources", {}).items()
        return {name: definition for name, definition in resources if exists(name, definition.get("Condition"))}

    def _has_same_condition(self, name: str) -> bool:
        """Whether a condition that cannot be worked out is at least the one that was deployed."""
        truth = self._new.condition(self._template["Resources"][name].get("Condition"))
        earlier = self._old.evaluator.condition(self._old.definition(name).get("Condition"))
        return is_symbolic(truth) and bool(truth == earlier)

    def _after_deploy(self, name: str, attribute: str | None) -> Any:
        name, attribute = bookkeeping.origin(self._template, name, attribute)
        if name not in self._wanted:
            return UNKNOWN
        fate = self._fate(name)
        if fate.nested and attribute:
            return fate.nested.output(attribute.removeprefix("Outputs."))
        if fate.keeps_identity or (fate.is_updated_in_place and natives.outlasts_an_update(attribute)):
            return self._old.attribute(name, attribute)
        return FRESH if attribute in fate.generated else UNKNOWN

    def _fate(self, name: str) -> _Fate:
        if name not in self._fates:
            self._fates[name] = None
            self._fates[name] = self._decide(name)
        if (fate := self._fates[name]) is None:
            raise CommandError(f"{self._prefix}{name} depends on itself. Break that cycle in the app.")
        return fate

    def _decide(self, name: str) -> _Fate:
        address, type_name, held = self._prefix + name, self._type(name), self._held.get(name)
        if bookkeeping.includes(name, type_name):
            return _Fate([], True)
        if name not in self._wanted:
            return _Fate(self._removal(name), False)
        if held and held.type != type_name:
            reason = f"CloudFormation cannot change its type from {held.type}. Give the construct another id."
            return _Fate([Entry(address, type_name, Action.REFUSE, held.physical_id, reason=reason)], False)
        before, after = self._old_settings(name), _settings(self._new, self._wanted[name])
        if type_name in KINDS:
            return self._of_ours(name, before, after)
        nested = self._nested(name, before, after) if type_name == NESTED_STACK else None
        inside = nested.entries() if nested else []
        if held is None:
            generated = natives.generated_attributes(type_name, after)
            return _Fate([Entry(address, type_name, Action.CREATE), *inside], False, nested, generated)
        changed = natives.differences(before, after)
        if nested:
            changed = [one for one in changed if one.path != "TemplateURL"]
        entries = natives.update(address, type_name, held.physical_id, changed)
        if nested or natives.keeps_its_identity(type_name, changed):
            return _Fate([*entries, *inside], True, nested)
        if self._shared.review is None:
            return _Fate(entries, False)
        if type_name == NESTED_STACK:
            return _Fate(doubts.of_unseen_stack(entries[0]), False)
        entry = self._shared.review.schemas.judged(entries[0], before, after)
        generated = natives.generated_attributes(type_name, after) if entry.action is Action.REPLACE else ()
        return _Fate([entry], False, generated=generated, is_updated_in_place=entry.action not in _NEW_IDENTITY)

    def _of_ours(self, name: str, before: Values, after: Values) -> _Fate:
        address, shared = self._prefix + name, self._shared
        examined = shared.examined.get(address)
        changed = {path for path, _ in changed_paths(before, after)} - {"ServiceToken", WAITER_KEY}
        is_redeclared = bool(changed - set(POLICIES))
        proposal = settled.Proposal(
            shared.surroundings.account,
            address,
            self._type(name),
            Owner(self._stack_id, name),
            shared.meanings.fill_in(after),
            examined,
            sends_request=examined is None or is_redeclared or self._resolves_otherwise(name, examined),
            unread=(shared.review.unread if shared.review else Unread()).fields_of,
        )
        secret = {key for side in (before, after) for key, value in side.items() if is_secret(value)}
        entries = [self._with_causes(name, settled.hiding(entry, secret)) for entry in proposal.entries()]
        shared.observed[address] = observations.of_resource(examined, proposal.seen, entries, secret)
        if examined:
            before, after = (shared.meanings.fill_in(side) for side in (before, after))
            policies = [Difference.between(one, before.get(one), after.get(one)) for one in POLICIES if one in changed]
            entries = settled.with_policies(entries, examined, policies)
        if examined and shared.review:
            entries += doubts.of_adoption(entries, examined, retained=after["UpdateReplacePolicy"] == "Retain")
        held_id = self._held[name].physical_id if examined else None
        takes_another = any(e.action in _NEW_IDENTITY and (e.action, e.id) != (Action.ADOPT, held_id) for e in entries)
        is_replaced = any(entry.action is Action.REPLACE for entry in entries)
        generated = self._identifying(examined) if examined and is_replaced else []
        return _Fate(entries, examined is not None and not takes_another, generated=generated)

    def _with_causes(self, name: str, entry: Entry) -> Entry:
        def changed(other: str) -> list[str]:
            if other not in self._wanted or (fate := self._fate(other)).keeps_identity or self._type(other) in KINDS:
                return []
            return [one.path for theirs in fate.entries[:1] for one in theirs.differences]

        fields = (one for one in KINDS[entry.type].model.fields.values() if one.label in entry.forcing)
        found = causes.of_references(fields, self._wanted[name].get("Properties", {}), changed)
        return replace(entry, reason=causes.sentences(*found, entry.reason))

    def _resolves_otherwise(self, name: str, examined: Examined) -> bool:
        """The deployed template does not tell everything: what a weak reference gave, or text outside ASCII."""
        spec = spec_in(self._wanted[name])
        # AWS does not say when Metadata is resolved. If that is as it is read, only the live resource shows the move.
        if WEAK_REFERENCE in json.dumps(spec) and any(one.problem is Problem.CREATE_ONLY for one in examined.findings):
            return True
        wire = self._shared.meanings.fill_in(self._new.evaluate(spec))
        return any(not unknown for _, unknown in changed_paths(examined.declaration.wire, wire))

    @staticmethod
    def _identifying(examined: Examined) -> list[str | None]:
        """The attributes that no two resources share."""
        endings = ("Arn", "Id", "Name") if examined.manager.model.unique_names else ("Arn", "Id")
        attributes = examined.manager.attributes(examined.live) if examined.live else {}
        return [None, *(attribute for attribute in attributes if attribute.endswith(endings))]

    @property
    def _stack_id(self) -> str:
        """Before the first deploy, one that tells the runtime the account and Region, and that no marker names."""
        account = self._shared.surroundings.account
        unmade = f"arn:{account.partition}:cloudformation:{account.region}:{account.id}:stack/{self._name}/unmade"
        return self._deployed.id if self._deployed else unmade

    def _nested(self, name: str, before: Values, after: Values) -> StackPlanner | None:
        child = self._deployed.children.get(name) if self._deployed else None
        template = self._shared.artifact.nested_template(self._wanted[name].get("Properties", {}).get("TemplateURL"))
        if template is None:
            if child is None or not child.declarations or before.get("TemplateURL") != after.get("TemplateURL"):
                return None
            template = child.template
        deployed, passed_before, given = deployed_parameters(child), before.get("Parameters", {}), {}
        for key, value in after.get("Parameters", {}).items():
            unchanged = key in deployed and is_known(value) and value == passed_before.get(key)
            is_untold = is_symbolic(value) or deployed.get(key) == MASKED
            given[key] = deployed[key] if unchanged and is_untold and not is_secret(value) else value
        return StackPlanner(self._shared, child, template, f"{self._prefix}{name}/", given, passed_before)

    def _removal(self, name: str) -> list[Entry]:
        address, held = self._prefix + name, self._held[name]
        before = self._old_settings(name)
        retained = before.get("DeletionPolicy") in natives.RETAINING
        if examined := self._shared.examined.get(address):
            secret = {key for key, value in before.items() if is_secret(value)}
            entries = [removals.removal(examined, retained=retained, staying=self._staying(examined))]
            self._shared.observed[address] = observations.of_resource(examined, None, entries, secret)
            return entries
        entries = [Entry(address, held.type, Action.RETAIN if retained else Action.DELETE, held.physical_id)]
        if self._deployed and name in self._deployed.children and not retained:
            child, passed_before = self._deployed.children[name], before.get("Parameters", {})
            entries += StackPlanner(self._shared, child, {}, f"{address}/", {}, passed_before).entries()
        return entries

    def _staying(self, leaving: Examined) -> list[str]:
        """The physical ids of the services and queues that the new template's removal check lists as its users."""
        checks = (one for one in self._wanted.values() if one["Type"] == REMOVAL_CHECK_TYPE)
        users = [user for one in checks for user in self._new.evaluate(one["Properties"].get("Users", []))]
        ids = users_of(leaving.live, filter(is_known, users)) if leaving.live else []
        return [self._held[one].physical_id for one in ids if one in self._held]

    def _old_settings(self, name: str) -> Values:
        return _settings(self._old.evaluator, self._old.definition(name))

    def _type(self, name: str) -> str:
        return str(self._wanted[name]["Type"] if name in self._wanted else self._held[name].type)


def _settings(evaluator: Evaluator, definition: Values) -> Values:
    """What counts as a change of a resource. Metadata and DependsOn do not."""
    policies = {name: definition.get(name, "Delete") for name in POLICIES}
    return dict(evaluator.evaluate({**definition.get("Properties", {}), **policies}))
