"""Supports `extra_create_members`, which adds raw API parameters to the create call for settings with no prop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .fields import CustomApiMapping, ResourceField
from .types import ValuesByName


def flatten_to_dotted_paths(members: ValuesByName, above: str = "") -> dict[str, Any]:
    """Flatten nested request parameters into a dict that maps each dotted path to its value."""
    found: dict[str, Any] = {}
    for name, value in members.items():
        found |= (
            flatten_to_dotted_paths(value, f"{above}{name}.")
            if value and isinstance(value, Mapping)
            else {above + name: value}
        )
    return found


def parameters_conflicting_with_props(
    members: ValuesByName, fields: Iterable[ResourceField[Any]], reserved: Mapping[str, str]
) -> Iterator[str]:
    """Yield an error for each parameter in `extra_create_members` that a prop of the construct already sets.

    `reserved` maps further API parameter paths to the props that set them.
    """
    bound = dict(reserved)
    for one in fields:
        if place := one.create.create if isinstance(one.create, CustomApiMapping) else one.create:
            bound.setdefault(place.path.partition("[")[0], one.label)
    for path in flatten_to_dotted_paths(members):
        for taken, label in bound.items():
            if _paths_overlap(f"{path}.".lower(), f"{taken}.".lower()):
                yield f"extra_create_members sets {path}, but {taken} belongs to {label}: remove it, and use that"


def merge_into_request(request: Any, members: ValuesByName | None) -> Any:
    result = dict(request)
    for name, value in (members or {}).items():
        result[name] = merge_into_request(request.get(name, {}), value) if isinstance(value, Mapping) else value
    return result


def _paths_overlap(path: str, other: str) -> bool:
    return path.startswith(other) or other.startswith(path)
