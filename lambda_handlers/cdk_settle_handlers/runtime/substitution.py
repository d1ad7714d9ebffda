"""Replaces declared values with live ones, in a rollback and when a resource is replaced."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..model.changes import TAGS
from ..model.markers import without_markers
from ..model.resource import ResourceModel
from ..model.types import ValueLocation, Values
from .capabilities import ReadsUpdatableValues
from .finding import values_from_describe_response
from .live import LiveResource
from .manager import AnyResourceManager


def live_values_of_fields(
    manager: AnyResourceManager, live: LiveResource, declaration: ResourceModel, names: Collection[str]
) -> Values:
    """The live values of those named fields that apply to this declaration and that AWS reports."""
    fields = (manager.model.fields[name] for name in names if name in manager.model.fields and name != TAGS)
    readable = [one.name for one in fields if not one.write_only and (one.applies is None or one.applies(declaration))]
    if readable and isinstance(manager, ReadsUpdatableValues):
        values = dict(manager.updatable_values(live, declaration, readable))
    else:
        values = dict(values_from_describe_response(manager, live, readable)) if readable else {}
    return values | ({TAGS: without_markers(live.tags)} if TAGS in names else {})


def override_desired_values(manager: AnyResourceManager, values: Values) -> None:
    """Use these values in place of the declared ones for the rest of this step."""
    request = manager.request
    if values:
        manager.run.request = replace(request, desired=request.desired.replace(**values), declared=request.as_declared)


def encode_field_values(manager: AnyResourceManager, values: Values) -> dict[str, Any]:
    """Encode field values as JSON for the checkpoint."""
    return {name: manager.model.fields[name].type.encode(value) for name, value in values.items()}


def decode_field_values(manager: AnyResourceManager, saved: Values) -> Values:
    fields = (one for name, one in manager.model.fields.items() if name in saved)
    return {
        one.name: one.decode({one.wire_name: saved[one.name]}, ValueLocation("", check_limits=False)) for one in fields
    }
