"""One form for the spellings that mean the same to EMR. Fingerprint v2 hashes these forms, so they are frozen."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .records import Configuration, Volume

GP3_IOPS, GP3_THROUGHPUT = 3000, 125


def of_uri(uri: str) -> str:
    """EMR fetches a script or JAR from the same object by each of these schemes."""
    return re.sub(r"^s3[na]://", "s3://", uri)


def of_log_uri(uri: str) -> str:
    """EMR reads s3://logs/x back as s3n://logs/x/."""
    return of_uri(uri).rstrip("/") + "/"


def of_price(price: str) -> str:
    whole, _, fraction = price.partition(".")
    return f"{whole.lstrip('0') or 0}.{fraction.rstrip('0') or 0}"


def of_volumes(volumes: Sequence[Volume]) -> list[Volume]:
    """A node has a collection of volumes, however they are ordered and counted."""
    specs: Counter[tuple[tuple[str, object], ...]] = Counter()
    for volume in volumes:
        if volume.volume_type == "gp3":
            volume = volume.replace(iops=volume.iops or GP3_IOPS, throughput=volume.throughput or GP3_THROUGHPUT)
        specs[tuple(volume.replace(count=1).items())] += volume.count
    return sorted((volumes[0].replace(**dict(spec, count=count)) for spec, count in specs.items()), key=repr)


def of_configurations(configurations: Sequence[Configuration]) -> list[Configuration]:
    """A classification that sets nothing is as good as none."""
    return sorted((one for one in configurations if one.properties or one.configurations), key=repr)


def of_step_args(args: Sequence[str]) -> list[str]:
    """spark-submit reads its --conf options into a map. Sorting is stable, so the last of a key still wins."""
    if list(args[:1]) != ["spark-submit"]:
        return list(args)
    options, rest = [], list(args[1:])
    while len(rest) > 1 and rest[0] in ("--conf", "--class", "--deploy-mode", "--master"):
        options.append(rest[:2])
        del rest[:2]
    options.sort(key=lambda option: (option[0], option[1].partition("=")[0] if option[0] == "--conf" else ""))
    return [args[0], *(word for option in options for word in option), *rest]
