"""Managed scaling, whose unit depends on whether the cluster has groups or fleets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ....model import api
from ....model.changes import Change
from ....model.undeclared import keep_undeclared
from ..model.cluster import EmrClusterModel
from ..model.hooks import SCALING
from ..model.records import ManagedScaling
from ..reading.details import Details
from . import auto_scaling

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_LIMITS = ("min_capacity", "max_capacity", "max_on_demand_capacity", "max_core_capacity")
_BALANCED = 50


def policy(desired: EmrClusterModel, scaling: ManagedScaling | None) -> api.Request:
    if scaling is None:
        return None
    return api.create_request(_with_strategy(scaling).replace(unit_type=scaling.unit_type or _usual_unit(desired)))


def wanted(details: Details, declarations: Sequence[EmrClusterModel]) -> ManagedScaling | None:
    """EMR overwrites the whole policy, so this has the strategy that someone else has set."""
    declared, *earlier = (one.managed_scaling for one in declarations)
    if declared is None:
        return None
    before = [_with_strategy(one) for one in earlier if one]
    kept = keep_undeclared(_with_strategy(declared), read(details), before)
    if any(one.unit_type for one in before):
        kept = kept.replace(unit_type=kept.unit_type or _usual_unit(declarations[0]))
    return kept if kept.scaling_strategy == "ADVANCED" else kept.replace(utilization_performance_index=None)


def diff(details: Details, declarations: Sequence[EmrClusterModel]) -> Iterator[Change]:
    live, desired = read(details), wanted(details, declarations)
    if _filled_in(live) != _filled_in(desired) or (
        desired and live and desired.unit_type not in (None, live.unit_type)
    ):
        # EMR refuses it while a group still has rules of its own.
        last = bool(desired) and any(auto_scaling.state_of(group) != "DETACHED" for group in details.groups)
        yield Change.of(EmrClusterModel.managed_scaling, live, desired, last=last)


def send(emr: EMRClient, details: Details, declarations: Sequence[EmrClusterModel]) -> None:
    desired, *earlier = declarations
    if not (scaling := wanted(details, declarations)):
        emr.remove_managed_scaling_policy(ClusterId=details.live.id)
        return
    # A unit that someone else chose holds only for limits that were written for it.
    before, live = earlier[0].managed_scaling if earlier else None, read(details)
    if not (desired.managed_scaling and desired.managed_scaling.unit_type) and _limits(before) != _limits(live):
        scaling = scaling.replace(unit_type=None)
    emr.put_managed_scaling_policy(ClusterId=details.live.id, ManagedScalingPolicy=policy(desired, scaling))


def read(details: Details) -> ManagedScaling | None:
    found = details.found_by(SCALING)
    return api.read(ManagedScaling, found) if found and found.get("ComputeLimits") else None


def _usual_unit(desired: EmrClusterModel) -> str:
    return "InstanceFleetUnits" if desired.primary_fleet else "Instances"


def _with_strategy(scaling: ManagedScaling) -> ManagedScaling:
    return scaling.replace(scaling_strategy="ADVANCED") if scaling.utilization_performance_index else scaling


def _limits(scaling: ManagedScaling | None) -> list[int] | None:
    """EMR fills in an unset limit with the maximum."""
    return [scaling.max_capacity if scaling[name] is None else scaling[name] for name in _LIMITS] if scaling else None


def _filled_in(scaling: ManagedScaling | None) -> object:
    is_advanced = scaling and scaling.scaling_strategy == "ADVANCED"
    return _limits(scaling), (scaling.utilization_performance_index or _BALANCED) if scaling and is_advanced else None
