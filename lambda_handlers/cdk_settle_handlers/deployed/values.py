"""Works with declared values, some of which are unknown until the deploy."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from ..kinds import KINDS
from ..model import markers
from ..model.changes import FieldChange
from ..model.resource import ResourceModel
from ..model.types import ValuesByName
from ..model.unknown import UNRESOLVED_VALUE, is_fully_resolved
from ..model.wording import truncate_text
from ..runtime import finding
from ..runtime.live import LiveResource
from ..runtime.manager import AnyResourceManager


def nested_scalar_values(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from nested_scalar_values(item)
    else:
        yield value


def map_scalars(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: map_scalars(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_scalars(item, change) for item in value]
    return change(value)


def with_unknown_values_as_text(value: Any) -> Any:
    """Replace each unknown value with the text "(known after deploy)"."""
    return map_scalars(value, lambda leaf: leaf if is_fully_resolved(leaf) else repr(leaf))


def stringify_scalars(value: Any) -> Any:
    """Turn every number and boolean into a string, as CloudFormation does for a custom resource."""
    return map_scalars(value, lambda leaf: str(leaf).lower() if isinstance(leaf, bool | int | float) else leaf)


def without_dynamic_references(wire: Any) -> Any:
    return map_scalars(wire, lambda leaf: UNRESOLVED_VALUE if isinstance(leaf, str) and "{{resolve:" in leaf else leaf)


def decode_declaration(model: type[ResourceModel], wire: ValuesByName) -> ResourceModel:
    return model.decode_leniently(without_dynamic_references(wire))


def paths_of_unknown_values(values: ValuesByName) -> list[str]:
    """The names of the properties with an unknown value. Tags are listed by key, since they are compared by key."""
    paths = []
    for prop, value in values.items():
        if prop == "tags" and isinstance(value, Mapping):
            paths += [f"tags.{key}" for key, item in value.items() if not is_fully_resolved(item)]
        elif not is_fully_resolved(value):
            paths.append(prop)
    return paths


def field_name_of_path(path: str) -> str:
    """The name of the field that a change's path is about."""
    name = path.partition(".")[0]
    copies = (kind.model.fields_copied_to_other_resources for kind in KINDS.values())
    return next((fields[name] for fields in copies if name in fields), name)


def read_live_properties(manager: AnyResourceManager, live: LiveResource) -> ValuesByName:
    """The live values of the fields in the resource's description, with its name and tags."""
    return {**finding.read_live_field_values(manager, live), manager.model.name_field: live.name, "tags": live.tags}


def fill_in_unknown_values(
    values: ValuesByName, reader: AnyResourceManager, live: LiveResource | None, earlier: ValuesByName | None = None
) -> ValuesByName:
    """Replace each unknown value with the earlier declared value, the live value or the default, in that order."""
    if is_fully_resolved(values):
        return values
    fallbacks = [earlier or {}]
    if live and not live.is_deleting_or_deleted:
        fallbacks.append(
            {
                **read_live_properties(reader, live),
                "adopt": live.id if markers.is_tagged_as_adopted(live.tags) else None,
            }
        )
    fallbacks.append(reader.model())

    def known(prop: str) -> Any:
        value = values[prop]
        if prop == "tags" and isinstance(value, Mapping):
            tags = live.tags if live else {}
            return {key: item if is_fully_resolved(item) else tags.get(key, "") for key, item in value.items()}
        return next(one[prop] for one in (values, *fallbacks) if prop in one and is_fully_resolved(one[prop]))

    return {prop: known(prop) for prop in values}


def changes_without_unknown_values(
    changes: Iterable[FieldChange], model: type[ResourceModel], unknown: Collection[str]
) -> Iterator[FieldChange]:
    """Drop the changes that depend on a value which is unknown until the deploy."""
    unsure_of_fingerprint = any(model.fields[field_name_of_path(path)].may_require_replacement for path in unknown)
    for change in changes:
        prop = field_name_of_path(change.path)
        if prop in unknown or f"{prop}.{change.key}" in unknown:
            continue
        if not (unsure_of_fingerprint and change.key == markers.SETTINGS_HASH_TAG and change.live):
            yield change


def format_value_for_message(value: Any, max_length: int = sys.maxsize) -> str:
    """Format a value for a message, as JSON or as "unset"."""
    return "unset" if value is None else truncate_text(json.dumps(value, default=str, ensure_ascii=False), max_length)
