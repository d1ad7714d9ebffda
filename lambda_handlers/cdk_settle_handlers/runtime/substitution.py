"""Replaces declared values with live ones, in a rollback and when a resource is replaced."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..model.changes import TAGS_FIELD_NAME
from ..model.markers import without_reserved_tags
from ..model.resource import ResourceModel
from ..model.types import PropertyLocation, ValuesByName
from .capabilities import ReadsUpdatableValues
from .finding import values_from_describe_response
from .live import LiveResource
from .manager import AnyResourceManager


def live_values_of_fields(
    manager: AnyResourceManager, live: LiveResource, declaration: ResourceModel, names: Collection[str]
) -> ValuesByName:
    """The live values of those named fields that apply to this declaration and that AWS reports."""
    fields = (manager.model.fields[name] for name in names if name in manager.model.fields and name != TAGS_FIELD_NAME)
    readable = [
        one.name for one in fields if not one.write_only and (one.applies_if is None or one.applies_if(declaration))
    ]
    if readable and isinstance(manager, ReadsUpdatableValues):
        values = dict(manager.updatable_values(live, declaration, readable))
    else:
        values = dict(values_from_describe_response(manager, live, readable)) if readable else {}
    return values | ({TAGS_FIELD_NAME: without_reserved_tags(live.tags)} if TAGS_FIELD_NAME in names else {})


def override_desired_values(manager: AnyResourceManager, values: ValuesByName) -> None:
    """Use these values in place of the declared ones for the rest of this step."""
    request = manager.request
    if values:
        manager.run.request = replace(request, desired=request.desired.replace(**values), declared=request.as_declared)


def encode_field_values(manager: AnyResourceManager, values: ValuesByName) -> dict[str, Any]:
    """Encode field values as JSON for the checkpoint."""
    return {name: manager.model.fields[name].type.encode(value) for name, value in values.items()}


def decode_field_values(manager: AnyResourceManager, saved: ValuesByName) -> ValuesByName:
    fields = (one for name, one in manager.model.fields.items() if name in saved)
    return {
        one.name: one.decode({one.cfn_property_name: saved[one.name]}, PropertyLocation("", must_validate_limits=False))
        for one in fields
    }
