"""Mends drift in place. It never creates or replaces, and changes nothing that was not shown first."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial

from cdk_settle_handlers.engine.changes import HEALTH
from cdk_settle_handlers.engine.converge import SHOW_SECONDS, settle
from cdk_settle_handlers.engine.kind import Kind, Live, Phase
from cdk_settle_handlers.engine.outcomes import Done, Refused, Wait
from cdk_settle_handlers.engine.verdict import differences, not_ours

from .account import Account
from .drift import Examined, Finding, Problem, Report, has_lost_a_marker
from .driver import Job, Progress, drive, silently
from .stacks import DeployedStack


def mend(
    account: Account,
    report: Report,
    progress: Progress = silently,
    *,
    approved: Mapping[str, Collection[str]] | None = None,
    markers_only: bool = False,
) -> list[Finding]:
    """Returns the findings that were mended. `approved` limits the work to these paths, by address."""
    jobs, mended = [], []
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
            mended += findings
    drive(account, jobs, progress)
    return mended


def _paths(finding: Finding) -> set[str]:
    return {difference.path for difference in finding.differences}


def _job(resource: Examined, findings: Collection[Finding]) -> Job:
    settings = {path for finding in findings if finding.problem is Problem.CHANGED for path in _paths(finding)}
    return Job(resource.declaration.address, resource.kind, partial(_mend, resource.declaration.stack, settings))


def _mend(stack: DeployedStack, settings: Collection[str], kind: Kind) -> Wait | Done:
    # On every step: the changes of a deploy that has come between would be taken for drift.
    stack.check_idle()
    live = kind.observe(str(kind.request.physical_id))
    if live is None or live.is_leaving:
        if remains := kind.ran_its_course(live):
            return Done(note=str(remains))
        raise Refused(f"{live or 'it disappeared'}. Run `cdk-settle drift {stack.name}` to see what to do.")
    if not kind.request.owner.owns(live.tags):
        return _restore_markers(kind, live)
    if not settings:
        return Done(note=f"{live.name} has its markers again")
    if live.phase is Phase.STEADY:
        unseen = [change.path for change in differences(kind, live) if change.path not in (*settings, HEALTH)]
        if unseen:
            raise Refused(f"{', '.join(unseen)} changed after the drift was shown. Run the command again.")
    return settle(kind, live)


def _restore_markers(kind: Kind, live: Live) -> Wait:
    run, owner = kind.run, kind.request.owner
    if not has_lost_a_marker(owner, live):
        raise not_ours(kind, live)
    if not run.count("mark"):
        kind.tag(live, {key: value for key, value in owner.tags.items() if key not in live.tags})
        run.record("mark")
    if run.recently("mark", SHOW_SECONDS):
        return Wait(f"restoring the markers of {live.name}", 1)
    raise Refused(f"the markers written to {live.name} did not stay. Check what else manages its tags.")
