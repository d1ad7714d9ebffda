"""A cluster's instances and tasks at the moment."""

from __future__ import annotations

from ...runtime.activity import Activity, Capacity
from ...runtime.live import Live


def activity(live: Live) -> Activity:
    cluster = live.described
    running, instances = cluster.get("runningTasksCount", 0), cluster.get("registeredContainerInstancesCount", 0)
    tasks = Capacity("running", "tasks", running, running + cluster.get("pendingTasksCount", 0) or None)
    return Activity([tasks, *([Capacity("registered", "nodes", instances)] if instances else [])])
