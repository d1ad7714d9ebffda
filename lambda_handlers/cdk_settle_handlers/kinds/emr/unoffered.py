"""Hands the settings of a cluster that no field declares down to its successor, or names them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...model import api
from . import scaling
from .configurations import by_key, from_api
from .details import Described, Details, name_of
from .hooks import SCALING
from .meanings import GP3_IOPS, GP3_THROUGHPUT
from .model import EmrClusterModel

_USUAL: Mapping[str, Any] = {
    "LogEncryptionKmsKeyId": None,
    "ScaleDownBehavior": "TERMINATE_AT_TASK_COMPLETION",
    "RepoUpgradeOnBoot": "SECURITY",
    "EbsRootVolumeIops": GP3_IOPS,
    "EbsRootVolumeThroughput": GP3_THROUGHPUT,
    "ExtendedSupport": False,
    "MonitoringConfiguration": None,
    "SessionEnabled": False,
}
"""Members that the create call takes just as they read back, each with the value that needs no saying."""
_GO_WITH = {"LogEncryptionKmsKeyId": "LogUri", "RepoUpgradeOnBoot": "CustomAmiId"}
_OF_THE_CLUSTER = ("KerberosAttributes", "AutoScalingRole", "PlacementGroups")
_OF_NODES = ("AutoScalingPolicy", "BidPrice", "CustomAmiId", "Priority", "Context", "ResizeSpecifications")


def hand_down(request: api.Request, predecessor: Details) -> None:
    for member, usual in _USUAL.items():
        value = predecessor.live.described.get(member)
        has_lost_its_purpose = _GO_WITH.get(member) in predecessor.live.described and _GO_WITH[member] not in request
        if value and value != usual and not has_lost_its_purpose:
            request[member] = value
    if "ManagedScalingPolicy" in request and predecessor.live.exists:
        request["ManagedScalingPolicy"] |= scaling.strategy_of(predecessor)


def untransferable(details: Details, declared: list[EmrClusterModel]) -> Iterator[str]:
    """These need a password, a permission or a matching group, which the provider does not have."""
    cluster = details.live.described
    yield from (f"its {member}" for member in _OF_THE_CLUSTER if cluster.get(member))
    if any(one.managed_scaling for one in declared) and (details.found_by(SCALING) or {}).get("UnitType") == "VCPU":
        yield "its managed scaling by VCPU"
    known = {key for one in declared for key in by_key(one.configurations)}
    for pool in (*details.groups, *details.fleets.values()):
        parts: list[Described] = [pool, *pool.get("InstanceTypeSpecifications", [])]
        members = [member for member in _OF_NODES if any(_is_set(part, member, cluster) for part in parts)]
        members += sorted({key for part in parts for key in by_key(from_api(part))} - known)
        yield from (f"the {member} of {name_of(pool)}" for member in members)


def _is_set(part: Described, member: str, cluster: Described) -> bool:
    """Nodes may show the cluster's own image, and a price that only stands for the default."""
    return bool(part.get(member)) and part[member] not in (cluster.get(member), "OnDemandPrice")
