"""Compares what a deployed stack declares with the live cloud. Nothing here writes."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from itertools import chain
from typing import Any

from ..kinds import KINDS
from ..model import markers
from ..model.changes import STATUS_REPAIR_PATH, Change
from ..runtime.capabilities import EndsByItself, ReadsInBulk, ReportsOutsideChanges
from ..runtime.decision import WriteSituation, WriteVerdict
from ..runtime.errors import TerminalError, TryLater
from ..runtime.finding import completed_normally
from ..runtime.live import Live, Phase
from ..runtime.manager import AnyManager
from ..runtime.ownership import Owner
from ..runtime.plan import fields_forcing_replacement
from ..runtime.selection import describe_loss, differences, verdict_on
from . import values
from .account import Account
from .claimants import possible_duplicates
from .difference import Difference
from .errors import CommandError
from .stacks import Declaration, DeployedStack

DIFFERS = "it differs from its declaration"


RETIRING_HOURS = 24
"""A resource that retires for longer is reported, since it is billed beside its successor."""


class Problem(StrEnum):
    CHANGED = "changed"
    MISSING = "missing"
    MARKERS = "markers"
    CLAIMANTS = "claimants"
    CREATE_ONLY = "create-only"
    BROKEN = "broken"
    FAILED_WORK = "failed-work"
    RETIRING = "retiring"


@dataclass(frozen=True)
class Finding:
    address: str
    """The logical id, after those of the nested stacks that lead to it."""
    stack: str
    logical_id: str
    type: str
    id: str
    problem: Problem
    summary: str
    differences: list[Difference] = field(default_factory=list)
    claimants: list[str] = field(default_factory=list)
    mendable: bool = False
    advice: str | None = None
    command: str | None = None
    """The command that the advice refers to."""
    losses: dict[str, str] = field(default_factory=dict)
    """What fixing a difference would destroy, by its path."""


@dataclass(frozen=True)
class Examined:
    declaration: Declaration
    manager: AnyManager
    """Its request holds the declared values."""
    live: Live | None
    findings: list[Finding]
    unchecked: list[str]
    """Properties that hold a dynamic reference, whose deployed value CloudFormation does not tell."""
    notes: list[str]
    """What others have added to it. That is no drift."""
    changes: Sequence[Change] = ()
    """What its finding of changed settings stands for. These hold secret values."""
    retiring: Sequence[Live] = ()
    """What the address held earlier."""
    overdue: Sequence[str] = ()
    """The ids of those of them that have retired for so long that they are findings."""

    @property
    def differences(self) -> list[Difference]:
        return [difference for finding in self.findings for difference in finding.differences]


@dataclass(frozen=True)
class Report:
    stack: DeployedStack
    resources: list[Examined]

    @property
    def findings(self) -> list[Finding]:
        return [finding for resource in self.resources for finding in resource.findings]


def detect(account: Account, stack_name: str) -> Report:
    return survey(account, DeployedStack.require(account, stack_name))


def survey(account: Account, stack: DeployedStack) -> Report:
    if stack.was_never_made:
        raise CommandError(f"stack {stack.name} is {stack.status}, so there is nothing to compare. Deploy it first.")
    by_type: defaultdict[str, list[Declaration]] = defaultdict(list)
    for member in stack.family():
        for declaration in member.declarations.values():
            by_type[declaration.resource.type].append(declaration)
    examined = [one for type_name, declared in by_type.items() for one in _survey_kind(account, type_name, declared)]
    return Report(stack, sorted(examined, key=lambda one: one.declaration.address))


def examine(account: Account, declaration: Declaration) -> Examined:
    """One resource. Nothing else in the Region is read, so a second claimant of its address goes unseen."""
    reader, physical_id = account.manager(declaration.resource.type), declaration.resource.physical_id
    live = reader.observe(physical_id) if reader.model.is_id(physical_id) else None
    return _Examination(account, declaration, reader, live).result(claimants=())


def _survey_kind(account: Account, type_name: str, declarations: Sequence[Declaration]) -> Iterator[Examined]:
    reader = account.manager(type_name)
    ids = [one.resource.physical_id for one in declarations if reader.model.is_id(one.resource.physical_id)]
    found = {
        live.id: live
        for live in possible_duplicates(account, reader, ids, {one.owner.stack_id for one in declarations})
    }
    claims: defaultdict[Owner | None, list[Live]] = defaultdict(list)
    for live in found.values():
        if not live.is_deleting_or_deleted:
            claims[Owner.of(live.tags)].append(live)
    # What the listing left out has ended, or is too new to be listed.
    for live in sorted(reader.describe([one for one in ids if one not in found]), key=lambda live: live.exists):
        found[live.id] = live
    described = [found[one] for one in ids if one in found]
    held = {live.id: live for live in (reader.prefetch(described) if isinstance(reader, ReadsInBulk) else described)}
    for declaration in declarations:
        examination = _Examination(account, declaration, reader, held.get(declaration.resource.physical_id))
        yield examination.result(claims[declaration.owner])


class _Examination:
    def __init__(self, account: Account, declaration: Declaration, reader: AnyManager, live: Live | None) -> None:
        self._account, self._declaration, self._live = account, declaration, live
        self._notes: list[str] = []
        self._changes: list[Change] = []
        self._overdue: list[str] = []
        resource = declaration.resource
        declared = values.read(reader.model, declaration.wire)
        self._unknown = values.unknown_paths(declared)
        known = values.assuming_unchanged(declared, reader, live)
        self._manager = account.manager(
            resource.type, declaration.owner, known, physical_id=resource.physical_id, previous=known
        )

    def result(self, claimants: Sequence[Live]) -> Examined:
        others = [live for live in claimants if live.id != self._declaration.resource.physical_id]
        retiring = [live for live in others if markers.retiring_since(live.tags)]
        rivals = [live.id for live in others if live not in retiring]
        findings = [*self._of_the_held_one(), *self._of_rivals(rivals), *self._of_retiring(retiring)]
        return Examined(
            self._declaration,
            self._manager,
            self._live,
            findings,
            self._unknown,
            self._notes,
            self._changes,
            retiring,
            self._overdue,
        )

    def _of_retiring(self, retiring: Sequence[Live]) -> Iterator[Finding]:
        for live, since in ((live, since) for live in retiring if (since := markers.retiring_since(live.tags))):
            hours = (self._account.clock() - since.timestamp()) / 3600
            if hours < RETIRING_HOURS:
                self._notes.append(f"{live.id} was replaced, and is retiring until its work has ended")
                continue
            self._overdue.append(live.id)
            yield self._finding(
                Problem.RETIRING,
                f"{live.id} was replaced {hours:.0f} hours ago, and is still retiring",
                advice="It is deleted once it is idle. To see what it still has, and to end that now, run:",
                command=f"cdk-settle delete {live.id}",
            )

    def _of_the_held_one(self) -> Iterator[Finding]:
        manager, live, resource = self._manager, self._live, self._declaration.resource
        was_made = manager.model.is_id(resource.physical_id)
        is_as_intended = live and (not live.is_deleting_or_deleted or completed_normally(manager, live))
        if live and is_as_intended and isinstance(manager, EndsByItself) and (failure := manager.failed_work(live)):
            yield self._finding(Problem.FAILED_WORK, failure.what, advice=replace(failure, what="").text)
        if completed_normally(manager, live) if was_made else resource.status.endswith("_IN_PROGRESS"):
            return
        if live is None or live.is_deleting_or_deleted:
            first = "Remove adopt, then make a new one" if manager.desired.adopt else "Bring it back"
            summary = str(live) if live else "it no longer exists"
            yield self._finding(Problem.MISSING, summary, advice=f"{first} with:", command=self._redeploy)
            return
        if not manager.request.owner.owns(live.tags):
            yield (lost := self._of_markers(live))
            if not lost.mendable:
                return
        if live.phase is Phase.FAILED:
            yield self._finding(Problem.BROKEN, str(live), advice="Delete it, then run:", command=self._redeploy)
        elif forcing := self._create_only_mismatch(live):
            yield self._finding(
                Problem.CREATE_ONLY,
                f"it has another {', '.join(forcing)}, which cannot change in place",
                differences=self._read_back(live, forcing),
                advice="Declare what it has, or replace it under a new name.",
            )
        else:
            yield from self._of_settings(live)
            if isinstance(manager, ReportsOutsideChanges):
                yield from self._of_overrides(manager.overridden_settings(live))
                added = manager.added_parts(live)
                self._notes = [f"{one} was added outside the stack, and is left alone" for one in added]

    def _of_markers(self, live: Live) -> Finding:
        owner = self._declaration.owner
        wrong = [
            Difference(f"tags.{key}", live.tags.get(key), value)
            for key, value in owner.tags.items()
            if live.tags.get(key) != value
        ]
        if owner.lacks_some_marker_tags(live.tags):
            return self._finding(Problem.MARKERS, "it has lost a marker", differences=wrong, mendable=True)
        return self._finding(
            Problem.MARKERS,
            "its markers name another owner"
            if live.has_marker_tags
            else "it has no markers: it was released, or made anew",
            differences=wrong,
            advice=f"To take it back, deploy with adopt={live.id!r}. To let it go, remove the construct.",
        )

    def _create_only_mismatch(self, live: Live) -> tuple[str, ...]:
        if self._manager.model.unique_names:
            # Its ARN and its tags survive being made again by hand, so the fingerprint proves nothing.
            live = replace(live, tags={key: value for key, value in live.tags.items() if key != markers.FINGERPRINT})
        return fields_forcing_replacement(self._manager, live)

    def _read_back(self, live: Live, labels: Sequence[str]) -> list[Difference]:
        manager = self._manager
        actual = manager.model(**values.read_back(manager, live))
        return [
            Difference.between(prop.name, actual[prop.name], manager.desired[prop.name], hidden=prop.holds_secrets)
            for prop in manager.model.fields.values()
            if prop.label in labels and (prop.applies is None or prop.applies(manager.desired))
        ]

    def _of_settings(self, live: Live) -> Iterator[Finding]:
        try:
            changes = list(values.certain(differences(self._manager, live), self._manager.model, self._unknown))
        except (TerminalError, TryLater) as obstacle:
            yield self._finding(Problem.BROKEN, f"it cannot be compared: {obstacle}")
            return
        if not changes:
            return
        self._changes = changes
        forbidden = [
            one
            for one in changes
            if verdict_on(self._manager, live, one, WriteSituation.RECONCILE) is WriteVerdict.SKIP
        ]
        if forbidden:
            noun = self._manager.model.noun.split()[-1]
            advice = f"Fixing that could end a protected {noun}. Turn its protection off first, or declare what it has."
            differing = [Difference.of(change) for change in forbidden]
            yield self._finding(Problem.CHANGED, _where(forbidden), differences=differing, advice=advice)
        if not (changes := [change for change in changes if change not in forbidden]):
            return
        is_unhealthy = any(change.field == STATUS_REPAIR_PATH and change.live == live.state for change in changes)
        summary = str(live) if live.reason and is_unhealthy else _where(changes)
        finding = self._finding(Problem.CHANGED, summary, differences=[Difference.of(change) for change in changes])
        if refused := next((change for change in changes if change.refusal), None):
            yield replace(finding, advice=f"{refused.path} cannot change: {refused.refusal}")
        elif self._unknown:
            advice = "It has a dynamic reference, which only CloudFormation resolves. Fix it with:"
            yield replace(finding, advice=advice, command=self._redeploy)
        else:
            losses = {change.path: describe_loss(change) for change in changes if change.loss}
            yield replace(finding, mendable=True, losses=losses)

    def _of_overrides(self, overridden: Iterable[Change]) -> Iterator[Finding]:
        if changes := list(values.certain(overridden, self._manager.model, self._unknown)):
            advice = KINDS[self._declaration.resource.type].override_advice
            differing = [Difference.of(change) for change in changes]
            yield self._finding(Problem.CREATE_ONLY, _where(changes), differences=differing, advice=advice)

    def _of_rivals(self, claimants: Sequence[str]) -> Iterator[Finding]:
        held = self._declaration.resource.physical_id
        if rivals := sorted(set(claimants) - {held}):
            yield self._finding(
                Problem.CLAIMANTS,
                f"{', '.join(rivals)} also {'claims' if len(rivals) == 1 else 'claim'} this address",
                claimants=[held, *rivals],
                advice="Take its markers off with `cdk-settle release`, or delete it with:",
                command=f"cdk-settle delete {rivals[0]}",
            )

    @property
    def _redeploy(self) -> str:
        nonce = datetime.fromtimestamp(self._account.clock(), UTC).strftime("%Y%m%dT%H%M%S")
        return f"cdk deploy {shlex.quote(_name_in_app(self._declaration))} -c settle:reconcile={nonce}"

    def _finding(self, problem: Problem, summary: str, **details: Any) -> Finding:
        declaration, resource = self._declaration, self._declaration.resource
        where = (declaration.address, declaration.stack.name, resource.logical_id, resource.type, resource.physical_id)
        return Finding(*where, problem, summary, **details)


def _where(changes: Sequence[Change]) -> str:
    """The keys within a secret value can be shown, though the difference itself has no values."""
    keyed = [f"{change.path} ({', '.join(change.keys)})" for change in changes if change.keys]
    return DIFFERS + (f" in {', '.join(keyed)}" if keyed else "")


def _name_in_app(declaration: Declaration) -> str:
    """`cdk` selects a stack by its construct path, which differs from its name in a Stage or with `stack_name`."""
    name = Owner(declaration.stack.root_id, "").stack_name
    ids = declaration.construct_path.split("/")
    lengths = range(1, len(ids))
    by_name = (length for length in lengths if "-".join(ids[:length]) == name)
    # A logical id begins with the id of the construct that stands directly in the stack.
    by_address = (length for length in lengths if declaration.address.startswith(re.sub(r"[\W_]", "", ids[length])))
    return "/".join(ids[: next(chain(by_name, by_address), 1)]) or name
