"""Fixes drift in place. It never creates or replaces, and changes only what was shown first or is known to be safe."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from ..kinds import KINDS
from ..model import markers
from ..model.changes import STATUS_REPAIR_PATH, TAGS, Change
from ..runtime.converge import settle
from ..runtime.decision import WriteSituation, WriteVerdict
from ..runtime.errors import TerminalError
from ..runtime.finding import completed_normally
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending
from ..runtime.plan import not_owned_error
from ..runtime.selection import SelectedChanges, describe_loss, select, verdict_on
from ..runtime.teardown import restore_markers
from .account import Account
from .drift import Examined, Finding, Problem, Report
from .driver import Job, Progress, drive, drive_until, silently
from .stacks import DeployedStack


def fix(
    account: Account,
    report: Report,
    progress: Progress = silently,
    *,
    approved: Mapping[str, Collection[str]] | None = None,
    markers_only: bool = False,
) -> list[Finding]:
    """Returns the findings that were fixed. `approved` limits the work to these paths, by address."""
    jobs, fixed = [], []
    for resource in report.resources:
        findings = [
            finding
            for finding in resource.findings
            if finding.mendable
            and (finding.problem is Problem.MARKERS or not markers_only)
            and (approved is None or _paths(finding) <= set(approved.get(finding.address, ())))
        ]
        if findings:
            jobs.append(_job(resource, findings))
            fixed += findings
    drive(account, jobs, progress)
    return fixed


class Unattended:
    """The part of one resource's drift that may be repaired while nobody watches."""

    def __init__(self, resource: Examined) -> None:
        self._resource = resource
        fixable = {path for finding in resource.findings if finding.mendable for path in _paths(finding)}
        objections = {change.path: self._objection(change) for change in resource.changes if change.path in fixable}
        if obstacle := self._obstacle():
            objections = dict.fromkeys(fixable, obstacle)
        self.withheld = {path: why for path, why in objections.items() if why}
        """Why a difference is left as it is, by its path."""
        self.has_work = bool(fixable - self.withheld.keys())

    @property
    def job(self) -> Job:
        declaration = self._resource.declaration
        return Job(declaration.address, self._resource.manager, partial(_step, declaration.stack, self._settle))

    def _settle(self, manager: AnyManager, live: Live) -> Pending | Done:
        if not any(one.mendable and one.problem is Problem.CHANGED for one in self._resource.findings):
            return Done(note=f"{live.name} has its markers again")
        return settle(manager, live, self._select)

    def _select(self, manager: AnyManager, live: Live) -> SelectedChanges:
        """Asked anew at each step: a group that was too small a moment ago may be too large now."""
        selection = select(manager, live, WriteSituation.DRIFT_CHECK)
        selection.withheld += [change for change in selection.to_make if self._objection(change)]
        selection.to_make = [change for change in selection.to_make if not self._objection(change)]
        return selection

    def _objection(self, change: Change) -> str | None:
        """Beyond what the runtime never allows here, a kind lists the repairs that are known to be harmless."""
        manager, live = self._resource.manager, self._resource.live
        if live and verdict_on(manager, live, change, WriteSituation.DRIFT_CHECK) is not WriteVerdict.ALLOW:
            return describe_loss(change)
        if change.refusal or change.field == TAGS:
            return change.refusal
        why: str | None = KINDS[manager.model.type_name].load("repairs:reason_not_to_repair")(change, manager.desired)
        return why

    def _obstacle(self) -> str | None:
        stack, live = self._resource.declaration.stack, self._resource.live
        if stack.status.endswith("_FAILED"):
            return f"the stack is {stack.status}, so its declaration may be half applied"
        if live and markers.STACK not in live.tags:
            return f"the permission to write rests on the tag {markers.STACK}"
        return None


def fix_unattended(account: Account, repairs: Sequence[Unattended], *, until: float) -> dict[str, str]:
    """Returns what there is to tell, by address. What is unfinished at that time is left to AWS, or to the next run."""
    ended = drive_until(until, account, [one.job for one in repairs], silently)
    return {
        job.label: one.notice if isinstance(one, Done) else f"The repair failed: {one.reason}" for job, one in ended
    }


def _paths(finding: Finding) -> set[str]:
    return {difference.path for difference in finding.differences}


def _job(resource: Examined, findings: Collection[Finding]) -> Job:
    settings = {path for finding in findings if finding.problem is Problem.CHANGED for path in _paths(finding)}
    confirmed = {path for finding in findings for path in finding.losses}
    work = partial(_step, resource.declaration.stack, partial(_settle_as_shown, settings, confirmed))
    return Job(resource.declaration.address, resource.manager, work)


def _step(
    stack: DeployedStack, fix_settings: Callable[[AnyManager, Live], Pending | Done], manager: AnyManager
) -> Pending | Done:
    # On every step: the changes of a deploy that has come between would be taken for drift.
    stack.check_idle()
    live = manager.observe(str(manager.request.physical_id))
    if live is None or live.is_deleting_or_deleted:
        if remains := completed_normally(manager, live):
            return Done(note=str(remains))
        raise TerminalError(f"{live or 'it disappeared'}. Run `cdk-settle drift {stack.name}` to see what to do.")
    if manager.request.owner.lacks_some_marker_tags(live.tags):
        return restore_markers(manager, live)
    if not manager.request.owner.owns(live.tags):
        raise not_owned_error(manager, live)
    return fix_settings(manager, live)


def _settle_as_shown(
    settings: Collection[str], confirmed: Collection[str], manager: AnyManager, live: Live
) -> Pending | Done:
    def as_shown(manager: AnyManager, live: Live) -> SelectedChanges:
        selection = select(manager, live, WriteSituation.RECONCILE, confirmed)
        if unseen := [
            change.path for change in selection.to_make if change.path not in (*settings, STATUS_REPAIR_PATH)
        ]:
            raise TerminalError(f"{', '.join(unseen)} changed after the drift was shown. Run the command again.")
        return selection

    return settle(manager, live, as_shown) if settings else Done(note=f"{live.name} has its markers again")
