"""Compares and updates an EMR cluster's managed scaling policy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ....model import api
from ....model.changes import Change
from ....model.undeclared import keep_undeclared
from ..model.cluster import EmrClusterModel
from ..model.hooks import MANAGED_SCALING_HOOK
from ..model.records import ManagedScaling
from ..reading.details import ClusterDetails
from . import auto_scaling

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_LIMIT_FIELDS = ("min_capacity", "max_capacity", "max_on_demand_capacity", "max_core_capacity")
_DEFAULT_PERFORMANCE_INDEX = 50


def policy_request(desired: EmrClusterModel, scaling: ManagedScaling | None) -> api.Request:
    if scaling is None:
        return None
    return api.create_request(
        _with_implied_strategy(scaling).replace(unit_type=scaling.unit_type or _default_unit_type(desired))
    )


def desired_policy(details: ClusterDetails, declarations: Sequence[EmrClusterModel]) -> ManagedScaling | None:
    """Return the managed scaling policy to send.

    It keeps undeclared live settings, as EMR overwrites the whole policy.
    """
    declared, *earlier = (one.managed_scaling for one in declarations)
    if declared is None:
        return None
    before = [_with_implied_strategy(one) for one in earlier if one]
    kept = keep_undeclared(_with_implied_strategy(declared), read(details), before)
    if any(one.unit_type for one in before):
        kept = kept.replace(unit_type=kept.unit_type or _default_unit_type(declarations[0]))
    return kept if kept.scaling_strategy == "ADVANCED" else kept.replace(utilization_performance_index=None)


def diff(details: ClusterDetails, declarations: Sequence[EmrClusterModel]) -> Iterator[Change]:
    live, desired = read(details), desired_policy(details, declarations)
    if _comparable_form(live) != _comparable_form(desired) or (
        desired and live and desired.unit_type not in (None, live.unit_type)
    ):
        # EMR rejects managed scaling while an instance group still has a custom scaling policy.
        send_last = bool(desired) and any(auto_scaling.policy_state(group) != "DETACHED" for group in details.groups)
        yield Change.of(EmrClusterModel.managed_scaling, live, desired, send_last=send_last)


def send(emr: EMRClient, details: ClusterDetails, declarations: Sequence[EmrClusterModel]) -> None:
    desired, *earlier = declarations
    if not (scaling := desired_policy(details, declarations)):
        emr.remove_managed_scaling_policy(ClusterId=details.live.id)
        return
    # A unit type set outside the stack is kept only if the live limits equal the previously declared limits.
    before, live = earlier[0].managed_scaling if earlier else None, read(details)
    if not (desired.managed_scaling and desired.managed_scaling.unit_type) and _capacity_limits(
        before
    ) != _capacity_limits(live):
        scaling = scaling.replace(unit_type=None)
    emr.put_managed_scaling_policy(ClusterId=details.live.id, ManagedScalingPolicy=policy_request(desired, scaling))


def read(details: ClusterDetails) -> ManagedScaling | None:
    found = details.raw_value_for_hook(MANAGED_SCALING_HOOK)
    return api.read(ManagedScaling, found) if found and found.get("ComputeLimits") else None


def _default_unit_type(desired: EmrClusterModel) -> str:
    return "InstanceFleetUnits" if desired.primary_fleet else "Instances"


def _with_implied_strategy(scaling: ManagedScaling) -> ManagedScaling:
    return scaling.replace(scaling_strategy="ADVANCED") if scaling.utilization_performance_index else scaling


def _capacity_limits(scaling: ManagedScaling | None) -> list[int] | None:
    """Return the four capacity limits. An unset limit equals the maximum capacity, as it does in EMR."""
    return (
        [scaling.max_capacity if scaling[name] is None else scaling[name] for name in _LIMIT_FIELDS]
        if scaling
        else None
    )


def _comparable_form(scaling: ManagedScaling | None) -> object:
    is_advanced = scaling and scaling.scaling_strategy == "ADVANCED"
    return _capacity_limits(scaling), (
        scaling.utilization_performance_index or _DEFAULT_PERFORMANCE_INDEX
    ) if scaling and is_advanced else None
