"""Applies a saved plan, if planning again gives the same one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.drift import Finding
from cdk_settle_handlers.deployed.driver import Progress, silently
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.repair import fix
from cdk_settle_handlers.deployed.stacks import DeployedStack

from . import staleness
from .digests import digest
from .model import Action, Plan
from .planner import make_plan

_CERTAIN = (Action.CREATE, Action.UPDATE, Action.REPLACE)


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
    fixed = []
    if any(drifted.values()):
        # The handler would refuse a resource that has lost a marker.
        fixed += fix(account, drift.detect(account, approved.stack), progress, approved=drifted, markers_only=True)
    deploy()
    # `cdk` deletes a stack that has no resources left.
    stack = DeployedStack.find(account, approved.stack)
    if stack is None:
        return Applied(mended=fixed)
    report = drift.survey(account, stack)
    fixed += fix(account, report, progress, approved=drifted)
    _check_it_was_not_skipped(account, approved, artifact)
    return Applied(mended=fixed, remaining=[finding for finding in report.findings if finding not in fixed])


def _check_it_was_not_skipped(account: Account, approved: Plan, artifact: StackArtifact) -> None:
    """A template that is as deployed may be skipped, though a weak reference in it has moved."""

    def certain(plan: Plan) -> list[str]:
        return [entry.address for entry in plan.changes if entry.action in _CERTAIN]

    was_unchanged = approved.observed.get(f"stack {approved.stack}", {}).get("template") == digest(artifact.template)
    if was_unchanged and certain(approved) and (left := certain(make_plan(account, artifact))):
        raise CommandError(
            f"the deploy did not change {', '.join(left)}, since the template is as it was. "
            "Plan again with `-c settle:reconcile=<a new value>`."
        )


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
