"""Builds AWS requests and reads AWS responses, using the API paths that a model's fields declare."""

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
"""The parameters of an API call. botocore validates them, so they have no static type."""

_EMPTY_VALUES: tuple[Any, ...] = (None, [], {})


def create_request(model: Model) -> Request:
    """Build the create call's parameters, or a nested structure. Omit None and empty values, which AWS rejects."""
    return _request_structure(model, None)


def with_extra_members(request: Request, model: ResourceModel) -> Request:
    return extra_members.merge_into_request(request, model.extra_create_members)


def update_request(operation: str, wanted: Model, current: Model, changed: Collection[str]) -> Request:
    """Build an update call's parameters from the changed fields and the fields that the call would overwrite."""
    calls = {one: call for one, call in updatable_fields(wanted) if call.operation == operation}
    overwritten = {WHOLE_REQUEST, *(call.overwrites for one, call in calls.items() if one.name in changed)} - {None}
    request: dict[str, Any] = {}
    for one, call in calls.items():
        if one.name in changed or call.overwrites in overwritten:
            target = update_target(one, call)
            if (value := _value_to_send(one, target, wanted, current)) is not None:
                paths.put(request, target.path, value)
    return request


def updatable_fields(model: Model) -> Iterator[tuple[Field[Any], UpdateCall]]:
    """Yield each field that one API call can update on this resource, together with that call."""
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
    """Build a model from AWS's description of a resource. Fields that are not described get their defaults."""
    return canonical(model, read_fields(described_fields(model), lambda _: described))


def described_fields(model: type[Model]) -> list[Field[Any]]:
    """Return the fields that can be read from the describe response, without a hook or another API call."""
    return [one for one in model.fields.values() if isinstance(one.read, ResponsePath) and not one.read.operation]


def read_fields(fields: Iterable[Field[Any]], response_of: Callable[[str | None], Values]) -> dict[str, Any]:
    """Read the fields that need no hook. `response_of` gives an operation's response, or for None the description."""
    sources = {one: one.read for one in fields if isinstance(one.read, ResponsePath)}
    return {one.name: read_path(source, response_of(source.operation), one.record) for one, source in sources.items()}


def read_path(source: ResponsePath, response: Values, record: type[Model] | None = None) -> Any:
    value = paths.get(response, source.path)
    if value in ("", *_EMPTY_VALUES):
        return source.if_absent(response) if source.if_absent else None
    value = source.parse(value) if source.parse else value
    if record is None or value is None:
        return value
    return [read(record, item) for item in value] if isinstance(value, list) else read(record, value)


def canonical(model: type[M], values: Values) -> M:
    """Build a model from values that AWS returned, in the same canonical form as declared values."""
    return model.decode_leniently(model.encode(values))


def update_operations_of(one: Field[Any]) -> list[str]:
    """Return the API operations that update a field in place."""
    if isinstance(one.update, UpdateCall):
        return list(filter(None, (one.update.operation, one.update.remove_operation)))
    return list(one.update.calls) if isinstance(one.update, Hook) else []


def update_operations(model: type[Model]) -> list[str]:
    """Return every API operation that updates a field in place, for the provider's IAM policy."""
    return list(dict.fromkeys(operation for one in model.fields.values() for operation in update_operations_of(one)))


def read_operations(model: type[Model]) -> list[str]:
    """Return every API operation that reads a field, apart from the one that describes the resource."""
    sources = (one.read.read if isinstance(one.read, Hook) else one.read for one in model.fields.values())
    return list(dict.fromkeys(source.operation for source in sources if source and source.operation))


class TagList:
    """Converts tags between a dict and the list of key-value pairs that ECS and EMR use."""

    def __init__(self, key: str, value: str) -> None:
        self._key, self._value = key, value

    def to_api(self, tags: Tags) -> Any:
        return [{self._key: key, self._value: value} for key, value in tags.items()]

    def from_api(self, pairs: Iterable[Values]) -> Tags:
        return {pair[self._key]: pair.get(self._value, "") for pair in pairs}


def _request_structure(model: Model, current: Model | None) -> dict[str, Any]:
    structure: dict[str, Any] = {}
    for one in model.fields.values():
        is_sent = one.applies is None or one.applies(model)
        if (
            is_sent
            and isinstance(one.create, RequestPath)
            and (value := _value_to_send(one, one.create, model, current)) not in _EMPTY_VALUES
        ):
            paths.put(structure, one.create.path, value)
    return structure


def _value_to_send(one: Field[Any], target: RequestPath, model: Model, current: Model | None) -> Any:
    """Return the value to send to AWS for a field. `current` has the live values, if the resource exists."""
    if target.value:
        return target.value(model)
    value, live_value = model[one.name], current[one.name] if current else None
    if value is None:
        return None if live_value is None else one.reset
    if isinstance(value, Model):
        return _request_structure(value, live_value) or None
    return map_records(value, create_request)
