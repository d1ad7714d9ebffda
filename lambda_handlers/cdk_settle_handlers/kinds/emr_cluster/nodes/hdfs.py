"""Refuses to shrink the core nodes below HDFS's replication factor. EMR would accept the call, but not complete it."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.configurations import flatten
from ..model.records import Configuration
from ..reading.details import ClusterDetails

_MAX_DEFAULT_REPLICATION = 3


def shrink_refusal(details: ClusterDetails, nodes: int, configurations: Sequence[Configuration]) -> str | None:
    configured = str(flatten(configurations).get(("hdfs-site", "dfs.replication"), ""))
    if configured.isdecimal():
        copies = int(configured)
    elif nodes < _MAX_DEFAULT_REPLICATION:
        first = details.core_node_count_at_launch
        copies = 1 if first < 4 else 2 if first < 10 else _MAX_DEFAULT_REPLICATION
    else:
        return None
    if nodes >= copies:
        return None
    return (
        f"HDFS keeps {copies} copies of each block, so EMR does not shrink the core nodes to {nodes}. Keep {copies}, "
        "or first lower dfs.replication in hdfs-site with reconfigure_in_place=True, and on the files that HDFS holds."
    )
