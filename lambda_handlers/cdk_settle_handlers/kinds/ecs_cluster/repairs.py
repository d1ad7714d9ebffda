"""Decides which drift of an ECS cluster a DriftCheck may repair automatically."""

from __future__ import annotations

from ...model.changes import STATUS_REPAIR_PATH, Change
from .model import EcsClusterModel

# Repairing these fields affects no running task. ECS refuses to detach a capacity provider that is in use.
_SAFE_TO_REPAIR = {
    STATUS_REPAIR_PATH,
    EcsClusterModel.capacity_providers.name,
    EcsClusterModel.container_insights.name,
    EcsClusterModel.default_capacity_provider_strategy.name,
    EcsClusterModel.execute_command_configuration.name,
    EcsClusterModel.managed_storage_configuration.name,
    EcsClusterModel.service_connect_namespace.name,
}


def reason_not_to_repair(change: Change, _desired: EcsClusterModel) -> str | None:
    return None if change.field in _SAFE_TO_REPAIR else "it could disturb running tasks"
