"""Applies a saved plan, if planning again gives the same result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.findings import DriftFinding
from cdk_settle_handlers.deployed.repair import fix_drift
from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.deployed.step_runner import ProgressCallback, ignore_progress

from . import staleness
from .digests import sha256_of_json
from .model import DeployPlan, PlanAction
from .planner import make_deploy_plan

_CREATE_UPDATE_REPLACE_ACTIONS = (PlanAction.CREATE, PlanAction.UPDATE, PlanAction.REPLACE)


@dataclass(frozen=True)
class ApplyPlanResult:
    refusal_reasons: list[str] = field(default_factory=list)
    """Why the plan was refused. If there is any reason, nothing was written."""
    fixed: list[DriftFinding] = field(default_factory=list)
    remaining: list[DriftFinding] = field(default_factory=list)


def apply_approved_plan(
    account: Account,
    approved: DeployPlan,
    artifact: StackArtifact,
    deploy: Callable[[], None],
    progress: ProgressCallback = ignore_progress,
) -> ApplyPlanResult:
    if refusal_reasons := _reasons_to_refuse_saved_plan(account, approved, artifact):
        return ApplyPlanResult(refusal_reasons)
    drifted: defaultdict[str, list[str]] = defaultdict(list)
    for entry in approved.changes:
        drifted[entry.address] += entry.drifted
    fixed = []
    if any(drifted.values()):
        # Restore missing marker tags first, since the provider refuses a resource without them.
        fixed += fix_drift(
            account, drift.detect_drift(account, approved.stack), progress, approved=drifted, markers_only=True
        )
    deploy()
    # `cdk` deletes a stack that has no resources left.
    stack = DeployedStack.find(account, approved.stack)
    if stack is None:
        return ApplyPlanResult(fixed=fixed)
    report = drift.detect_stack_drift(account, stack)
    fixed += fix_drift(account, report, progress, approved=drifted)
    _check_cdk_did_not_skip_deploy(account, approved, artifact)
    return ApplyPlanResult(fixed=fixed, remaining=[finding for finding in report.findings if finding not in fixed])


def _check_cdk_did_not_skip_deploy(account: Account, approved: DeployPlan, artifact: StackArtifact) -> None:
    """`cdk deploy` may skip an unchanged template, even if a value from Fn::GetStackOutput has changed."""

    def addresses_to_change(plan: DeployPlan) -> list[str]:
        return [entry.address for entry in plan.changes if entry.action in _CREATE_UPDATE_REPLACE_ACTIONS]

    was_unchanged = approved.observed.get(f"stack {approved.stack}", {}).get("template") == sha256_of_json(
        artifact.template
    )
    if (
        was_unchanged
        and addresses_to_change(approved)
        and (left := addresses_to_change(make_deploy_plan(account, artifact)))
    ):
        raise CommandError(
            f"the deploy did not change {', '.join(left)}, since the template is as it was. "
            "Plan again with `-c settle:reconcile=<a new value>`."
        )


def _reasons_to_refuse_saved_plan(account: Account, approved: DeployPlan, artifact: StackArtifact) -> list[str]:
    if approved.changes_that_block_deploy:
        return [
            f"{entry.address}: the plan itself refuses it: {entry.reason}"
            for entry in approved.changes_that_block_deploy
        ]
    # A plan made in another account or Region, or during a deploy, would differ in many irrelevant ways.
    here = {"account": account.id, "Region": account.region}
    there = {"account": approved.account, "Region": approved.region}
    if elsewhere := list(staleness.describe_changed_values("the command", there, here)):
        return elsewhere
    stack = DeployedStack.find(account, approved.stack)
    if stack and stack.is_busy:
        return [f"stack {stack.name}: it is {stack.status}"]
    return staleness.describe_changes_since_saved_plan(approved, make_deploy_plan(account, artifact))
