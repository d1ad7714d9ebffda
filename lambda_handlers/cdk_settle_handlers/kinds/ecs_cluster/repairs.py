"""Which drift of an ECS cluster may be repaired while nobody watches."""

from __future__ import annotations

from ...model.changes import STATUS_REPAIR_PATH, Change
from .model import EcsClusterModel as Cluster

# None reaches a running task. ECS itself refuses to detach a capacity provider that is in use.
_HARMLESS = {
    STATUS_REPAIR_PATH,
    Cluster.capacity_providers.name,
    Cluster.container_insights.name,
    Cluster.default_capacity_provider_strategy.name,
    Cluster.execute_command_configuration.name,
    Cluster.managed_storage_configuration.name,
    Cluster.service_connect_namespace.name,
}


def reason_not_to_repair(change: Change, _desired: Cluster) -> str | None:
    return None if change.field in _HARMLESS else "it could disturb running tasks"
