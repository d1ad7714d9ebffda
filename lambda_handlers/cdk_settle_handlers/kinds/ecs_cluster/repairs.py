"""Decides which drift of an ECS cluster a DriftCheck may repair automatically."""

from __future__ import annotations

from ...model.changes import STATUS_FIELD_NAME, FieldChange
from .model import EcsClusterModel

# Repairing these fields affects no running task. ECS refuses to detach a capacity provider that is in use.
_FIELDS_SAFE_TO_AUTO_REPAIR = {
    STATUS_FIELD_NAME,
    EcsClusterModel.capacity_providers.name,
    EcsClusterModel.container_insights.name,
    EcsClusterModel.default_capacity_provider_strategy.name,
    EcsClusterModel.execute_command_configuration.name,
    EcsClusterModel.managed_storage_configuration.name,
    EcsClusterModel.service_connect_namespace.name,
}


def reason_not_to_repair(change: FieldChange, _desired: EcsClusterModel) -> str | None:
    return None if change.field in _FIELDS_SAFE_TO_AUTO_REPAIR else "it could disturb running tasks"
