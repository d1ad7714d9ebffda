"""Which drift of an EMR cluster may be repaired while nobody watches."""

from __future__ import annotations

from collections.abc import Mapping

from ...model.changes import Change
from .model.cluster import EmrClusterModel as Cluster

_HARMLESS = {
    Cluster.extended_support.name,
    Cluster.step_concurrency_level.name,
    Cluster.termination_protected.name,
    Cluster.unhealthy_node_replacement.name,
}
_POOLS = {Cluster.core_instance_count.name, Cluster.core_fleet.name, Cluster.task_fleet.name}


def reason_not_to_repair(change: Change, desired: Cluster) -> str | None:
    if change.field == Cluster.keep_alive.name:
        return None if change.desired else "that could end the cluster"
    if change.field == Cluster.idle_timeout.name:
        is_sooner = change.desired is not None and (change.live is None or change.desired < change.live)
        return "that could end the cluster" if is_sooner else None
    if change.field == Cluster.managed_scaling.name:
        return "EMR could then remove nodes from under running work" if change.desired else None
    if _is_a_size(change, desired):
        return _to_resizing(change)
    if change.field == Cluster.configurations.name or change.path.endswith(".configurations"):
        return "reconfiguring restarts services"
    return None if change.field in _HARMLESS else "it could disturb running work"


def _is_a_size(change: Change, desired: Cluster) -> bool:
    if change.field == Cluster.task_groups.name:
        return any(group.name == change.key for group in desired.task_groups)
    return change.field in _POOLS and change.key is None


def _to_resizing(change: Change) -> str | None:
    live, desired = change.live, change.desired
    if live is None:
        return "a group or fleet would have to be created"
    if isinstance(live, str):
        return "EMR has given up on that size"
    grows = all(desired[market] >= live[market] for market in live) if isinstance(live, Mapping) else desired > live
    return None if grows else "shrinking takes nodes from under running work"
