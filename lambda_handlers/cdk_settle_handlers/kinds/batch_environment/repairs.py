"""Which drift of a compute environment may be repaired while nobody watches."""

from __future__ import annotations

from ...model.changes import STATUS_REPAIR_PATH, Change
from .model import CLUSTER_TAGS
from .model import ComputeEnvironmentModel as Environment
from .rules import FARGATE

# Batch makes these without an infrastructure update, and running jobs go on.
_HARMLESS = {
    Environment.container_insights.name,
    Environment.enabled.name,
    Environment.max_vcpus.name,
    Environment.min_scale_down_delay.name,
    Environment.min_vcpus.name,
    Environment.terminate_on_update.name,
    Environment.unmanaged_vcpus.name,
    Environment.update_timeout.name,
}
# The repair of an INVALID environment sends its network again.
_HARMLESS_WITHOUT_INSTANCES = {STATUS_REPAIR_PATH, Environment.security_groups.name, Environment.subnets.name}


def reason_not_to_repair(change: Change, desired: Environment) -> str | None:
    if change.field == CLUSTER_TAGS:
        return "its ECS cluster has no marker to which a permission could be limited"
    if change.field == Environment.service_role.name or (change.field == STATUS_REPAIR_PATH and desired.has_own_role):
        return "that takes the permission to pass a role"
    if change.field == Environment.max_vcpus.name and change.last:
        return "Batch has scaled beyond that, and must scale in first"
    if change.field in _HARMLESS or (change.field in _HARMLESS_WITHOUT_INSTANCES and desired.capacity == FARGATE):
        return None
    return "Batch could replace instances for it, and end their jobs"
