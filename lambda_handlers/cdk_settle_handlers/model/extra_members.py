"""Members of a create call that no field is bound to yet, which a stack may give in AWS's own spelling."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .fields import Field, Hook
from .types import Values


def by_path(members: Values, above: str = "") -> dict[str, Any]:
    """Each value that is not itself a structure."""
    found: dict[str, Any] = {}
    for name, value in members.items():
        found |= by_path(value, f"{above}{name}.") if value and isinstance(value, Mapping) else {above + name: value}
    return found


def conflicts(members: Values, fields: Iterable[Field[Any]], reserved: Mapping[str, str]) -> Iterator[str]:
    """`reserved` has the members that a field stands for although its path leads elsewhere."""
    bound = dict(reserved)
    for one in fields:
        if place := one.create.create if isinstance(one.create, Hook) else one.create:
            bound.setdefault(place.path.partition("[")[0], one.label)
    for path in by_path(members):
        for taken, label in bound.items():
            if _overlap(f"{path}.".lower(), f"{taken}.".lower()):
                yield f"extra_create_members sets {path}, but {taken} belongs to {label}: remove it, and use that"


def merged(request: Any, members: Values | None) -> Any:
    result = dict(request)
    for name, value in (members or {}).items():
        result[name] = merged(request.get(name, {}), value) if isinstance(value, Mapping) else value
    return result


def _overlap(path: str, other: str) -> bool:
    return path.startswith(other) or other.startswith(path)
