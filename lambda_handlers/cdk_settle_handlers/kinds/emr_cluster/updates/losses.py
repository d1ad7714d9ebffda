"""What a change of a running cluster would destroy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ....model.changes import Change
from ....model.losses import Loss, LossType
from ....model.unknown import is_known
from ....runtime.decision import WriteSituation
from ....runtime.run import Run
from ..deletion.protection import Protection
from ..model.cluster import EmrClusterModel as Cluster
from ..model.records import ManagedScaling
from ..reading.details import Details
from ..steps.running import ActiveSteps


def with_loss(run: Run[Cluster], details: Details, change: Change) -> Change:
    if not is_known(change.desired):
        return change
    return replace(change, loss=_loss_of(run, details, change), ends_resource=_turns_keep_alive_off(change))


def _loss_of(run: Run[Cluster], details: Details, change: Change) -> Loss | None:
    if change.field == Cluster.termination_protected.name and not change.desired:
        return Loss(LossType.REMOVES_SAFEGUARD, "its termination protection")
    if _may_end_it_in_spite_of_protection(run, details, change):
        protection = Protection(run, details.live).loss(WriteSituation.UPDATE)
        return replace(protection, what=f"{protection.what}, which would not keep it from ending")
    if change.field == Cluster.configurations.name or change.path.endswith(".configurations"):
        return None if change.refusal else ActiveSteps(run, details).loss_by_restart()
    if change.path in (Cluster.core_instance_count.name, Cluster.core_fleet.name) and _shrinks(change):
        return Loss(LossType.REMOVES_SAFEGUARD, "core nodes, and the HDFS data on them", declared_part=_core_size)
    is_scaling = change.field == Cluster.managed_scaling.name or change.path == "core_group_options.auto_scaling_policy"
    if is_scaling and change.desired and _most_core_nodes(change) < _core_nodes(details):
        return Loss(LossType.REMOVES_SAFEGUARD, "the core nodes beyond the declared limit")
    return None


def _may_end_it_in_spite_of_protection(run: Run[Cluster], details: Details, change: Change) -> bool:
    """EMR's guide says that ending after the last step goes before protection. Of an idle timeout it says nothing."""
    request, is_on = run.request, Protection(run, details.live).is_on
    if request.created(details.live.tags):
        return False
    if change.field == Cluster.idle_timeout.name:
        # The two may be declared together, as at a launch.
        is_new = request.desired.termination_protected and not any(one.termination_protected for one in request.earlier)
        return is_on and change.live is None and not is_new
    is_protected = is_on or request.desired.termination_protected
    return _turns_keep_alive_off(change) and is_protected


def _turns_keep_alive_off(change: Change) -> bool:
    return change.field == Cluster.keep_alive.name and not change.desired


def _shrinks(change: Change) -> bool:
    live, desired = change.live, change.desired
    if isinstance(live, Mapping):
        return any(desired[market] < live[market] for market in live)
    return isinstance(live, int) and desired < live


def _core_size(declaration: Cluster) -> object:
    fleet = declaration.fleets.get("CORE")
    return (fleet.on_demand_capacity, fleet.spot_capacity) if fleet else declaration.core_instance_count


def _most_core_nodes(change: Change) -> int:
    limits = change.desired
    return int((isinstance(limits, ManagedScaling) and limits.max_core_capacity) or limits.max_capacity)


def _core_nodes(details: Details) -> int:
    core = details.fleets.get("CORE") or details.group("CORE") or {}
    return sum(core.get(name, 0) for name in ("RequestedInstanceCount", "TargetOnDemandCapacity", "TargetSpotCapacity"))
