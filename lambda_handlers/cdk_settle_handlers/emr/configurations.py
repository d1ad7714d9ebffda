"""Application configurations: a tree of classifications, each with properties."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..engine.schema import ANY_TEXT, Field, MapOf, Record, Text, Values, set_of

_CONFIGURATION = Record(
    [Field("classification", Text(), required=True), Field("properties", MapOf(Text(), ANY_TEXT), {})]
)
CONFIGURATIONS = set_of(_CONFIGURATION)
_CONFIGURATION.fields.append(Field("configurations", CONFIGURATIONS, []))

Flat = dict[tuple[str, ...], Any]
"""Values by the path of classifications that leads to them, and their key."""


def to_api(configurations: Sequence[Values]) -> list[Any]:
    return [
        {"Classification": one["classification"]}
        | ({"Properties": one["properties"]} if one["properties"] else {})
        | ({"Configurations": to_api(one["configurations"])} if one["configurations"] else {})
        for one in configurations
    ]


def from_api(configurations: Sequence[Mapping[str, Any]]) -> list[Values]:
    return [
        {
            "classification": one.get("Classification", ""),
            "properties": one.get("Properties", {}),
            "configurations": from_api(one.get("Configurations", [])),
        }
        for one in configurations
    ]


def flatten(configurations: Sequence[Values]) -> Flat:
    return dict(_entries(configurations, ()))


def _entries(configurations: Sequence[Values], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for one in configurations:
        here = (*path, one["classification"])
        yield from (((*here, key), value) for key, value in one["properties"].items())
        yield from _entries(one["configurations"], here)


def unmask(live: Flat, declared: Flat) -> Flat:
    """EMR reads a password back as asterisks. Take it to be what was declared."""
    return {key: declared.get(key, value) if is_masked(value) else value for key, value in live.items()}


def is_masked(value: str) -> bool:
    """One asterisk is a common setting, for any host or user."""
    return len(value) > 3 and set(value) == {"*"}
