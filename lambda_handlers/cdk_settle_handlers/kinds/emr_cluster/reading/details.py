"""What DescribeCluster leaves out. Each part is fetched once, when it is needed, since EMR's rates are low."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import tee
from typing import TYPE_CHECKING, Any

from botocore import xform_name

from ....aws.client import paginate, without_empty
from ....aws.errors import ignoring
from ....model import api
from ....model.fields import Field, Hook
from ....model.types import Values
from ....runtime.live import Live
from ..model.hooks import FLEETS, GROUPS

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

Described = Mapping[str, Any]
_NOT_IN_THIS_RELEASE = r"Auto-termination is not available|[Mm]anaged [Ss]caling is not|^UnknownOperationException"
GIVEN_UP = ("SUSPENDED", "ARRESTED")
_ENDED = ("TERMINATING", "TERMINATED", "SHUTTING_DOWN", "ENDED")


class Details:
    def __init__(self, emr: EMRClient, live: Live) -> None:
        self._emr = emr
        self.live = live
        self.has_fleets = live.described.get("InstanceCollectionType") == "INSTANCE_FLEET"
        self._responses: dict[str | None, Described] = {None: live.described}
        self._steps: dict[tuple[str, ...], Iterator[Described]] = {}

    def read(self, fields: Iterable[Field[Any]]) -> Values:
        """The values of those fields that need no hook."""
        return api.read_fields(fields, self.response_of)

    def found_by(self, hook: Hook) -> Any:
        """What EMR has at the place where the hook reads, in EMR's own spelling."""
        return hook.read and api.read_at(hook.read, self.response_of(hook.read.operation))

    @cached_property
    def groups(self) -> list[Described]:
        found = [] if self.has_fleets else self.found_by(GROUPS) or []
        # The groups of a cluster that has ended still tell what it had.
        return [group for group in found if self.live.is_deleting_or_deleted or group["Status"]["State"] not in _ENDED]

    @cached_property
    def fleets(self) -> dict[str, Described]:
        found = self.found_by(FLEETS) or [] if self.has_fleets else []
        return {fleet["InstanceFleetType"]: fleet for fleet in found}

    @cached_property
    def first_core_nodes(self) -> int:
        """How many the cluster was launched with. EMR stops listing a node 30 days after its end, so it may be more."""
        core: Any = {"InstanceFleetType": "CORE"} if self.has_fleets else {"InstanceGroupTypes": ["CORE"]}
        ready = self.live.described["Status"].get("Timeline", {}).get("ReadyDateTime")
        instances = paginate(self._emr, "list_instances", ClusterId=self.live.id, **core)
        return sum(ready is not None and one["Status"]["Timeline"]["CreationDateTime"] <= ready for one in instances)

    def steps(self, *states: str) -> Iterator[Described]:
        """Newest first. A busy cluster has thousands, so pages are fetched only as far as they are read."""
        if states not in self._steps:
            filters = without_empty(StepStates=list(states))
            self._steps[states] = paginate(self._emr, "list_steps", ClusterId=self.live.id, **filters)
        # tee keeps the steps that have been read for the next caller.
        self._steps[states], steps = tee(self._steps[states])
        try:
            yield from steps
        except Exception:
            del self._steps[states]  # A generator that has failed would look like the end of the list.
            raise

    def group(self, role: str, name: str = "") -> Described | None:
        same_role = (group for group in self.groups if group["InstanceGroupType"] == role)
        return next((group for group in same_role if role != "TASK" or group.get("Name") == name), None)

    def without_the_clusters_image(self, nodes: Described) -> Described:
        """A group or an instance type may show the image that the whole cluster has."""
        is_own = nodes.get("CustomAmiId") != self.live.described.get("CustomAmiId")
        return nodes if is_own else {**nodes, "CustomAmiId": None}

    def response_of(self, operation: str | None) -> Described:
        if operation not in self._responses:
            self._responses[operation] = self._fetch(str(operation))
        return self._responses[operation]

    def _fetch(self, operation: str) -> Described:
        method = xform_name(operation)
        if operation.startswith("List"):
            return {operation.removeprefix("List"): list(paginate(self._emr, method, ClusterId=self.live.id))}
        with ignoring(_NOT_IN_THIS_RELEASE):
            return dict(getattr(self._emr, method)(ClusterId=self.live.id))
        return {}


def reason_of(described: Described) -> str:
    """EMR's code and message for the state of a cluster, group or fleet."""
    reason = described["Status"].get("StateChangeReason", {})
    return ": ".join(reason[key] for key in ("Code", "Message") if reason.get(key))


def name_of(pool: Described) -> str:
    """Of an instance group or fleet."""
    return str(pool.get("Name") or pool["Id"])


def is_draining(pool: Described) -> bool:
    """A group or fleet that has all it was asked for, and is still resizing, waits for tasks on nodes that will go."""
    counts = (
        ("RunningInstanceCount", "RequestedInstanceCount"),
        ("ProvisionedOnDemandCapacity", "TargetOnDemandCapacity"),
        ("ProvisionedSpotCapacity", "TargetSpotCapacity"),
    )
    is_resizing = pool["Status"]["State"] == "RESIZING"
    return is_resizing and all(pool.get(has, 0) >= pool.get(wants, 0) for has, wants in counts)
