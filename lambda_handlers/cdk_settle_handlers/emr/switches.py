"""The settings of a running cluster that each have a call of their own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..engine.changes import Change, compare
from ..engine.schema import Values
from . import launch
from .read_back import Details
from .rules import release_of

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

# Scaling comes before resizes, which it would undo. Keep-alive is last, since turning it off can end the cluster.
EARLY = (
    "termination_protected",
    "unhealthy_node_replacement",
    "visible_to_all_users",
    "step_concurrency_level",
    "idle_timeout",
    "managed_scaling",
)
LAST = "keep_alive"


def diff(details: Details, desired: Values, previous: Values | None) -> Iterator[Change]:
    cluster = details.live.described
    live = {
        "termination_protected": cluster.get("TerminationProtected", False),
        "keep_alive": not cluster.get("AutoTerminate", False),
        "step_concurrency_level": cluster.get("StepConcurrencyLevel", 1),
        "idle_timeout": details.idle_timeout,
    }
    yield from compare(live, desired, live)
    if _with_limits(details.managed_scaling) != _with_limits(desired["managed_scaling"]):
        yield Change("managed_scaling", details.managed_scaling, desired["managed_scaling"])

    replacing = desired["unhealthy_node_replacement"]
    if replacing is None and previous and previous["unhealthy_node_replacement"] is not None:
        replacing = _replaces_nodes_by_default(desired)
    if replacing not in (None, cluster.get("UnhealthyNodeReplacement", False)):
        yield Change("unhealthy_node_replacement", cluster.get("UnhealthyNodeReplacement", False), replacing)

    # AWS ignores False, and reads back True. So it is sent when it is newly declared, and is never drift.
    visible, wanted = cluster.get("VisibleToAllUsers", True), desired["visible_to_all_users"]
    if visible != wanted and (wanted or (previous and previous["visible_to_all_users"])):
        yield Change("visible_to_all_users", visible, wanted, verify=False)


def send(emr: EMRClient, cluster_id: str, change: Change, desired: Values) -> None:
    ids, value = [cluster_id], change.desired
    match change.prop:
        case "termination_protected":
            emr.set_termination_protection(JobFlowIds=ids, TerminationProtected=value)
        case "unhealthy_node_replacement":
            emr.set_unhealthy_node_replacement(JobFlowIds=ids, UnhealthyNodeReplacement=value)
        case "visible_to_all_users":
            emr.set_visible_to_all_users(JobFlowIds=ids, VisibleToAllUsers=value)
        case "step_concurrency_level":
            emr.modify_cluster(ClusterId=cluster_id, StepConcurrencyLevel=value)
        case "keep_alive":
            emr.set_keep_job_flow_alive_when_no_steps(JobFlowIds=ids, KeepJobFlowAliveWhenNoSteps=value)
        case "idle_timeout" if value:
            emr.put_auto_termination_policy(ClusterId=cluster_id, AutoTerminationPolicy={"IdleTimeout": value})
        case "idle_timeout":
            emr.remove_auto_termination_policy(ClusterId=cluster_id)
        case "managed_scaling" if value:
            emr.put_managed_scaling_policy(ClusterId=cluster_id, ManagedScalingPolicy=launch.scaling_policy(desired))
        case "managed_scaling":
            emr.remove_managed_scaling_policy(ClusterId=cluster_id)


def _with_limits(scaling: Values | None) -> Any:
    """EMR fills in an unset limit with the maximum."""
    return scaling and {name: scaling["max_capacity"] if limit is None else limit for name, limit in scaling.items()}


def _replaces_nodes_by_default(values: Values) -> bool:
    return release_of(str(values["release_label"])) >= (7, 1) or not values["termination_protected"]
