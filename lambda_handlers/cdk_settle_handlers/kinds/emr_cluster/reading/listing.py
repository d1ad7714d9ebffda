"""Lists EMR cluster ids. ListClusters returns no tags, and allows one call every two seconds for each account."""

from __future__ import annotations

from collections.abc import Collection
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from ....aws.client import without_empty_params
from ....aws.errors import is_throttled
from ....runtime.checkpoint import ResourceSearchProgress

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_UNTERMINATED_CLUSTER_STATES = ("STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING", "TERMINATING")

ClusterNamesById = dict[str, str]
"""Maps cluster ids to cluster names."""


class ClusterLister:
    """Lists the ids and names of clusters. A `names` argument filters by cluster name, and None matches all."""

    def __init__(self, emr: EMRClient, searches: ResourceSearchProgress) -> None:
        self._emr, self._interrupted = emr, searches.interrupted_listings

    def list_unterminated(self, names: Collection[str] | None = None) -> ClusterNamesById:
        return self._list_clusters(names, ClusterStates=list(_UNTERMINATED_CLUSTER_STATES))

    def list_starting(self) -> ClusterNamesById:
        return self._list_clusters(None, ClusterStates=["STARTING"])

    def created_since(self, time: float, names: Collection[str] | None, *, ended_too: bool = False) -> ClusterNamesById:
        """List the clusters created since a time.

        States are filtered here, as EMR's filter can miss a changing cluster.
        """
        return self._list_clusters(names, ended_too=ended_too, CreatedAfter=datetime.fromtimestamp(time, UTC))

    def _list_clusters(
        self, names: Collection[str] | None, *, ended_too: bool = False, **filters: Any
    ) -> ClusterNamesById:
        """List clusters. A throttled listing resumes at its last page, so concurrent requests all make progress."""
        query = repr((names and sorted(names), ended_too, filters))
        progress = self._interrupted.pop(query, {"found": {}, "marker": None})
        pages = self._emr.get_paginator("list_clusters").paginate(
            **filters, **without_empty_params(Marker=progress["marker"])
        )
        try:
            for page in pages:
                for one in page["Clusters"]:
                    if (names is None or one["Name"] in names) and (
                        ended_too or one["Status"]["State"] in _UNTERMINATED_CLUSTER_STATES
                    ):
                        progress["found"][one["Id"]] = one["Name"]
                progress["marker"] = page.get("Marker")
        except ClientError as error:
            if is_throttled(error) and progress["marker"]:
                self._interrupted[query] = progress
            raise
        return dict(progress["found"])
