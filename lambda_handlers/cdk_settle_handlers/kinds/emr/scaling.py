"""Managed scaling, whose unit depends on whether the cluster has groups or fleets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...model import api
from ...model.changes import Change
from .details import Details
from .hooks import SCALING
from .model import EmrClusterModel
from .records import ManagedScaling

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


def compute_limits(desired: EmrClusterModel) -> api.Request:
    unit = "InstanceFleetUnits" if desired.primary_fleet else "Instances"
    return desired.managed_scaling and {"UnitType": unit, **api.create_request(desired.managed_scaling)}


def diff(details: Details, desired: EmrClusterModel) -> Iterator[Change]:
    limits = details.found_by(SCALING)
    live = api.read(ManagedScaling, limits) if limits else None
    if _filled_in(live) != _filled_in(desired.managed_scaling):
        yield Change.of(EmrClusterModel.managed_scaling, live, desired.managed_scaling)


def send(emr: EMRClient, details: Details, desired: EmrClusterModel, previous: EmrClusterModel | None) -> None:
    if not (limits := compute_limits(desired)):
        emr.remove_managed_scaling_policy(ClusterId=details.live.id)
        return
    # If the stack declared the limits that the cluster has, it also counts in the cluster's unit.
    if previous and previous.managed_scaling and not any(diff(details, previous)):
        limits["UnitType"] = details.found_by(SCALING)["UnitType"]
    # EMR overwrites the whole policy.
    policy: Any = {"ComputeLimits": limits, **strategy_of(details)}
    emr.put_managed_scaling_policy(ClusterId=details.live.id, ManagedScalingPolicy=policy)


def strategy_of(details: Details) -> dict[str, Any]:
    """The members of the cluster's policy that no field declares."""
    policy = details.response_of("GetManagedScalingPolicy").get("ManagedScalingPolicy", {})
    return {member: value for member, value in policy.items() if member != "ComputeLimits"}


def _filled_in(limits: ManagedScaling | None) -> ManagedScaling | None:
    """EMR fills in an unset limit with the maximum."""
    return limits and limits.replace(**{name: limits.max_capacity for name, limit in limits.items() if limit is None})
