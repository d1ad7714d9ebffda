"""Reports an EMR cluster's current nodes and running steps."""

from __future__ import annotations

from itertools import islice

from ....runtime.activity import CapacityAndWorkloads, ComputeCapacity
from .details import EmrApiObject, EmrClusterReader, name_or_id

_LIST_PAGE_SIZE = 50
_EMR_NODE_TYPES = ("MASTER", "CORE", "TASK")


def read_nodes_and_running_steps(details: EmrClusterReader) -> CapacityAndWorkloads:
    groups = [
        ComputeCapacity(
            name_or_id(one), "nodes", one.get("RunningInstanceCount", 0), one.get("RequestedInstanceCount", 0)
        )
        for one in sorted(details.instance_groups, key=_node_type_sort_key)
    ]
    fleets = [
        ComputeCapacity(
            name_or_id(one),
            "units",
            one.get("ProvisionedOnDemandCapacity", 0) + one.get("ProvisionedSpotCapacity", 0),
            one.get("TargetOnDemandCapacity", 0) + one.get("TargetSpotCapacity", 0),
        )
        for one in sorted(details.instance_fleets.values(), key=_node_type_sort_key)
    ]
    # Steps run only while the cluster is RUNNING. ListSteps is skipped otherwise, because its rate limit is low.
    steps = islice(details.steps("RUNNING"), _LIST_PAGE_SIZE if details.live.state == "RUNNING" else 0)
    return CapacityAndWorkloads([*groups, *fleets], [f"{step['Name']} ({step['Id']})" for step in steps])


def _node_type_sort_key(group_or_fleet: EmrApiObject) -> tuple[int, str]:
    return _EMR_NODE_TYPES.index(
        group_or_fleet.get("InstanceGroupType") or group_or_fleet["InstanceFleetType"]
    ), name_or_id(group_or_fleet)
