"""Compares and updates an EMR cluster's managed scaling policy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ....model import api
from ....model.changes import FieldChange
from ....model.undeclared import keep_undeclared_live_values
from ..model.cluster import EmrClusterModel
from ..model.hooks import MANAGED_SCALING_API_MAPPING
from ..model.records import ManagedScaling
from ..reading.details import EmrClusterReader
from . import auto_scaling

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_SCALING_LIMIT_FIELDS = ("min_capacity", "max_capacity", "max_on_demand_capacity", "max_core_capacity")
_DEFAULT_UTILIZATION_PERFORMANCE_INDEX = 50


def build_managed_scaling_request(desired: EmrClusterModel, scaling: ManagedScaling | None) -> api.ApiParameters:
    if scaling is None:
        return None
    return api.build_create_request(
        _with_advanced_strategy_if_index_set(scaling).replace(
            unit_type=scaling.unit_type or _default_scaling_unit_type(desired)
        )
    )


def desired_managed_scaling(
    details: EmrClusterReader, declarations: Sequence[EmrClusterModel]
) -> ManagedScaling | None:
    """Return the managed scaling policy to send.

    It keeps undeclared live settings, as EMR overwrites the whole policy.
    """
    declared, *earlier = (one.managed_scaling for one in declarations)
    if declared is None:
        return None
    before = [_with_advanced_strategy_if_index_set(one) for one in earlier if one]
    kept = keep_undeclared_live_values(
        _with_advanced_strategy_if_index_set(declared), read_managed_scaling(details), before
    )
    if any(one.unit_type for one in before):
        kept = kept.replace(unit_type=kept.unit_type or _default_scaling_unit_type(declarations[0]))
    return kept if kept.scaling_strategy == "ADVANCED" else kept.replace(utilization_performance_index=None)


def diff_managed_scaling(details: EmrClusterReader, declarations: Sequence[EmrClusterModel]) -> Iterator[FieldChange]:
    live, desired = read_managed_scaling(details), desired_managed_scaling(details, declarations)
    if _normalize_managed_scaling(live) != _normalize_managed_scaling(desired) or (
        desired and live and desired.unit_type not in (None, live.unit_type)
    ):
        # EMR rejects managed scaling while an instance group still has a custom scaling policy.
        send_last = bool(desired) and any(
            auto_scaling.scaling_policy_state(group) != "DETACHED" for group in details.instance_groups
        )
        yield FieldChange.for_field(EmrClusterModel.managed_scaling, live, desired, apply_after_other_changes=send_last)


def put_or_remove_managed_scaling(
    emr: EMRClient, details: EmrClusterReader, declarations: Sequence[EmrClusterModel]
) -> None:
    desired, *earlier = declarations
    if not (scaling := desired_managed_scaling(details, declarations)):
        emr.remove_managed_scaling_policy(ClusterId=details.live.id)
        return
    # A unit type set outside the stack is kept only if the live limits equal the previously declared limits.
    before, live = earlier[0].managed_scaling if earlier else None, read_managed_scaling(details)
    if not (desired.managed_scaling and desired.managed_scaling.unit_type) and _scaling_capacity_limits(
        before
    ) != _scaling_capacity_limits(live):
        scaling = scaling.replace(unit_type=None)
    emr.put_managed_scaling_policy(
        ClusterId=details.live.id, ManagedScalingPolicy=build_managed_scaling_request(desired, scaling)
    )


def read_managed_scaling(details: EmrClusterReader) -> ManagedScaling | None:
    found = details.raw_api_value(MANAGED_SCALING_API_MAPPING)
    return api.parse_api_response(ManagedScaling, found) if found and found.get("ComputeLimits") else None


def _default_scaling_unit_type(desired: EmrClusterModel) -> str:
    return "InstanceFleetUnits" if desired.primary_fleet else "Instances"


def _with_advanced_strategy_if_index_set(scaling: ManagedScaling) -> ManagedScaling:
    return scaling.replace(scaling_strategy="ADVANCED") if scaling.utilization_performance_index else scaling


def _scaling_capacity_limits(scaling: ManagedScaling | None) -> list[int] | None:
    """Return the four capacity limits. An unset limit equals the maximum capacity, as it does in EMR."""
    return (
        [scaling.max_capacity if scaling[name] is None else scaling[name] for name in _SCALING_LIMIT_FIELDS]
        if scaling
        else None
    )


def _normalize_managed_scaling(scaling: ManagedScaling | None) -> object:
    is_advanced = scaling and scaling.scaling_strategy == "ADVANCED"
    return _scaling_capacity_limits(scaling), (
        scaling.utilization_performance_index or _DEFAULT_UTILIZATION_PERFORMANCE_INDEX
    ) if scaling and is_advanced else None
