"""Fixes the drift that a user has approved, in place. It never creates or replaces a resource."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial

from ..model.changes import STATUS_REPAIR_PATH
from ..runtime.converge import settle
from ..runtime.decision import WriteSituation
from ..runtime.errors import TerminalError
from ..runtime.finding import completed_normally
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending
from ..runtime.plan import not_owned_error
from ..runtime.selection import SelectedChanges, select
from ..runtime.teardown import restore_markers
from .account import Account
from .findings import DriftProblem, DriftReport, Finding, ResourceDrift
from .stacks import DeployedStack
from .step_runner import ProgressCallback, RuntimeJob, ignore_progress, run_jobs


def fix(
    account: Account,
    report: DriftReport,
    progress: ProgressCallback = ignore_progress,
    *,
    approved: Mapping[str, Collection[str]] | None = None,
    markers_only: bool = False,
) -> list[Finding]:
    """Return the findings that were fixed. `approved` limits the repair to these paths, by address."""
    jobs, fixed = [], []
    for resource in report.resources:
        findings = [
            finding
            for finding in resource.findings
            if finding.is_fixable
            and (finding.problem is DriftProblem.MARKERS or not markers_only)
            and (approved is None or drifted_paths(finding) <= set(approved.get(finding.address, ())))
        ]
        if findings:
            jobs.append(_repair_job(resource, findings))
            fixed += findings
    run_jobs(account, jobs, progress)
    return fixed


def drifted_paths(finding: Finding) -> set[str]:
    return {difference.path for difference in finding.differences}


def _repair_job(resource: ResourceDrift, findings: Collection[Finding]) -> RuntimeJob:
    settings = {
        path for finding in findings if finding.problem is DriftProblem.CHANGED for path in drifted_paths(finding)
    }
    confirmed = {path for finding in findings for path in finding.losses}
    work = partial(repair_step, resource.declaration.stack, partial(_fix_approved_settings, settings, confirmed))
    return RuntimeJob(resource.declaration.address, resource.manager, work)


def repair_step(
    stack: DeployedStack, fix_settings: Callable[[AnyManager, Live], Pending | Done], manager: AnyManager
) -> Pending | Done:
    # Check on every step, since the changes of a deploy that has started meanwhile would look like drift.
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


def _fix_approved_settings(
    settings: Collection[str], confirmed: Collection[str], manager: AnyManager, live: Live
) -> Pending | Done:
    def select_approved(manager: AnyManager, live: Live) -> SelectedChanges:
        selection = select(manager, live, WriteSituation.RECONCILE, confirmed)
        if unseen := [
            change.path for change in selection.to_make if change.path not in (*settings, STATUS_REPAIR_PATH)
        ]:
            raise TerminalError(f"{', '.join(unseen)} changed after the drift was shown. Run the command again.")
        return selection

    return settle(manager, live, select_approved) if settings else Done(note=f"{live.name} has its markers again")
