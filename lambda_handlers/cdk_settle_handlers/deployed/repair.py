"""Fixes the drift that a user has approved, in place, and never creates or replaces a resource."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial

from ..model.changes import STATUS_FIELD_NAME
from ..runtime.converge import update_until_as_declared
from ..runtime.decision import WriteTrigger
from ..runtime.errors import TerminalError
from ..runtime.finding import resource_if_auto_terminated
from ..runtime.live import LiveResource
from ..runtime.manager import AnyResourceManager
from ..runtime.outcomes import RequestPending, RequestSucceeded
from ..runtime.plan import not_owned_error
from ..runtime.selection import SelectedChanges, select_changes_to_apply
from ..runtime.teardown import restore_marker_tags
from .account import Account
from .findings import DriftFinding, DriftProblem, DriftReport, ResourceDrift
from .stacks import DeployedStack
from .step_runner import ProgressCallback, ResourceOperation, ignore_progress, run_resource_operations


def fix_drift(
    account: Account,
    report: DriftReport,
    progress: ProgressCallback = ignore_progress,
    *,
    approved: Mapping[str, Collection[str]] | None = None,
    markers_only: bool = False,
) -> list[DriftFinding]:
    """Repair drift, and return the findings that were fixed. `approved` lists each resource's paths to repair."""
    jobs, fixed = [], []
    for resource in report.resources:
        findings = [
            finding
            for finding in resource.findings
            if finding.is_fixable
            and (finding.problem is DriftProblem.MARKERS or not markers_only)
            and (approved is None or drifted_property_paths(finding) <= set(approved.get(finding.address, ())))
        ]
        if findings:
            jobs.append(_drift_repair_job(resource, findings))
            fixed += findings
    run_resource_operations(account, jobs, progress)
    return fixed


def drifted_property_paths(finding: DriftFinding) -> set[str]:
    return {difference.path for difference in finding.differences}


def _drift_repair_job(resource: ResourceDrift, findings: Collection[DriftFinding]) -> ResourceOperation:
    settings = {
        path
        for finding in findings
        if finding.problem is DriftProblem.CHANGED
        for path in drifted_property_paths(finding)
    }
    confirmed = {path for finding in findings for path in finding.losses}
    work = partial(run_drift_repair_step, resource.declaration.stack, partial(_fix_approved_drift, settings, confirmed))
    return ResourceOperation(resource.declaration.address, resource.manager, work)


def run_drift_repair_step(
    stack: DeployedStack,
    fix_settings: Callable[[AnyResourceManager, LiveResource], RequestPending | RequestSucceeded],
    manager: AnyResourceManager,
) -> RequestPending | RequestSucceeded:
    # Check on every step, since the changes of a deploy that has started meanwhile would look like drift.
    stack.check_idle()
    live = manager.describe_one(str(manager.request.physical_id))
    if live is None or live.is_deleting_or_deleted:
        if remains := resource_if_auto_terminated(manager, live):
            return RequestSucceeded(note=str(remains))
        raise TerminalError(f"{live or 'it disappeared'}. Run `cdk-settle drift {stack.name}` to see what to do.")
    if manager.request.owner.lacks_some_marker_tags(live.tags):
        return restore_marker_tags(manager, live)
    if not manager.request.owner.owns(live.tags):
        raise not_owned_error(manager, live)
    return fix_settings(manager, live)


def _fix_approved_drift(
    settings: Collection[str], confirmed: Collection[str], manager: AnyResourceManager, live: LiveResource
) -> RequestPending | RequestSucceeded:
    def select_approved(manager: AnyResourceManager, live: LiveResource) -> SelectedChanges:
        selection = select_changes_to_apply(manager, live, WriteTrigger.RECONCILE, confirmed)
        if unseen := [
            change.path for change in selection.to_apply if change.path not in (*settings, STATUS_FIELD_NAME)
        ]:
            raise TerminalError(f"{', '.join(unseen)} changed after the drift was shown. Run the command again.")
        return selection

    return (
        update_until_as_declared(manager, live, select_approved)
        if settings
        else RequestSucceeded(note=f"{live.name} has its markers again")
    )
