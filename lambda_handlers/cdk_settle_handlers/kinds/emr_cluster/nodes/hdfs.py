"""Refuses to shrink the core nodes below HDFS's replication factor. EMR would accept the call, but not complete it."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.configurations import flatten_configurations
from ..model.records import EmrAppConfiguration
from ..reading.details import EmrClusterReader

_MAX_DEFAULT_HDFS_REPLICATION = 3


def reason_core_nodes_cannot_shrink(
    details: EmrClusterReader, nodes: int, configurations: Sequence[EmrAppConfiguration]
) -> str | None:
    configured = str(flatten_configurations(configurations).get(("hdfs-site", "dfs.replication"), ""))
    if configured.isdecimal():
        copies = int(configured)
    elif nodes < _MAX_DEFAULT_HDFS_REPLICATION:
        first = details.core_node_count_at_launch
        copies = 1 if first < 4 else 2 if first < 10 else _MAX_DEFAULT_HDFS_REPLICATION
    else:
        return None
    if nodes >= copies:
        return None
    return (
        f"HDFS keeps {copies} copies of each block, so EMR does not shrink the core nodes to {nodes}. Keep {copies}, "
        "or first lower dfs.replication in hdfs-site with reconfigure_in_place=True, and on the files that HDFS holds."
    )
