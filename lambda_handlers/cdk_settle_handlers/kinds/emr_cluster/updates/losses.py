"""Works out what an update of a running EMR cluster would destroy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ....model.changes import FieldChange
from ....model.losses import DestructiveEffect, DestructiveEffectType
from ....model.unknown import is_fully_resolved
from ....runtime.decision import WriteTrigger
from ....runtime.run import RequestContext
from ..deletion.protection import TerminationProtection
from ..model.cluster import EmrClusterModel
from ..model.records import ManagedScaling
from ..reading.details import EmrClusterReader
from ..steps.running import UnfinishedEmrSteps


def flag_if_change_is_destructive(
    run: RequestContext[EmrClusterModel], details: EmrClusterReader, change: FieldChange
) -> FieldChange:
    if not is_fully_resolved(change.desired):
        return change
    return replace(
        change,
        destructive_effect=_what_change_would_destroy(run, details, change),
        causes_resource_deletion=_turns_keep_alive_off(change),
    )


def _what_change_would_destroy(
    run: RequestContext[EmrClusterModel], details: EmrClusterReader, change: FieldChange
) -> DestructiveEffect | None:
    if change.field == EmrClusterModel.termination_protected.name and not change.desired:
        return DestructiveEffect(DestructiveEffectType.REMOVES_SAFEGUARD, "its termination protection")
    if _may_terminate_protected_cluster(run, details, change):
        protection = TerminationProtection(run, details.live).destructive_effect_of_disabling(WriteTrigger.UPDATE)
        return replace(
            protection, lost_item_description=f"{protection.lost_item_description}, which would not keep it from ending"
        )
    if change.field == EmrClusterModel.configurations.name or change.path.endswith(".configurations"):
        return None if change.refusal_reason else UnfinishedEmrSteps(run, details).steps_at_risk_from_restart()
    if change.path in (EmrClusterModel.core_instance_count.name, EmrClusterModel.core_fleet.name) and _reduces_capacity(
        change
    ):
        return DestructiveEffect(
            DestructiveEffectType.REMOVES_SAFEGUARD,
            "core nodes, and the HDFS data on them",
            get_responsible_setting=_declared_core_node_capacity,
        )
    is_scaling = (
        change.field == EmrClusterModel.managed_scaling.name or change.path == "core_group_options.auto_scaling_policy"
    )
    if is_scaling and change.desired and _max_core_node_capacity(change) < _requested_core_node_capacity(details):
        return DestructiveEffect(DestructiveEffectType.REMOVES_SAFEGUARD, "the core nodes beyond the declared limit")
    return None


def _may_terminate_protected_cluster(
    run: RequestContext[EmrClusterModel], details: EmrClusterReader, change: FieldChange
) -> bool:
    """Whether the change could make EMR terminate a cluster that has termination protection.

    EMR's guide says that turning keep-alive off overrides the protection. An idle timeout is treated the same way.
    """
    request, is_enabled = run.request, TerminationProtection(run, details.live).is_enabled
    if request.created_resource_with_tags(details.live.tags):
        return False
    if change.field == EmrClusterModel.idle_timeout.name:
        # An idle timeout is allowed if the same deploy turns termination protection on, as it would be at launch.
        is_new = request.desired.termination_protected and not any(
            one.termination_protected for one in request.earlier_declarations
        )
        return is_enabled and change.live is None and not is_new
    is_protected = is_enabled or request.desired.termination_protected
    return _turns_keep_alive_off(change) and is_protected


def _turns_keep_alive_off(change: FieldChange) -> bool:
    return change.field == EmrClusterModel.keep_alive.name and not change.desired


def _reduces_capacity(change: FieldChange) -> bool:
    live, desired = change.live, change.desired
    if isinstance(live, Mapping):
        return any(desired[market] < live[market] for market in live)
    return isinstance(live, int) and desired < live


def _declared_core_node_capacity(declaration: EmrClusterModel) -> object:
    fleet = declaration.fleets.get("CORE")
    return (fleet.on_demand_capacity, fleet.spot_capacity) if fleet else declaration.core_instance_count


def _max_core_node_capacity(change: FieldChange) -> int:
    limits = change.desired
    return int((isinstance(limits, ManagedScaling) and limits.max_core_capacity) or limits.max_capacity)


def _requested_core_node_capacity(details: EmrClusterReader) -> int:
    core = details.instance_fleets.get("CORE") or details.find_instance_group("CORE") or {}
    return sum(core.get(name, 0) for name in ("RequestedInstanceCount", "TargetOnDemandCapacity", "TargetSpotCapacity"))
