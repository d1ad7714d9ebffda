"""Decides which drift of a compute environment a DriftCheck may repair automatically."""

from __future__ import annotations

from ...model.changes import STATUS_REPAIR_PATH, Change
from .model import ECS_CLUSTER_TAGS_PATH, ComputeEnvironmentModel
from .rules import FARGATE

# Batch updates these fields without replacing instances, so running jobs continue.
_SAFE_TO_REPAIR = {
    ComputeEnvironmentModel.container_insights.name,
    ComputeEnvironmentModel.enabled.name,
    ComputeEnvironmentModel.max_vcpus.name,
    ComputeEnvironmentModel.min_scale_down_delay.name,
    ComputeEnvironmentModel.min_vcpus.name,
    ComputeEnvironmentModel.terminate_on_update.name,
    ComputeEnvironmentModel.unmanaged_vcpus.name,
    ComputeEnvironmentModel.update_timeout.name,
}
# Repairing an INVALID environment resends its subnets and security groups, which would replace EC2 instances.
_SAFE_TO_REPAIR_ON_FARGATE = {
    STATUS_REPAIR_PATH,
    ComputeEnvironmentModel.security_groups.name,
    ComputeEnvironmentModel.subnets.name,
}


def reason_not_to_repair(change: Change, desired: ComputeEnvironmentModel) -> str | None:
    if change.field == ECS_CLUSTER_TAGS_PATH:
        return "its ECS cluster has no marker to which a permission could be limited"
    if change.field == ComputeEnvironmentModel.service_role.name or (
        change.field == STATUS_REPAIR_PATH and desired.has_custom_service_role
    ):
        return "that takes the permission to pass a role"
    if change.field == ComputeEnvironmentModel.max_vcpus.name and change.send_last:
        return "Batch has scaled beyond that, and must scale in first"
    if change.field in _SAFE_TO_REPAIR or (change.field in _SAFE_TO_REPAIR_ON_FARGATE and desired.capacity == FARGATE):
        return None
    return "Batch could replace instances for it, and end their jobs"
