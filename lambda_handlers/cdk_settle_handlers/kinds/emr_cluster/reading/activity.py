"""A cluster's nodes and steps at the moment."""

from __future__ import annotations

from itertools import islice

from ....runtime.activity import Activity, Capacity
from .details import Described, Details, name_of

_ONE_PAGE = 50
_ROLES = ("MASTER", "CORE", "TASK")


def activity(details: Details) -> Activity:
    groups = [
        Capacity(name_of(one), "nodes", one.get("RunningInstanceCount", 0), one.get("RequestedInstanceCount", 0))
        for one in sorted(details.groups, key=_rank)
    ]
    fleets = [
        Capacity(
            name_of(one),
            "units",
            one.get("ProvisionedOnDemandCapacity", 0) + one.get("ProvisionedSpotCapacity", 0),
            one.get("TargetOnDemandCapacity", 0) + one.get("TargetSpotCapacity", 0),
        )
        for one in sorted(details.fleets.values(), key=_rank)
    ]
    # In any other state no step runs, and ListSteps has one of EMR's lowest rates.
    steps = islice(details.steps("RUNNING"), _ONE_PAGE if details.live.state == "RUNNING" else 0)
    return Activity([*groups, *fleets], [f"{step['Name']} ({step['Id']})" for step in steps])


def _rank(pool: Described) -> tuple[int, str]:
    return _ROLES.index(pool.get("InstanceGroupType") or pool["InstanceFleetType"]), name_of(pool)
