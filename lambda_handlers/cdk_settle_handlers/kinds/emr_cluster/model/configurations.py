"""Application configurations: a tree of classifications, each with properties."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....model import api
from .records import Configuration

Flat = dict[tuple[str, ...], Any]
"""Values by the path of classifications that leads to them, and their key."""


def to_api(configurations: Sequence[Configuration]) -> list[Any]:
    return [api.create_request(one) for one in configurations]


def from_api(owner: Mapping[str, Any], member: str = "Configurations") -> list[Configuration]:
    """Those of a cluster, a group or an instance type of a fleet."""
    return [api.read(Configuration, one) for one in owner.get(member, [])]


def merged(base: Sequence[Configuration], over: Sequence[Configuration]) -> list[Configuration]:
    """EMR takes each classification once."""
    by_name = {one.classification: one for one in base}
    for one in over:
        under = by_name.get(one.classification, Configuration())
        by_name[one.classification] = one.replace(
            properties={**under.properties, **one.properties},
            configurations=merged(under.configurations, one.configurations),
        )
    return list(by_name.values())


def flatten(configurations: Sequence[Configuration]) -> Flat:
    return dict(_entries(configurations, ()))


def by_key(configurations: Sequence[Configuration]) -> dict[str, Any]:
    """As messages name them, such as spark-defaults/spark.speculation."""
    return {"/".join(key): value for key, value in flatten(configurations).items()}


def _entries(configurations: Sequence[Configuration], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for one in configurations:
        here = (*path, one.classification)
        yield from (((*here, key), value) for key, value in one.properties.items())
        yield from _entries(one.configurations, here)


def unmask(live: Flat, declared: Flat) -> Flat:
    """EMR reads a password back as asterisks. Take it to be what was declared."""
    return {key: declared.get(key, value) if is_masked(value) else value for key, value in live.items()}


def is_masked(value: str) -> bool:
    """One asterisk is a common setting, for any host or user."""
    return len(value) > 3 and set(value) == {"*"}
