"""Compares an assembly with the deployed stack and the live cloud. Nothing here writes."""

from __future__ import annotations

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.drift import survey
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.stacks import DeployedStack

from . import natives, observations
from .as_deployed import deployed_parameters
from .digests import assembly_digests
from .model import Action, Entry, Plan
from .review import Review
from .stack_planner import Shared, StackPlanner
from .surroundings import Surroundings
from .upstream import Offers, Upstream


def make_plan(account: Account, artifact: StackArtifact, review: Review | None = None) -> Plan:
    if artifact.account not in (None, account.id) or artifact.region not in (None, account.region):
        raise CommandError(
            f"stack {artifact.path} is for Region {artifact.region or account.region} of account "
            f"{artifact.account or account.id}, but the command is working in {account.region} of {account.id}. "
            "Give the matching --profile and --region."
        )
    found = DeployedStack.find(account, artifact.stack_name)
    deployed = found if found and not found.was_never_made else None
    report = survey(account, deployed) if deployed else None
    if report and review:
        report = review.unread.left_out_of(report)
    examined = {one.declaration.address: one for one in report.resources} if report else {}
    family = {stack.name for stack in deployed.family()} if deployed else set()
    surroundings = Surroundings(account, review.upstream if review else Upstream())
    shared = Shared(surroundings, artifact, examined, family, review, Offers(deployed.outputs if deployed else {}))
    shared.observed.update(observations.of_stacks(artifact.stack_name, found, deployed))
    # `cdk deploy` keeps the previous value of each parameter.
    given = {**deployed_parameters(deployed), **artifact.properties.get("parameters", {})}
    root = StackPlanner(shared, deployed, artifact.template, "", given, {})
    entries = [*root.entries(), *(_stack_settings(artifact, deployed) if deployed else [])]
    # Only the root's: what a nested stack misses, an earlier part of the same deploy may make.
    reasons = dict.fromkeys([*_stuck(deployed), *root.missing])
    stack_id = found.id if found else None
    entries += [Entry(artifact.stack_name, "Stack", Action.REFUSE, stack_id, reason=reason) for reason in reasons]
    if review:
        review.upstream.add(account.id, account.region, artifact.stack_name, shared.offers)
        review.gaps.extend(review.schemas.gaps)
        review.gaps.extend(f"{subject}, which you may not read." for subject in surroundings.denied)
    return Plan(
        account=account.id,
        region=account.region,
        stack=artifact.stack_name,
        stack_path=artifact.path,
        stack_id=stack_id,
        assembly=assembly_digests(artifact),
        observed=shared.observed | observations.of_surroundings(shared.surroundings.read),
        changes=entries,
    )


def _stack_settings(artifact: StackArtifact, stack: DeployedStack) -> list[Entry]:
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
    return natives.update(stack.name, "Stack", stack.id, natives.differences(before, after))


def _stuck(stack: DeployedStack | None) -> list[str]:
    if stack is None or not stack.status.endswith("_FAILED"):
        return []
    command = "cdk destroy" if stack.status == "DELETE_FAILED" else "cdk rollback"
    return [f"it is {stack.status}. Run `{command}` first."]
