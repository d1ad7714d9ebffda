"""Applies a saved plan, if planning again gives the same one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from .. import drift
from ..account import Account
from ..drift import Finding
from ..driver import Progress, silently
from ..mending import mend
from ..stacks import DeployedStack
from . import staleness
from .assembly import StackArtifact
from .digests import digest
from .model import Action, Plan
from .planner import make_plan


@dataclass(frozen=True)
class Applied:
    objections: list[str] = field(default_factory=list)
    """Why nothing was written."""
    mended: list[Finding] = field(default_factory=list)
    remaining: list[Finding] = field(default_factory=list)


def apply(
    account: Account, approved: Plan, artifact: StackArtifact, deploy: Callable[[], None], progress: Progress = silently
) -> Applied:
    if objections := _objections(account, approved, artifact):
        return Applied(objections)
    drifted: defaultdict[str, list[str]] = defaultdict(list)
    for entry in approved.changes:
        drifted[entry.address] += entry.drifted
    mended = []
    if any(drifted.values()):
        # The handler would refuse a resource that has lost a marker.
        mended += mend(account, drift.detect(account, approved.stack), progress, approved=drifted, markers_only=True)
    deploy()
    # `cdk` deletes a stack that has no resources left.
    stack = DeployedStack.find(account, approved.stack)
    if stack is None:
        return Applied(mended=mended)
    report = drift.survey(account, stack)
    mended += mend(account, report, progress, approved=drifted)
    return Applied(mended=mended, remaining=[finding for finding in report.findings if finding not in mended])


def must_force(approved: Plan, artifact: StackArtifact) -> bool:
    """`cdk` skips a template that is as deployed, though a weak reference in it may have moved."""
    deployed = approved.observed.get(f"stack {approved.stack}", {}).get("template")
    needs_deploy = any(entry.action not in (Action.MEND, Action.DRIFT) for entry in approved.changes)
    return needs_deploy and deployed == digest(artifact.template)


def _objections(account: Account, approved: Plan, artifact: StackArtifact) -> list[str]:
    if approved.refusals:
        return [f"{entry.address}: the plan itself refuses it: {entry.reason}" for entry in approved.refusals]
    # Planning elsewhere, or in the middle of a deploy, would only bury the one difference that matters.
    here = {"account": account.id, "Region": account.region}
    there = {"account": approved.account, "Region": approved.region}
    if elsewhere := list(staleness.compare("the command", there, here)):
        return elsewhere
    stack = DeployedStack.find(account, approved.stack)
    if stack and stack.is_busy:
        return [f"stack {stack.name}: it is {stack.status}"]
    return staleness.differences(approved, make_plan(account, artifact))
