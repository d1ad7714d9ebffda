"""EBS volumes: how they are declared, and the settings that EBS rejects only once EMR launches a node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..engine.schema import Field, ListOf, Record, Values, Whole, is_known, one_of
from ..engine.spec import rule

_MOST_ON_A_NODE = 25
_GP3_BASE_IOPS = 3000
_SIZES = {
    "gp3": (1, 16_384),
    "gp2": (1, 16_384),
    "io1": (4, 16_384),
    "st1": (125, 16_384),
    "sc1": (125, 16_384),
    "standard": (1, 1024),
}
_IOPS = {"gp3": (_GP3_BASE_IOPS, 80_000, 500), "io1": (100, 64_000, 50)}
"""The least, the most, and the most for each GiB."""

VOLUMES = ListOf(
    Record(
        [
            Field("size", Whole(1, 16_384, "GiB"), required=True),
            Field("volume_type", one_of(*_SIZES), "gp3"),
            Field("count", Whole(1, _MOST_ON_A_NODE), 1),
            Field("iops", Whole(100, 80_000)),
            Field("throughput", Whole(125, 1000, "MiB/s")),
        ]
    ),
    most=_MOST_ON_A_NODE,
)


@rule
def volumes_suit_ebs(
    primary_volumes: Any, core_volumes: Any, task_groups: Any, primary_fleet: Any, core_fleet: Any, task_fleet: Any
) -> Iterator[str]:
    owners = {f"task_groups[{index}]": group for index, group in enumerate(task_groups)}
    owners |= {"primary_fleet": primary_fleet, "core_fleet": core_fleet, "task_fleet": task_fleet}
    declared = {"primary_volumes": primary_volumes, "core_volumes": core_volumes}
    declared |= {f"{place}.volumes": owner["volumes"] for place, owner in owners.items() if owner}
    for place, volumes in declared.items():
        known = {index: volume for index, volume in enumerate(volumes) if is_known(volume)}
        if (total := sum(volume["count"] for volume in known.values())) > _MOST_ON_A_NODE:
            yield f"{place} adds up to {total} volumes, but a node can have at most {_MOST_ON_A_NODE}"
        for index, volume in known.items():
            yield from (f"{place}[{index}].{problem}" for problem in _problems(volume))


def _problems(volume: Values) -> Iterator[str]:
    kind, size, iops, throughput = (volume[field] for field in ("volume_type", "size", "iops", "throughput"))
    smallest, largest = _SIZES[kind]
    if not smallest <= size <= largest:
        yield f"size is {size} GiB, but for {kind} must be from {smallest} to {largest}"
    if kind in _IOPS:
        least, most, per_gibibyte = _IOPS[kind]
        most = max(least, min(most, size * per_gibibyte))
        if (iops or kind != "gp3") and not least <= (iops or 0) <= most:
            yield f"iops is {iops}, but for {size} GiB of {kind} must be from {least} to {most}"
    elif iops:
        yield f"iops is {iops}, but {kind} has no such setting: remove it, or use {' or '.join(_IOPS)}"
    if throughput and kind != "gp3":
        yield f"throughput is {throughput}, but {kind} has no such setting: remove it, or use gp3"
    elif throughput and throughput > (fastest := (iops or _GP3_BASE_IOPS) // 4):
        yield f"throughput is {throughput}, but must be at most {fastest}, a quarter of the volume's iops"
