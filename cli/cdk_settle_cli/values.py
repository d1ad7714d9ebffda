"""Declared values, some of which are unknown until deploy."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from cdk_settle_handlers.batch.backing_cluster import CLUSTER_TAGS
from cdk_settle_handlers.engine import markers
from cdk_settle_handlers.engine.changes import Change
from cdk_settle_handlers.engine.kind import Kind, Live
from cdk_settle_handlers.engine.schema import UNKNOWN, Values, is_known
from cdk_settle_handlers.engine.spec import Spec


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(item, change) for item in value]
    return change(value)


def printable(value: Any) -> Any:
    """With text in place of what is unknown."""
    return map_leaves(value, lambda leaf: leaf if is_known(leaf) else repr(leaf))


def stringified(value: Any) -> Any:
    """With text for every number and flag, as CloudFormation hands them on."""
    return map_leaves(value, lambda leaf: str(leaf).lower() if isinstance(leaf, bool | int | float) else leaf)


def without_dynamic_references(wire: Any) -> Any:
    return map_leaves(wire, lambda leaf: UNKNOWN if isinstance(leaf, str) and "{{resolve:" in leaf else leaf)


def read(spec: Spec, wire: Values) -> Values:
    return spec.salvage(without_dynamic_references(wire))


def unknown_paths(values: Values) -> list[str]:
    """Whole properties, apart from tags, which the engine compares one by one."""
    paths = []
    for prop, value in values.items():
        if prop == "tags" and isinstance(value, Mapping):
            paths += [f"tags.{key}" for key, item in value.items() if not is_known(item)]
        elif not is_known(value):
            paths.append(prop)
    return paths


def property_of(path: str) -> str:
    prop = path.partition(".")[0]
    return "tags" if prop == CLUSTER_TAGS else prop


def read_back(kind: Kind, live: Live) -> Values:
    """The name, the tags and the create-only properties that a live resource has."""
    found = kind.created_with(live)
    canonical = kind.spec.canonical(found)
    return {**{prop: canonical[prop] for prop in found}, kind.spec.name_prop: live.name, "tags": live.tags}


def assuming_unchanged(values: Values, reader: Kind, live: Live | None, earlier: Values | None = None) -> Values:
    """Values that the engine can judge: what is unknown is taken to stay as it was declared, or as it is."""
    if is_known(values):
        return values
    fallbacks = [earlier or {}]
    if live and not live.is_leaving:
        fallbacks.append({**read_back(reader, live), "adopt": live.id if markers.is_on_loan(live.tags) else None})
    fallbacks.append(reader.spec.salvage({}))

    def known(prop: str) -> Any:
        value = values[prop]
        if prop == "tags" and isinstance(value, Mapping):
            tags = live.tags if live else {}
            return {key: item if is_known(item) else tags.get(key, "") for key, item in value.items()}
        return next(one[prop] for one in (values, *fallbacks) if prop in one and is_known(one[prop]))

    return {prop: known(prop) for prop in values}


def certain(changes: Iterable[Change], spec: Spec, unknown: Collection[str]) -> Iterator[Change]:
    """The changes that do not rest on what `assuming_unchanged` assumed."""
    unsure_of_fingerprint = any(spec.by_name[property_of(path)].replaces for path in unknown)
    for change in changes:
        prop = property_of(change.path)
        if prop in unknown or f"{prop}.{change.key}" in unknown:
            continue
        if not (unsure_of_fingerprint and change.key == markers.FINGERPRINT and change.live):
            yield change
