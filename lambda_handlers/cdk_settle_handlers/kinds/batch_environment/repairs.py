"""Decides which drift of a compute environment a DriftCheck may repair automatically."""

from __future__ import annotations

from ...model.changes import STATUS_FIELD_NAME, FieldChange
from .model import ECS_CLUSTER_TAGS_FIELD_NAME, ComputeEnvironmentModel
from .rules import FARGATE

# Batch updates these fields without replacing instances, so running jobs continue.
_FIELDS_SAFE_TO_AUTO_REPAIR = {
    ComputeEnvironmentModel.container_insights.name,
    ComputeEnvironmentModel.enabled.name,
    ComputeEnvironmentModel.max_vcpus.name,
    ComputeEnvironmentModel.min_scale_down_delay.name,
    ComputeEnvironmentModel.min_vcpus.name,
    ComputeEnvironmentModel.terminate_on_update.name,
    ComputeEnvironmentModel.unmanaged_vcpus.name,
    ComputeEnvironmentModel.update_timeout.name,
}
# Only on Fargate are the subnets, security groups and INVALID status repaired automatically.
# On EC2, resending the subnets and security groups would replace the instances.
_FARGATE_FIELDS_SAFE_TO_AUTO_REPAIR = {
    STATUS_FIELD_NAME,
    ComputeEnvironmentModel.security_groups.name,
    ComputeEnvironmentModel.subnets.name,
}


def reason_not_to_repair(change: FieldChange, desired: ComputeEnvironmentModel) -> str | None:
    if change.field == ECS_CLUSTER_TAGS_FIELD_NAME:
        return "its ECS cluster has no marker to which a permission could be limited"
    if change.field == ComputeEnvironmentModel.service_role.name or (
        change.field == STATUS_FIELD_NAME and desired.has_custom_service_role
    ):
        return "that takes the permission to pass a role"
    if change.field == ComputeEnvironmentModel.max_vcpus.name and change.apply_after_other_changes:
        return "Batch has scaled beyond that, and must scale in first"
    if change.field in _FIELDS_SAFE_TO_AUTO_REPAIR or (
        change.field in _FARGATE_FIELDS_SAFE_TO_AUTO_REPAIR and desired.capacity == FARGATE
    ):
        return None
    return "Batch could replace instances for it, and end their jobs"
