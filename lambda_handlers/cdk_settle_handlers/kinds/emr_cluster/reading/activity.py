"""Reports an EMR cluster's current nodes and running steps."""

from __future__ import annotations

from itertools import islice

from ....runtime.activity import CapacityAndWorkloads, ComputeCapacity
from .details import ClusterDetails, Description, name_or_id

_PAGE_SIZE = 50
_NODE_ROLES = ("MASTER", "CORE", "TASK")


def activity(details: ClusterDetails) -> CapacityAndWorkloads:
    groups = [
        ComputeCapacity(
            name_or_id(one), "nodes", one.get("RunningInstanceCount", 0), one.get("RequestedInstanceCount", 0)
        )
        for one in sorted(details.groups, key=_role_sort_key)
    ]
    fleets = [
        ComputeCapacity(
            name_or_id(one),
            "units",
            one.get("ProvisionedOnDemandCapacity", 0) + one.get("ProvisionedSpotCapacity", 0),
            one.get("TargetOnDemandCapacity", 0) + one.get("TargetSpotCapacity", 0),
        )
        for one in sorted(details.fleets.values(), key=_role_sort_key)
    ]
    # Steps run only while the cluster is RUNNING. ListSteps is skipped otherwise, because its rate limit is low.
    steps = islice(details.steps("RUNNING"), _PAGE_SIZE if details.live.state == "RUNNING" else 0)
    return CapacityAndWorkloads([*groups, *fleets], [f"{step['Name']} ({step['Id']})" for step in steps])


def _role_sort_key(group_or_fleet: Description) -> tuple[int, str]:
    return _NODE_ROLES.index(
        group_or_fleet.get("InstanceGroupType") or group_or_fleet["InstanceFleetType"]
    ), name_or_id(group_or_fleet)
