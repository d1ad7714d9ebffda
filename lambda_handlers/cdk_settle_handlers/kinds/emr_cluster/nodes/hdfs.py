"""EMR does not shrink the core nodes below the number of copies that HDFS keeps. It accepts the call, then gives up."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.configurations import flatten
from ..model.records import Configuration
from ..reading.details import Details

_MOST_BY_DEFAULT = 3


def shrink_refusal(details: Details, nodes: int, configurations: Sequence[Configuration]) -> str | None:
    configured = str(flatten(configurations).get(("hdfs-site", "dfs.replication"), ""))
    if configured.isdecimal():
        copies = int(configured)
    elif nodes < _MOST_BY_DEFAULT:
        first = details.first_core_nodes
        copies = 1 if first < 4 else 2 if first < 10 else _MOST_BY_DEFAULT
    else:
        return None
    if nodes >= copies:
        return None
    return (
        f"HDFS keeps {copies} copies of each block, so EMR does not shrink the core nodes to {nodes}. Keep {copies}, "
        "or first lower dfs.replication in hdfs-site with reconfigure_in_place=True, and on the files that HDFS holds."
    )
