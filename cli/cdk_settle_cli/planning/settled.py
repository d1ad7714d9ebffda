"""The plan for one of our resources. The engine's verdict decides it, as it will in the deploy."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cdk_settle_handlers.engine import markers, verdict
from cdk_settle_handlers.engine.kind import Kind, Live, Phase
from cdk_settle_handlers.engine.markers import Owner
from cdk_settle_handlers.engine.outcomes import Refused, TryLater
from cdk_settle_handlers.engine.schema import UNKNOWN, Invalid, Values, is_known, wire_name
from cdk_settle_handlers.engine.spec import Prop, Spec
from cdk_settle_handlers.kinds import kind_for

from .. import values
from ..account import Account
from ..difference import Difference
from ..drift import Examined, Finding, Problem, has_lost_a_marker
from .model import Action, Entry


@dataclass
class Proposal:
    """A declaration in the new template. `deployed` is None if the stack does not have it yet."""

    account: Account
    address: str
    type: str
    owner: Owner
    wire: Values
    deployed: Examined | None
    sends_request: bool
    """Whether CloudFormation will call the handler. It does not for drift alone."""
    seen: Live | None = None
    """The live resource that the verdict was about."""

    def entries(self) -> list[Entry]:
        findings = self._findings
        if not self.sends_request:
            return [_of_drift(finding) for finding in findings]
        try:
            entry = self._judge()
        except (Invalid, Refused, TryLater) as refusal:
            entry = self._entry(Action.REFUSE, reason=str(refusal))
        rivals = [_of_drift(finding) for finding in findings if finding.problem is Problem.CLAIMANTS]
        if entry is None:
            return [_of_drift(finding, by_handler=True) for finding in findings]
        if entry.action in (Action.UPDATE, Action.MAY_UPDATE, Action.MAY_REPLACE, Action.REPLACE):
            mendable = [finding for finding in findings if finding.mendable]
            lost = [one for finding in mendable if finding.problem is Problem.MARKERS for one in finding.differences]
            drifted = [one.path for finding in mendable for one in finding.differences]
            entry = replace(entry, differences=[*entry.differences, *lost], drifted=drifted)
        return [entry, *rivals]

    @property
    def _spec(self) -> Spec:
        return kind_for(self.type).spec

    @cached_property
    def _before(self) -> Values | None:
        return values.read(self._spec, self.deployed.declaration.wire) if self.deployed else None

    @cached_property
    def _after(self) -> Values:
        return self._spec.decode(values.without_dynamic_references(self.wire))

    @cached_property
    def _redeclared(self) -> list[Prop]:
        """A dynamic reference that is spelt as before counts as unchanged."""
        if self.deployed is None or self._before is None:
            return [prop for prop in self._spec.props if self._after[prop.name] != prop.default]
        wire = self.deployed.declaration.wire
        return [
            prop
            for prop in self._spec.props
            if wire.get(wire_name(prop.name)) != self.wire.get(wire_name(prop.name))
            and (self._before[prop.name] != self._after[prop.name] or not is_known(self._after[prop.name]))
        ]

    def _judge(self) -> Entry | None:
        if self._after["adopt"] is UNKNOWN and (
            self.deployed is None or self._spec.by_name["adopt"] in self._redeclared
        ):
            return self._entry(Action.ADOPT, self._declared(), reason="what it adopts is only known after the deploy.")
        kind = self._kind()
        found = verdict.judge_observed(kind, self._held)
        live = self.seen = found.live
        if found.action in (verdict.Action.CREATE, verdict.Action.REPLACE) or live is None:
            _check_name_is_free(kind)
            if live:
                return self._entry(Action.REPLACE, self._declared(), forcing=list(found.forcing), reason=_drained(live))
            gone = "the one that the stack held is gone." if self.deployed else None
            return replace(self._entry(Action.CREATE, self._declared(), reason=gone), id=None)
        changed = self._declared() if found.action is verdict.Action.LEAVE else self._in_place(kind, live)
        doubtful = [prop.label for prop in self._redeclared if self._may_force(prop, kind.desired)]
        if found.action is verdict.Action.ADOPT:
            doubt = f"it will be refused unless {', '.join(doubtful)} turns out as it was made." if doubtful else None
            return replace(self._entry(Action.ADOPT, changed, reason=doubt), id=live.id)
        if doubtful:
            return self._entry(Action.MAY_REPLACE, changed, forcing=doubtful)
        if not self._redeclared:
            return None  # Only the reconcile nonce has changed, so there is nothing but drift.
        return self._entry(Action.MAY_UPDATE if all(one.unknown for one in changed) else Action.UPDATE, changed)

    def _kind(self) -> Kind:
        reader = self.account.kind(self.type)
        live = self._held
        if not is_known(self._after) and isinstance(self._after["adopt"], str):
            live = verdict.find_adoptee(reader, self._after["adopt"])
        before = self._before and values.assuming_unchanged(self._before, reader, live)
        after = values.assuming_unchanged(self._after, reader, live, before)
        return self.account.kind(self.type, self.owner, after, physical_id=self._physical_id, previous=before)

    @property
    def _held(self) -> Live | None:
        """As the handler will find it: `apply` restores a lost marker before it deploys."""
        live = self.deployed.live if self.deployed else None
        return (
            replace(live, tags={**live.tags, **self.owner.tags})
            if live and has_lost_a_marker(self.owner, live)
            else live
        )

    def _in_place(self, kind: Kind, live: Live) -> list[Difference]:
        if live.phase is Phase.FAILED:
            raise Refused(f"{live}, and cannot be mended. Delete it, or replace it under a new name.")
        changes = list(values.certain(verdict.differences(kind, live), self._spec, values.unknown_paths(self._after)))
        for change in changes:
            if change.refusal:
                raise Refused(f"{change.path} cannot change on {live.name}: {change.refusal}")
        # Markers that follow from the declaration are bookkeeping.
        drifted = {one.path for finding in self._findings for one in finding.differences}
        shown = [Difference.of(one) for one in changes if one.key not in markers.MARKER_KEYS or one.path in drifted]
        covered = {one.path for one in shown} | {change.prop for change in changes if change.prop != "tags"}
        rest = (one for one in self._declared() if one.unknown or one.path not in covered)
        # An adoptee has no earlier declaration to compare with.
        return [*shown, *(one for one in rest if self.deployed or one.unknown)]

    def _declared(self) -> list[Difference]:
        """The new declaration against the deployed one."""
        return [one for prop in self._redeclared for one in self._compare(prop)]

    def _compare(self, prop: Prop) -> Iterator[Difference]:
        before, after = self._before[prop.name] if self._before else None, self._after[prop.name]
        if prop.name == "tags" and isinstance(after, Mapping) and isinstance(before := before or {}, Mapping):
            for key in {**before, **after}:
                if before.get(key) != after.get(key) or not is_known(after.get(key)):
                    yield Difference.between(f"tags.{key}", before.get(key), after.get(key))
        else:
            yield Difference.between(prop.name, before, after, hidden=prop.secret)

    def _may_force(self, prop: Prop, assumed: Values) -> bool:
        value = self._after[prop.name]
        if is_known(value):
            return False
        if prop.name == self._spec.name_prop:
            return True
        if value is UNKNOWN and isinstance(assumed[prop.name], Mapping | int):
            return bool(prop.replaces)  # Whether these replace hangs on the very value.
        return prop in self._spec.forcing(assumed, {**assumed, prop.name: value})

    @property
    def _findings(self) -> list[Finding]:
        return self.deployed.findings if self.deployed else []

    @property
    def _physical_id(self) -> str | None:
        return self.deployed.declaration.resource.physical_id if self.deployed else None

    def _entry(self, action: Action, differences: Sequence[Difference] = (), **details: Any) -> Entry:
        return Entry(self.address, self.type, action, self._physical_id, list(differences), **details)


def _drained(live: Live) -> str | None:
    """Without a count, which could move between the plan and its apply."""
    has_services = live.described.get("activeServicesCount")
    return (
        f"services that are still in {live.name} by then are deleted with it, if it may drain."
        if has_services
        else None
    )


def removal(deployed: Examined, *, retained: bool) -> Entry:
    declaration, live = deployed.declaration, deployed.live
    action, reason = Action.DELETE, _drained(live) if live else None
    if live is None or live.is_leaving:
        action, reason = Action.FORGET, "it is already gone."
    elif retained:
        action, reason = Action.RETAIN, "it stays, as an orphan."
    elif not declaration.owner.owns(live.tags):
        action, reason = Action.FORGET, "it does not carry this stack's markers, and is left alone."
    elif declaration.wire.get(wire_name("adopt")) or markers.is_on_loan(live.tags):
        action, reason = Action.RELEASE, "it was only adopted, so it stays and loses its markers."
    return Entry(
        declaration.address, declaration.resource.type, action, declaration.resource.physical_id, reason=reason
    )


def with_policies(
    entries: list[Entry], deployed: Examined, changed: Sequence[Difference], *, retains_old: bool
) -> list[Entry]:
    """Add what the removal policies mean. CloudFormation applies those itself, without the handler."""
    if not entries or entries[0].action in (Action.MEND, Action.DRIFT):
        address, held = deployed.declaration.address, deployed.declaration.resource
        return (
            [Entry(address, held.type, Action.UPDATE, held.physical_id, list(changed)), *entries]
            if changed
            else entries
        )
    first = replace(entries[0], differences=[*entries[0].differences, *changed])
    if first.action is Action.REPLACE and retains_old:
        first = replace(first, reason="the old one is retained, as an orphan.")
    return [first, *entries[1:]]


def hiding(entry: Entry, wire_names: Collection[str]) -> Entry:
    """The entry without the values of these properties."""
    differences = [
        Difference(one.path, hidden=True, unknown=one.unknown)
        if wire_name(values.property_of(one.path)) in wire_names
        else one
        for one in entry.differences
    ]
    return replace(entry, differences=differences)


def _of_drift(finding: Finding, *, by_handler: bool = False) -> Entry:
    """The handler mends even a resource that has a dynamic reference, which the command cannot."""
    entry = Entry(finding.address, finding.type, Action.MEND, finding.id, finding.differences)
    if finding.mendable or (by_handler and finding.problem is Problem.CHANGED):
        return replace(entry, drifted=[one.path for one in finding.differences])
    reason = f"{finding.summary.rstrip('.')}. {finding.advice or ''}".strip()
    return replace(entry, action=Action.DRIFT, reason=reason, command=finding.command)


def _check_name_is_free(kind: Kind) -> None:
    if kind.spec.unique_names and kind.fixed_name:
        for namesake in kind.named(kind.fixed_name):
            if not namesake.is_leaving:
                raise verdict.not_ours(kind, namesake)
