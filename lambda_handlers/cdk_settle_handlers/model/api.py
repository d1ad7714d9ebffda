"""Builds AWS's requests and reads its responses, by the bindings of a model's fields. Hooks add the rest."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import extra_members, paths
from .bindings import WHOLE_REQUEST, ReplacesIf, RequestPath, ResponsePath, UpdateCall
from .fields import Field, Hook, Model, map_records
from .markers import Tags
from .types import Values

if TYPE_CHECKING:
    from .resource import ResourceModel

M = TypeVar("M", bound=Model)
Request = Any
"""The parameters of a call. botocore checks them, since no type can."""

_EMPTY: tuple[Any, ...] = (None, [], {})


def create_request(model: Model) -> Request:
    """The members of the create call, or of a record. AWS rejects None, and often an empty list or map."""
    return _structure(model, None)


def with_extra_members(request: Request, model: ResourceModel) -> Request:
    return extra_members.merged(request, model.extra_create_members)


def update_request(operation: str, wanted: Model, current: Model, changed: Collection[str]) -> Request:
    """The members of one update call: the changed fields that it takes, and those that it would overwrite."""
    calls = {one: call for one, call in updatable(wanted) if call.operation == operation}
    overwritten = {WHOLE_REQUEST, *(call.whole for one, call in calls.items() if one.name in changed)} - {None}
    request: dict[str, Any] = {}
    for one, call in calls.items():
        if one.name in changed or call.whole in overwritten:
            target = update_target(one, call)
            if (value := _member(one, target, wanted, current)) is not None:
                paths.put(request, target.path, value)
    return request


def updatable(model: Model) -> Iterator[tuple[Field[Any], UpdateCall]]:
    """The fields that a plain call changes on a resource of this declaration."""
    for one in model.fields.values():
        is_fixed = isinstance(one.replaces, ReplacesIf) and one.replaces.condition(model)
        if isinstance(call := one.update, UpdateCall) and not is_fixed:
            conditions = filter(None, (one.applies, call.when))
            if all(condition(model) for condition in conditions):
                yield one, call


def update_target(one: Field[Any], call: UpdateCall) -> RequestPath:
    target = RequestPath(call.to) if isinstance(call.to, str) else call.to or one.create
    if not isinstance(target, RequestPath):
        raise TypeError(f"{one.name} has no place in {call.operation}")
    return target


def read(model: type[M], described: Mapping[str, Any]) -> M:
    """A resource or record as AWS describes it. What the description does not tell is at its default."""
    return canonical(model, read_fields(described_fields(model), lambda _: described))


def described_fields(model: type[Model]) -> list[Field[Any]]:
    """The fields that read back from the description, without a hook or another call."""
    return [one for one in model.fields.values() if isinstance(one.read, ResponsePath) and not one.read.operation]


def read_fields(fields: Iterable[Field[Any]], response_of: Callable[[str | None], Values]) -> dict[str, Any]:
    """The fields that need no hook. `response_of` gives an operation's response, or for None the description."""
    sources = {one: one.read for one in fields if isinstance(one.read, ResponsePath)}
    return {one.name: read_at(source, response_of(source.operation), one.record) for one, source in sources.items()}


def read_at(source: ResponsePath, response: Values, record: type[Model] | None = None) -> Any:
    value = paths.get(response, source.path)
    if value in ("", *_EMPTY):
        return source.absent(response) if source.absent else None
    value = source.parse(value) if source.parse else value
    if record is None or value is None:
        return value
    return [read(record, item) for item in value] if isinstance(value, list) else read(record, value)


def canonical(model: type[M], values: Values) -> M:
    """Values that were read back, in the form that declared ones have."""
    return model.decode_leniently(model.encode(values))


def update_operations_of(one: Field[Any]) -> list[str]:
    """The operations that change a field in place."""
    if isinstance(one.update, UpdateCall):
        return list(filter(None, (one.update.operation, one.update.remove)))
    return list(one.update.calls) if isinstance(one.update, Hook) else []


def update_operations(model: type[Model]) -> list[str]:
    """Every call that changes a field in place, for the provider's policy."""
    return list(dict.fromkeys(operation for one in model.fields.values() for operation in update_operations_of(one)))


def read_operations(model: type[Model]) -> list[str]:
    """Every call that reads a field back, besides the one that describes the resource."""
    sources = (one.read.read if isinstance(one.read, Hook) else one.read for one in model.fields.values())
    return list(dict.fromkeys(source.operation for source in sources if source and source.operation))


class TagList:
    """ECS and EMR spell tags as a list of pairs, each with its own names for the two members."""

    def __init__(self, key: str, value: str) -> None:
        self._key, self._value = key, value

    def to_api(self, tags: Tags) -> Any:
        return [{self._key: key, self._value: value} for key, value in tags.items()]

    def from_api(self, pairs: Iterable[Values]) -> Tags:
        return {pair[self._key]: pair.get(self._value, "") for pair in pairs}


def _structure(model: Model, current: Model | None) -> dict[str, Any]:
    structure: dict[str, Any] = {}
    for one in model.fields.values():
        is_sent = one.applies is None or one.applies(model)
        if (
            is_sent
            and isinstance(one.create, RequestPath)
            and (value := _member(one, one.create, model, current)) not in _EMPTY
        ):
            paths.put(structure, one.create.path, value)
    return structure


def _member(one: Field[Any], target: RequestPath, model: Model, current: Model | None) -> Any:
    """What to send for a field. `current` is what the resource has, if it exists."""
    if target.value:
        return target.value(model)
    value, held = model[one.name], current[one.name] if current else None
    if value is None:
        return None if held is None else one.reset
    if isinstance(value, Model):
        return _structure(value, held) or None
    return map_records(value, create_request)
