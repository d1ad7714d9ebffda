"""Finds resources of any type by name or owner, and reads their settings."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..model import api
from ..model.markers import may_have_undeclared_settings
from ..model.types import ValuesByName
from .capabilities import AllowsDuplicateNames, AutoTerminates, ReadsCreateOnlyValues
from .live import LifecyclePhase, LiveResource
from .manager import AnyResourceManager, Manager


def describe_current_resource(manager: AnyResourceManager) -> LiveResource | None:
    """Describe the resource that the stack holds. After a failed Create, the physical id names no resource."""
    physical_id = manager.request.physical_id
    return manager.describe_one(physical_id) if physical_id and manager.model.is_id(physical_id) else None


def find_by_name(manager: AnyResourceManager, name: str, since: float | None = None) -> list[LiveResource]:
    if isinstance(manager, AllowsDuplicateNames):
        return manager.find_by_name(name, since)
    live = manager.describe_one(name)
    return [live] if live and live.exists else []


def find_owned_resources(
    manager: AnyResourceManager, names: Collection[str] | None = None, since: float | None = None
) -> list[LiveResource]:
    """The live resources with this request's marker tags. Without names, the whole Region is searched."""
    if isinstance(manager, AllowsDuplicateNames):
        return manager.find_owned(names, since)
    # Invalid names are left out of the lookup, since AWS would reject the Describe call.
    found = manager.search() if names is None else manager.describe(sorted(filter(manager.model.is_name, names)))
    return [live for live in found if live.exists and manager.request.owner.owns(live.tags)]


def describe_deleted_resource(manager: AnyResourceManager, physical_id: str) -> LiveResource:
    """Build a stand-in description for a deleted resource that AWS no longer returns."""
    if isinstance(manager, AutoTerminates):
        return manager.last_known_description(physical_id)
    return LiveResource(
        physical_id, physical_id, physical_id.rpartition("/")[2], "DELETED", LifecyclePhase.DELETED, {}, {}
    )


def resource_if_auto_terminated(manager: AnyResourceManager, live: LiveResource | None) -> LiveResource | None:
    return manager.completed_normally(live) if isinstance(manager, AutoTerminates) else None


def read_live_field_values(manager: Manager[Any], live: LiveResource) -> ValuesByName:
    """Return the resource's normalized live settings, including all settings that can force a replacement."""
    found: ValuesByName = api.read_fields_from_responses(
        api.fields_in_describe_response(manager.model), lambda _: live.described
    )
    if isinstance(manager, ReadsCreateOnlyValues):
        found = manager.create_only_values(live, found)
    model = api.model_from_aws_values(manager.model, found)
    return {name: model[name] for name in found}


def values_from_describe_response(manager: Manager[Any], live: LiveResource, names: Sequence[str]) -> ValuesByName:
    """Return the values of the given fields, as far as the resource's Describe response has them."""
    current = api.parse_api_response(manager.model, live.described)
    return {one.name: current[one.name] for one in api.fields_in_describe_response(manager.model) if one.name in names}


def undeclared_values_of_adopted_resource(manager: Manager[Any], live: LiveResource | None) -> ValuesByName:
    """Return an adopted resource's live values for the settings that the stack has never declared."""
    if live is None or not may_have_undeclared_settings(live.tags):
        return {}
    fields = manager.model.fields.values()
    left_to_aws = (
        one for one in fields if one.copied_to_replacement and (one.aws_chooses_if_unset or one.default_after_removal)
    )
    names = [one.name for one in left_to_aws if all(d[one.name] == one.default for d in manager.request.declarations)]
    actual = read_live_field_values(manager, live) if names else {}
    return {name: actual[name] for name in names if name in actual}
