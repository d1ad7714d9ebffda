"""Records the live state that a plan is based on, without timestamps, so that `apply` can detect changes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from cdk_settle_handlers.deployed.findings import ResourceDrift
from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.deployed.values import field_name_of_path
from cdk_settle_handlers.model.fields import to_cfn_property_name
from cdk_settle_handlers.model.unknown import is_fully_resolved
from cdk_settle_handlers.runtime.live import LifecyclePhase, LiveResource
from cdk_settle_handlers.runtime.removal_rules import delete_blockers_of

from .digests import sha256_of_json
from .model import PlanAction, PlanEntry

StateAtPlanTime = dict[str, Any]
_COMPLETE_STACK_STATUSES = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_COMPLETE")
_PLAN_ACTIONS_THAT_MAY_DELETE = (
    PlanAction.DELETE,
    PlanAction.REPLACE,
    PlanAction.MAY_REPLACE,
    PlanAction.REFUSE_DEPLOY,
)


def capture_state_of_stacks(
    name: str, found: DeployedStack | None, deployed: DeployedStack | None
) -> dict[str, StateAtPlanTime]:
    if deployed is None:
        return {f"stack {name}": {"state": found.status if found else "not deployed"}}
    return {
        f"stack {name}/{stack.prefix}".rstrip("/"): _capture_stack_state(stack)
        for stack in deployed.with_nested_stacks()
    }


def _capture_stack_state(stack: DeployedStack) -> StateAtPlanTime:
    return {
        "state": "at rest" if stack.status in _COMPLETE_STACK_STATUSES else stack.status,
        "template": sha256_of_json(stack.template),
        "parameters": sha256_of_json(stack.parameters),
        "tags": sha256_of_json(stack.tags),
        "physical ids": sha256_of_json({name: resource.physical_id for name, resource in stack.resources.items()}),
    }


def capture_cross_stack_values(read: Mapping[str, Any]) -> dict[str, StateAtPlanTime]:
    """Record a digest of each export, output and SSM parameter that the plan read, so that `apply` sees changes."""
    return {
        subject: {"state": "read", "value": sha256_of_json(value)}
        for subject, value in read.items()
        if is_fully_resolved(value)
    }


def capture_resource_state(
    drift: ResourceDrift | None, planned_for: LiveResource | None, entries: Iterable[PlanEntry], secret: Collection[str]
) -> StateAtPlanTime:
    """Record the resource's id, state, tags and drift. With the deployed template, these give every setting."""
    live = planned_for if planned_for and not (drift and drift.live and drift.live.id == planned_for.id) else None
    live = live or (drift.live if drift else None)
    state: StateAtPlanTime = {"state": "absent"}
    if live and live.exists:
        # States such as RUNNING and WAITING are recorded as "steady", since switching between them is no change.
        state = {"id": live.id, "state": "steady" if live.phase is LifecyclePhase.STEADY else live.state}
        tags = {} if to_cfn_property_name("tags") in secret else live.tags
        state |= {f"tags.{key}": sha256_of_json(value) for key, value in tags.items() if not key.startswith("aws:")}
    if drift and drift.live and any(entry.action in _PLAN_ACTIONS_THAT_MAY_DELETE for entry in entries):
        for obstacle in delete_blockers_of(drift.manager, drift.live):
            state |= obstacle.values_that_invalidate_plan()
    for finding in drift.findings if drift else []:
        if finding.ids_with_same_marker_tags:
            state["claimants"] = finding.ids_with_same_marker_tags
        for one in finding.differences:
            hidden = one.hidden or to_cfn_property_name(field_name_of_path(one.path)) in secret
            state[f"drift of {one.path}"] = "hidden" if hidden else {"live": one.live}
    return state
