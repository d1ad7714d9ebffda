"""Compares declared and live EBS volumes, and validates settings that EBS would reject only when a node launches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....model.unknown import is_fully_resolved
from .canonical_forms import GP3_IOPS
from .fleets import InstanceFleet
from .groups import InstanceGroup
from .records import MAX_VOLUMES_PER_NODE, EbsVolume, normalize_volumes

_VOLUME_SIZE_LIMITS_GIB = {
    "gp3": (1, 16_384),
    "gp2": (1, 16_384),
    "io1": (4, 16_384),
    "st1": (125, 16_384),
    "sc1": (125, 16_384),
    "standard": (1, 1024),
}
_MIN_CORE_VOLUME_GIB = 5
_IOPS_LIMITS = {"gp3": (GP3_IOPS, 80_000, 500), "io1": (100, 64_000, 50)}
"""Maps a volume type to its minimum IOPS, maximum IOPS and maximum IOPS for each GiB."""


def declared_volumes_if_matching_live(found: Sequence[EbsVolume], declared: Sequence[EbsVolume]) -> Sequence[EbsVolume]:
    """Return the declared volumes if the node's volumes are equivalent to them, and otherwise the node's volumes.

    EMR lists each volume separately, and may report IOPS and throughput that were not declared.
    """
    return (
        declared
        if is_fully_resolved(declared)
        and normalize_volumes(drop_read_only_volume_settings(found)) == normalize_volumes(declared)
        else found
    )


def drop_read_only_volume_settings(found: Sequence[EbsVolume]) -> list[EbsVolume]:
    """Drop the IOPS and throughput that EBS reports for volume types on which they cannot be set."""
    return [
        one.replace(
            iops=one.iops if one.volume_type in _IOPS_LIMITS else None,
            throughput=one.throughput if one.volume_type == "gp3" else None,
        )
        for one in found
    ]


def volumes_differ(found: Sequence[EbsVolume], wanted: Sequence[EbsVolume], before: Sequence[EbsVolume]) -> bool:
    """Whether a node's EBS volumes differ from the declared volumes.

    If none are declared, the volumes differ only while the node still has those that were declared `before`.
    """
    if wanted:
        return declared_volumes_if_matching_live(found, wanted) != wanted
    return bool(before) and declared_volumes_if_matching_live(found, before) == before


def check_ebs_volume_limits(
    primary_volumes: Sequence[EbsVolume],
    core_volumes: Sequence[EbsVolume],
    task_groups: Sequence[InstanceGroup],
    primary_fleet: InstanceFleet | None,
    core_fleet: InstanceFleet | None,
    task_fleet: InstanceFleet | None,
) -> Iterator[str]:
    fleets = {"primary_fleet": primary_fleet, "core_fleet": core_fleet, "task_fleet": task_fleet}
    declared = {"primary_volumes": primary_volumes, "core_volumes": core_volumes}
    declared |= {f"task_groups[{index}].volumes": group.volumes for index, group in enumerate(task_groups)}
    declared |= {f"{place}.volumes": fleet.volumes for place, fleet in fleets.items() if fleet}
    for place, fleet in fleets.items():
        for one in fleet.instance_types_with_volumes if fleet else ():
            declared[f"{place}.instance_types[{one.instance_type!r}].volumes"] = one.volumes
    for place, volumes in declared.items():
        known = {index: volume for index, volume in enumerate(volumes) if is_fully_resolved(volume)}
        if (total := sum(volume.count for volume in known.values())) > MAX_VOLUMES_PER_NODE:
            yield f"{place} adds up to {total} volumes, but a node can have at most {MAX_VOLUMES_PER_NODE}"
        for index, volume in known.items():
            yield from (f"{place}[{index}].{problem}" for problem in _volume_validation_errors(volume))
            if place.startswith("core") and volume.size < _MIN_CORE_VOLUME_GIB:
                yield f"{place}[{index}].size is {volume.size} GiB, but core nodes need at least {_MIN_CORE_VOLUME_GIB}"


def _volume_validation_errors(volume: EbsVolume) -> Iterator[str]:
    kind, size, iops, throughput = volume.volume_type, volume.size, volume.iops, volume.throughput
    smallest, largest = _VOLUME_SIZE_LIMITS_GIB[kind]
    if not smallest <= size <= largest:
        yield f"size is {size} GiB, but for {kind} must be from {smallest} to {largest}"
    if kind in _IOPS_LIMITS:
        minimum, maximum, per_gibibyte = _IOPS_LIMITS[kind]
        maximum = max(minimum, min(maximum, size * per_gibibyte))
        if (iops or kind != "gp3") and not minimum <= (iops or 0) <= maximum:
            yield f"iops is {iops}, but for {size} GiB of {kind} must be from {minimum} to {maximum}"
    elif iops:
        yield f"iops is {iops}, but {kind} has no such setting: remove it, or use {' or '.join(_IOPS_LIMITS)}"
    if throughput and kind != "gp3":
        yield f"throughput is {throughput}, but {kind} has no such setting: remove it, or use gp3"
    elif throughput and throughput > (fastest := (iops or GP3_IOPS) // 4):
        yield f"throughput is {throughput}, but must be at most {fastest}, a quarter of the volume's iops"
