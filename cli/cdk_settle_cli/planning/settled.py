"""The plan for one of our resources. The runtime decides it, as it will in the deploy."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cdk_settle_handlers.deployed import values
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.difference import Difference
from cdk_settle_handlers.deployed.drift import Examined, Finding, Problem
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model import markers
from cdk_settle_handlers.model.changes import Change
from cdk_settle_handlers.model.fields import Field, wire_name
from cdk_settle_handlers.model.ignored import ignored_fields
from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.model.types import Invalid, Values
from cdk_settle_handlers.model.unknown import Unknown, is_known
from cdk_settle_handlers.runtime import plan as runtime_plan
from cdk_settle_handlers.runtime.decision import WriteSituation
from cdk_settle_handlers.runtime.errors import TerminalError, TryLater
from cdk_settle_handlers.runtime.finding import find_by_name
from cdk_settle_handlers.runtime.live import Live, Phase
from cdk_settle_handlers.runtime.manager import AnyManager
from cdk_settle_handlers.runtime.ownership import Owner
from cdk_settle_handlers.runtime.removal_rules import find_dependent_work
from cdk_settle_handlers.runtime.replacement import lost_settings_notice
from cdk_settle_handlers.runtime.selection import SelectedChanges, describe_loss, select

from . import causes
from .model import Action, Entry
from .removals import removal, waits
from .symbols import is_fresh


@dataclass
class Proposal:
    """A declaration in the new template. `deployed` is None if the stack does not have it yet."""

    account: Account
    address: str
    type_name: str
    owner: Owner
    wire: Values
    deployed: Examined | None
    sends_request: bool
    """Whether CloudFormation will call the handler. It does not for drift alone."""
    unread: Callable[[str], Collection[str]]
    """The fields of a live resource that could not be read, by its id."""
    withheld: Collection[str] = ()
    """The paths of the drift that the deploy leaves as it is."""
    remarks: Sequence[str] = ()
    seen: Live | None = None
    """The live resource that the plan is about."""

    def entries(self) -> list[Entry]:
        findings = self._findings
        if not self.sends_request:
            return [*(_of_drift(finding) for finding in findings), *self._retiring]
        try:
            entry = self._plan()
        except (Invalid, TerminalError, TryLater) as refusal:
            entry = self._entry(Action.REFUSE, reason=str(refusal))
        rivals = [
            _of_drift(finding) for finding in findings if finding.problem in (Problem.CLAIMANTS, Problem.RETIRING)
        ]
        if entry is None:
            return [*(_of_drift(finding, by_handler=True) for finding in findings), *self._retiring]
        if entry.action in (Action.UPDATE, Action.MAY_UPDATE, Action.MAY_REPLACE, Action.REPLACE):
            fixable = [finding for finding in findings if finding.mendable]
            lost = [one for finding in fixable if finding.problem is Problem.MARKERS for one in finding.differences]
            drifted = [one.path for finding in fixable for one in finding.differences if one.path not in self.withheld]
            entry = replace(entry, differences=[*entry.differences, *lost], drifted=drifted)
        is_superseded = entry.action is Action.ADOPT and entry.id not in (None, self._physical_id)
        return [entry, *(self._leaving if is_superseded else []), *rivals, *self._retiring]

    @property
    def _retiring(self) -> list[Entry]:
        """Those that are no finding yet."""
        if self.deployed is None:
            return []
        recent = (live for live in self.deployed.retiring if live.id not in self.deployed.overdue)
        why = "was replaced by an earlier deploy, and is deleted once its work has ended."
        return [
            Entry(self.address, self.type_name, Action.RETIRING, one.id, reason=f"{one.name} {why}") for one in recent
        ]

    @property
    def _model(self) -> type[ResourceModel]:
        return KINDS[self.type_name].model

    @cached_property
    def _before(self) -> ResourceModel | None:
        return values.read(self._model, self.deployed.declaration.wire) if self.deployed else None

    @cached_property
    def _after(self) -> ResourceModel:
        return self._model.decode(values.without_dynamic_references(self.wire))

    @cached_property
    def _redeclared(self) -> list[Field[Any]]:
        """A dynamic reference that is spelt as before counts as unchanged."""
        if self.deployed is None or self._before is None:
            return [prop for prop in self._model.fields.values() if self._after[prop.name] != prop.default]
        wire = self.deployed.declaration.wire
        return [
            prop
            for prop in self._model.fields.values()
            if wire.get(prop.wire_name) != self.wire.get(prop.wire_name)
            and (self._before[prop.name] != self._after[prop.name] or not is_known(self._after[prop.name]))
        ]

    def _plan(self) -> Entry | None:
        if not is_known(self._after.adopt) and self._model.fields["adopt"] in self._redeclared:
            reason = "what it adopts is only known after the deploy."
            reason += " If that is another, the stack lets go of the one that it holds." if self.deployed else ""
            return replace(self._entry(Action.ADOPT, self._against({}), reason=reason), id=None)
        manager = self._manager()
        found = runtime_plan.plan_observed(manager, self._held)
        live = self.seen = found.live
        if found.action in (runtime_plan.Action.CREATE, runtime_plan.Action.REPLACE) or live is None:
            _check_name_is_free(manager)
            if live:
                changed = self._against(self._actual(manager, live))
                return self._replacement(Action.REPLACE, changed, found.forcing, self._left_behind(manager, live))
            gone = "the one that the stack held is gone." if self.deployed else None
            return replace(self._entry(Action.CREATE, self._against({}), reason=gone), id=None)
        has_ended = found.action is runtime_plan.Action.LEAVE
        changed, changes = (self._against(self._before or {}), []) if has_ended else self._in_place(manager, live)
        keys = causes.sentences(
            *causes.in_keys(self._redeclared if self._before else [], self._before or {}, self._after, changes),
            *self.remarks,
        )
        doubtful = [prop.label for prop in self._redeclared if self._may_force(prop, manager.desired)]
        if found.action is runtime_plan.Action.ADOPT:
            doubt = f"it will be refused unless {', '.join(doubtful)} turns out as it was made." if doubtful else None
            told = causes.sentences(doubt, *causes.of_adoption(manager), keys)
            return replace(self._entry(Action.ADOPT, changed, reason=told), id=live.id)
        if doubtful:
            return self._replacement(Action.MAY_REPLACE, changed, doubtful, self._left_behind(manager, live))
        if ending := [one.path for one in changes if one.ends_resource]:
            why = f"with this {', '.join(ending)}, {live.name} ends once it is idle."
            return self._entry(Action.DELETE, changed, reason=causes.sentences(why, keys))
        if not self._redeclared:
            return None  # Only the reconcile nonce has changed, so there is nothing but drift.
        action = Action.MAY_UPDATE if all(one.unknown for one in changed) else Action.UPDATE
        return self._entry(action, changed, reason="it has ended, and is not run again." if has_ended else keys)

    def _left_behind(self, manager: AnyManager, live: Live) -> str | None:
        return causes.sentences(lost_settings_notice(manager, live), _dependence(manager, live, is_replaced=True))

    def _replacement(
        self, action: Action, changed: Sequence[Difference], forcing: Sequence[str], lost: str | None
    ) -> Entry:
        keys = causes.in_keys(self._redeclared, self._before or {}, self._after)
        reason = causes.sentences(*keys, lost, *(entry.reason for entry in self._leaving))
        shown = {one.path for one in changed}
        mismatches = (finding for finding in self._findings if finding.problem is Problem.CREATE_ONLY)
        unchanged = [one for finding in mismatches for one in finding.differences if one.path not in shown]
        return self._entry(action, [*changed, *unchanged], forcing=list(forcing), reason=reason)

    @property
    def _leaving(self) -> list[Entry]:
        """What becomes of the one that the stack holds, once another has taken its place."""
        if self.deployed is None or self.deployed.live is None or self.deployed.live.is_deleting_or_deleted:
            return []
        return [removal(replace(self.deployed, live=self._held), retained=self._retains, successor=self._after)]

    @property
    def _retains(self) -> bool:
        return bool(self.wire.get("UpdateReplacePolicy") == "Retain")

    def _manager(self) -> AnyManager:
        reader = self.account.manager(self.type_name, self.owner)
        live = self._held
        if not is_known(self._after) and isinstance(self._after.adopt, str):
            live = runtime_plan.find_resource_to_adopt(reader, self._after.adopt)
        before = values.assuming_unchanged(self._before, reader, live) if self._before else None
        # Any stand-in for a generated id gets the plan that the id itself will.
        fresh = {
            prop.name: values.printable(self._after[prop.name])
            for prop in self._model.fields.values()
            if prop.may_replace and is_fresh(self._after[prop.name])
        }
        after = values.assuming_unchanged({**self._after, **fresh}, reader, live, before)
        return self.account.manager(
            self.type_name,
            self.owner,
            after,
            physical_id=self._physical_id,
            previous=before,
            retains_replaced=self._retains,
        )

    @property
    def _held(self) -> Live | None:
        """As the handler will find it: `apply` restores a lost marker before it deploys."""
        live = self.deployed.live if self.deployed else None
        return (
            replace(live, tags={**live.tags, **self.owner.tags})
            if live and self.owner.lacks_some_marker_tags(live.tags)
            else live
        )

    def _in_place(self, manager: AnyManager, live: Live) -> tuple[list[Difference], list[Change]]:
        if live.phase is Phase.FAILED:
            raise TerminalError(f"{live}, and cannot be repaired. Delete it, or replace it under a new name.")
        unknown = values.unknown_paths(self._after)

        def is_read(change: Change) -> bool:
            return change.field not in self.unread(live.id)

        def is_certain(change: Change) -> bool:
            return is_read(change) and any(values.certain([change], self._model, unknown))

        selection = select(manager, live, WriteSituation.UPDATE, among=is_certain)
        assumed = [one for one in (*selection.to_make, *selection.awaiting_work, *selection.left_alone) if is_read(one)]
        changes = [*selection.to_make, *selection.awaiting_work]
        self.withheld = [one.path for one in selection.withheld]
        self.remarks = [*_remarks(manager, selection), *filter(None, [_dependence(manager, live, is_replaced=False)])]
        # Markers that follow from the declaration are bookkeeping.
        drifted = {one.path for finding in self._findings for one in finding.differences}
        shown = [Difference.of(one) for one in changes if one.key not in markers.MARKER_KEYS or one.path in drifted]
        covered = {one.path for one in shown} | {change.field for change in changes if change.field != "tags"}
        actual = {**self._actual(manager, live), **{one.field: one.live for one in assumed if one.key is None}}
        rest = (one for one in self._against(actual) if one.unknown or one.path not in covered)
        rest = (one for one in rest if values.field_of(one.path) not in ignored_fields(manager.desired))
        # An adoptee has no earlier declaration to compare with.
        return [*shown, *(one for one in rest if self.deployed or one.unknown)], changes

    def _actual(self, manager: AnyManager, live: Live) -> Values:
        """What a live resource has, which is more than was declared: a generated name, AWS's choices, or drift."""
        findings = self._findings if live.id == self._physical_id else []
        drifted = {one.path: one.live for finding in findings for one in finding.differences}
        return {**(self._before or {}), **values.read_back(manager, live), **drifted}

    def _against(self, actual: Values) -> list[Difference]:
        """What is declared anew, beside these values."""
        return [one for prop in self._redeclared for one in self._compare(prop, actual.get(prop.name))]

    def _compare(self, prop: Field[Any], actual: Any) -> Iterator[Difference]:
        before, after = self._before[prop.name] if self._before else {}, self._after[prop.name]
        if prop.name == "tags" and isinstance(after, Mapping) and isinstance(before, Mapping):
            for key in {**before, **after}:
                if before.get(key) != after.get(key) or not is_known(after.get(key)):
                    yield Difference.between(f"tags.{key}", (actual or {}).get(key), after.get(key))
        else:
            yield Difference.between(prop.name, actual, after, hidden=prop.must_hide(actual, after))

    def _may_force(self, prop: Field[Any], assumed: ResourceModel) -> bool:
        value = self._after[prop.name]
        if is_known(value):
            return False
        if prop.name == self._model.name_field:
            return True
        if isinstance(value, Unknown) and isinstance(assumed[prop.name], Mapping | int):
            return bool(prop.may_replace)  # Whether these replace hangs on the very value.
        return prop in assumed.replace(**{prop.name: value}).fields_forcing_replacement(assumed)

    @property
    def _findings(self) -> list[Finding]:
        return self.deployed.findings if self.deployed else []

    @property
    def _physical_id(self) -> str | None:
        return self.deployed.declaration.resource.physical_id if self.deployed else None

    def _entry(self, action: Action, differences: Sequence[Difference] = (), **details: Any) -> Entry:
        return Entry(self.address, self.type_name, action, self._physical_id, list(differences), **details)


def _remarks(manager: AnyManager, selection: SelectedChanges) -> Iterator[str]:
    for change in (one for one in selection.to_make if one.loss):
        yield f"Note that {describe_loss(change)}."
    for change in selection.awaiting_work:
        if change.loss:
            yield f"For {change.path}, the deploy {waits(manager)} for {change.loss.what}, and is then refused."
    for change in selection.withheld:
        yield f"The drift of {change.path} stays, since {describe_loss(change)}."


def _dependence(manager: AnyManager, live: Live, *, is_replaced: bool) -> str | None:
    found = find_dependent_work(manager, live, is_replaced=is_replaced)
    return (
        f"{found}. If this deploy deletes that, the deploy {waits(manager)} for the work, and is then refused."
        if found
        else None
    )


def with_policies(entries: list[Entry], deployed: Examined, changed: Sequence[Difference]) -> list[Entry]:
    """Add the changes of the removal policies, which CloudFormation makes without the handler."""
    if not changed:
        return entries
    if entries and entries[0].action not in (Action.FIX, Action.DRIFT, Action.RETIRING):
        return [replace(entries[0], differences=[*entries[0].differences, *changed]), *entries[1:]]
    held = deployed.declaration.resource
    return [Entry(deployed.declaration.address, held.type, Action.UPDATE, held.physical_id, list(changed)), *entries]


def hiding(entry: Entry, wire_names: Collection[str]) -> Entry:
    """The entry without the values of these properties."""
    differences = [
        Difference(one.path, hidden=True, unknown=one.unknown)
        if wire_name(values.field_of(one.path)) in wire_names
        else one
        for one in entry.differences
    ]
    return replace(entry, differences=differences)


def _of_drift(finding: Finding, *, by_handler: bool = False) -> Entry:
    """The handler fixes even a resource that has a dynamic reference, which the command cannot."""
    entry = Entry(finding.address, finding.type, Action.FIX, finding.id, finding.differences)
    if finding.mendable or (by_handler and finding.problem is Problem.CHANGED):
        reason = "; ".join(finding.losses.values()) or None
        return replace(entry, drifted=[one.path for one in finding.differences], reason=reason)
    reason = f"{finding.summary.rstrip('.')}. {finding.advice or ''}".strip()
    return replace(entry, action=Action.DRIFT, reason=reason, command=finding.command)


def _check_name_is_free(manager: AnyManager) -> None:
    if manager.model.unique_names and manager.desired.fixed_name:
        for namesake in find_by_name(manager, manager.desired.fixed_name):
            if not namesake.is_deleting_or_deleted:
                raise runtime_plan.not_owned_error(manager, namesake)
