"""Makes the plan of a root stack from its assembly, the deployed stack and the live resources. It only reads."""

from __future__ import annotations

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.drift import detect_stack_drift
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.stacks import DeployedStack

from . import native_resources, observed_state
from .check_context import CiCheckContext
from .deployed_template import deployed_stack_parameters
from .digests import cloud_assembly_digests
from .external_values import CrossStackValueReader
from .model import DeployPlan, PlanAction, PlanEntry
from .planned_stacks import PlannedStacks, PlannedStackValues
from .stack_planner import DeployPlanningContext, StackPlanner


def make_deploy_plan(account: Account, artifact: StackArtifact, check: CiCheckContext | None = None) -> DeployPlan:
    if artifact.account not in (None, account.id) or artifact.region not in (None, account.region):
        raise CommandError(
            f"stack {artifact.path} is for Region {artifact.region or account.region} of account "
            f"{artifact.account or account.id}, but the command is working in {account.region} of {account.id}. "
            "Give the matching --profile and --region."
        )
    found = DeployedStack.find(account, artifact.stack_name)
    deployed = found if found and not found.was_never_created else None
    report = detect_stack_drift(account, deployed) if deployed else None
    if report and check:
        report = check.unreadable_fields.remove_from_drift_report(report)
    drift = {one.declaration.address: one for one in report.resources} if report else {}
    stack_names = {stack.name for stack in deployed.with_nested_stacks()} if deployed else set()
    external_values = CrossStackValueReader(account, check.planned_stacks if check else PlannedStacks())
    context = DeployPlanningContext(
        external_values, artifact, drift, stack_names, check, PlannedStackValues(deployed.outputs if deployed else {})
    )
    context.observed_state.update(observed_state.capture_state_of_stacks(artifact.stack_name, found, deployed))
    # `cdk deploy` keeps the previous value of each parameter.
    parameters = {**deployed_stack_parameters(deployed), **artifact.properties.get("parameters", {})}
    root = StackPlanner(context, deployed, artifact.template, "", parameters, {})
    entries = [*root.plan_entries(), *(_plan_stack_setting_changes(artifact, deployed) if deployed else [])]
    # Only the root stack's evaluation errors fail the plan: the deploy may create what a nested stack reads.
    reasons = dict.fromkeys([*_reasons_stack_cannot_update(deployed), *root.evaluation_errors])
    stack_id = found.id if found else None
    entries += [
        PlanEntry(artifact.stack_name, "Stack", PlanAction.REFUSE_DEPLOY, stack_id, reason=reason) for reason in reasons
    ]
    if check:
        check.planned_stacks.add_stack(account.id, account.region, artifact.stack_name, context.values_for_later_stacks)
        check.not_checked_warnings.extend(check.resource_schemas.not_checked)
        check.not_checked_warnings.extend(f"{subject}, which you may not read." for subject in external_values.denied)
    return DeployPlan(
        account=account.id,
        region=account.region,
        stack=artifact.stack_name,
        stack_path=artifact.path,
        stack_id=stack_id,
        assembly=cloud_assembly_digests(artifact),
        observed=context.observed_state
        | observed_state.capture_cross_stack_values(context.external_values.values_read),
        changes=entries,
    )


def _plan_stack_setting_changes(artifact: StackArtifact, stack: DeployedStack) -> list[PlanEntry]:
    topics = sorted(stack.described.get("NotificationARNs", []))
    before = {
        "Tags": stack.tags,
        "TerminationProtection": stack.described.get("EnableTerminationProtection", False),
        "NotificationARNs": topics,
    }
    after = {
        "Tags": artifact.tags,
        "TerminationProtection": artifact.has_termination_protection,
        "NotificationARNs": sorted(artifact.properties.get("notificationArns", topics)),
    }
    return native_resources.plan_entries_for_update(
        stack.name, "Stack", stack.id, native_resources.property_differences(before, after)
    )


def _reasons_stack_cannot_update(stack: DeployedStack | None) -> list[str]:
    if stack is None or not stack.status.endswith("_FAILED"):
        return []
    command = "cdk destroy" if stack.status == "DELETE_FAILED" else "cdk rollback"
    return [f"it is {stack.status}. Run `{command}` first."]
