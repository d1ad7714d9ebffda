"""Supports `extra_create_members`, which adds raw API parameters to the create call for settings with no prop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .fields import Field, Hook
from .types import Values


def flatten_by_path(members: Values, above: str = "") -> dict[str, Any]:
    """Flatten nested request parameters into a dict that maps each dotted path to its value."""
    found: dict[str, Any] = {}
    for name, value in members.items():
        found |= (
            flatten_by_path(value, f"{above}{name}.") if value and isinstance(value, Mapping) else {above + name: value}
        )
    return found


def conflicts_with_props(members: Values, fields: Iterable[Field[Any]], reserved: Mapping[str, str]) -> Iterator[str]:
    """Yield an error for each extra member that a prop already sets. `reserved` maps more API paths to their props."""
    bound = dict(reserved)
    for one in fields:
        if place := one.create.create if isinstance(one.create, Hook) else one.create:
            bound.setdefault(place.path.partition("[")[0], one.label)
    for path in flatten_by_path(members):
        for taken, label in bound.items():
            if _paths_overlap(f"{path}.".lower(), f"{taken}.".lower()):
                yield f"extra_create_members sets {path}, but {taken} belongs to {label}: remove it, and use that"


def merge_into_request(request: Any, members: Values | None) -> Any:
    result = dict(request)
    for name, value in (members or {}).items():
        result[name] = merge_into_request(request.get(name, {}), value) if isinstance(value, Mapping) else value
    return result


def _paths_overlap(path: str, other: str) -> bool:
    return path.startswith(other) or other.startswith(path)
