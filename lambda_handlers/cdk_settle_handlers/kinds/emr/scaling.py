"""Managed scaling, whose unit depends on whether the cluster has groups or fleets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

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


def send(emr: EMRClient, cluster_id: str, desired: EmrClusterModel) -> None:
    if limits := compute_limits(desired):
        emr.put_managed_scaling_policy(ClusterId=cluster_id, ManagedScalingPolicy={"ComputeLimits": limits})
    else:
        emr.remove_managed_scaling_policy(ClusterId=cluster_id)


def _filled_in(limits: ManagedScaling | None) -> ManagedScaling | None:
    """EMR fills in an unset limit with the maximum."""
    return limits and limits.replace(**{name: limits.max_capacity for name, limit in limits.items() if limit is None})
