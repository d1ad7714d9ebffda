"""Finds the ids of clusters. ListClusters gives no tags, and the whole account gets a page every two seconds."""

from __future__ import annotations

from collections.abc import Collection
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from ....aws.client import without_empty
from ....aws.errors import is_throttled
from ....runtime.checkpoint import SearchProgress

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_EXISTING = ("STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING", "TERMINATING")

Names = dict[str, str]
"""By cluster id."""


class Directory:
    """Each method takes the names to keep, or keeps all."""

    def __init__(self, emr: EMRClient, searches: SearchProgress) -> None:
        self._emr, self._interrupted = emr, searches.interrupted_listings

    def existing(self, names: Collection[str] | None = None) -> Names:
        return self._list(names, ClusterStates=list(_EXISTING))

    def starting(self) -> Names:
        return self._list(None, ClusterStates=["STARTING"])

    def made_since(self, time: float, names: Collection[str] | None, *, ended_too: bool = False) -> Names:
        """EMR gets no filter on state, with which it can miss a cluster that is changing state."""
        return self._list(names, ended_too=ended_too, CreatedAfter=datetime.fromtimestamp(time, UTC))

    def _list(self, names: Collection[str] | None, *, ended_too: bool = False, **filters: Any) -> Names:
        """A throttled listing goes on where it was. Otherwise competing requests could all stay at the first pages."""
        query = repr((names and sorted(names), ended_too, filters))
        progress = self._interrupted.pop(query, {"found": {}, "marker": None})
        pages = self._emr.get_paginator("list_clusters").paginate(**filters, **without_empty(Marker=progress["marker"]))
        try:
            for page in pages:
                for one in page["Clusters"]:
                    if (names is None or one["Name"] in names) and (ended_too or one["Status"]["State"] in _EXISTING):
                        progress["found"][one["Id"]] = one["Name"]
                progress["marker"] = page.get("Marker")
        except ClientError as error:
            if is_throttled(error) and progress["marker"]:
                self._interrupted[query] = progress
            raise
        return dict(progress["found"])
