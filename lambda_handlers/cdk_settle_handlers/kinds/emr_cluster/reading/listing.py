"""Finds the ids of clusters. ListClusters gives no tags, and the whole account gets a page every two seconds."""

from __future__ import annotations

from collections.abc import Collection
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from ....aws.client import given, is_throttled
from ....runtime.checkpoint import Scans

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_EXISTING = ("STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING", "TERMINATING")

Names = dict[str, str]
"""By cluster id."""


class Directory:
    """Each method takes the names to keep, or keeps all."""

    def __init__(self, emr: EMRClient, scans: Scans) -> None:
        self._emr, self._interrupted = emr, scans.listings

    def existing(self, names: Collection[str] | None = None) -> Names:
        return self._list(names, ClusterStates=list(_EXISTING))

    def starting(self) -> Names:
        return self._list(None, ClusterStates=["STARTING"])

    def made_since(self, time: float, names: Collection[str], *, ended_too: bool = False) -> Names:
        """EMR gets no filter on state, with which it can miss a cluster that is changing state."""
        return self._list(names, ended_too=ended_too, CreatedAfter=datetime.fromtimestamp(time, UTC))

    def _list(self, names: Collection[str] | None, *, ended_too: bool = False, **filters: Any) -> Names:
        """A throttled listing goes on where it was. Otherwise competing requests could all stay at the first pages."""
        query = repr((names and sorted(names), ended_too, filters))
        progress = self._interrupted.pop(query, {"found": {}, "marker": None})
        while True:
            try:
                page = self._emr.list_clusters(**filters, **given(Marker=progress["marker"]))
            except ClientError as error:
                if is_throttled(error) and progress["marker"]:
                    self._interrupted[query] = progress
                raise
            for one in page["Clusters"]:
                if (names is None or one["Name"] in names) and (ended_too or one["Status"]["State"] in _EXISTING):
                    progress["found"][one["Id"]] = one["Name"]
            if not page.get("Marker"):
                return dict(progress["found"])
            progress["marker"] = page["Marker"]
