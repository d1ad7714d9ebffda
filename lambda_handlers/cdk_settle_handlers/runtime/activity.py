"""A resource's current capacity and running work, as `status` and `watch` show them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ComputeCapacity:
    """One measure of a resource's size, shown as "Core 2/4 nodes" or "desired 8 vCPUs (at most 256)"."""

    name: str
    unit: str
    ready: int | None
    """The number of nodes, tasks or vCPUs that are running, or None if AWS reports only the limit."""
    requested: int | None = None
    limit: int | None = None


@dataclass(frozen=True)
class CapacityAndWorkloads:
    capacity: Sequence[ComputeCapacity] = ()
    work: Sequence[str] = ()
    """Descriptions of the running steps, jobs or tasks. A long list is cut short."""
