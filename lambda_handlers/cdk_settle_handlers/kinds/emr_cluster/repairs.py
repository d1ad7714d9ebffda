"""Decides which drift of an EMR cluster a DriftCheck may repair automatically."""

from __future__ import annotations

from collections.abc import Mapping

from ...model.changes import FieldChange
from .model.cluster import EmrClusterModel

_FIELDS_SAFE_TO_AUTO_REPAIR = {
    EmrClusterModel.extended_support.name,
    EmrClusterModel.step_concurrency_level.name,
    EmrClusterModel.termination_protected.name,
    EmrClusterModel.unhealthy_node_replacement.name,
}
_NODE_COUNT_FIELDS = {
    EmrClusterModel.core_instance_count.name,
    EmrClusterModel.core_fleet.name,
    EmrClusterModel.task_fleet.name,
}


def reason_not_to_repair(change: FieldChange, desired: EmrClusterModel) -> str | None:
    if change.field == EmrClusterModel.keep_alive.name:
        return None if change.desired else "that could end the cluster"
    if change.field == EmrClusterModel.idle_timeout.name:
        is_sooner = change.desired is not None and (change.live is None or change.desired < change.live)
        return "that could end the cluster" if is_sooner else None
    if change.field == EmrClusterModel.managed_scaling.name:
        return "EMR could then remove nodes from under running work" if change.desired else None
    if _changes_node_count(change, desired):
        return _reason_not_to_resize(change)
    if change.field == EmrClusterModel.configurations.name or change.path.endswith(".configurations"):
        return "reconfiguring restarts services"
    return None if change.field in _FIELDS_SAFE_TO_AUTO_REPAIR else "it could disturb running work"


def _changes_node_count(change: FieldChange, desired: EmrClusterModel) -> bool:
    if change.field == EmrClusterModel.task_groups.name:
        return any(group.name == change.key for group in desired.task_groups)
    return change.field in _NODE_COUNT_FIELDS and change.key is None


def _reason_not_to_resize(change: FieldChange) -> str | None:
    live, desired = change.live, change.desired
    if live is None:
        return "a group or fleet would have to be created"
    if isinstance(live, str):
        return "EMR has given up on that size"
    grows = all(desired[market] >= live[market] for market in live) if isinstance(live, Mapping) else desired > live
    return None if grows else "shrinking takes nodes from under running work"
