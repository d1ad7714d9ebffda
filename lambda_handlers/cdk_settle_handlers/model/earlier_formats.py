"""Reads the settings hashes and the saved progress of requests in the formats of earlier cdk-settle releases."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .bindings import REQUIRES_REPLACEMENT, PartRequiresReplacement, RequiresReplacementIf
from .fields import ResourceField, SettingsModel
from .fingerprints import hash_create_only_settings


def legacy_settings_hash(model: SettingsModel, overrides: Mapping[str, Any] | None = None) -> str:
    """Hash the create-only settings as release 0.1.0 did, without normalizing the values.

    `overrides` maps field names to the values to hash instead, where that release hashed more of a field.
    """

    def part(one: ResourceField[Any]) -> Any:
        value = model[one.name]
        if overrides and one.name in overrides:
            return overrides[one.name]
        if isinstance(one.replacement_rule, PartRequiresReplacement):
            return one.replacement_rule.get_create_only_part(model)
        if isinstance(one.replacement_rule, RequiresReplacementIf):
            # The v1 hash skips only empty values here. A new RequiresReplacementIf field therefore needs an empty
            # default, or the hashes of deployed resources would change.
            return value if value and one.replacement_rule.condition(model) else None
        return value if one.update is REQUIRES_REPLACEMENT and value != one.default else None

    return hash_create_only_settings("v1", model, part)


def request_stage_of_old_format_checkpoint(saved: Mapping[str, Any]) -> str:
    """Work out how far a request had got from progress that release 0.1.0 saved, which has flags and no stage name."""
    if saved["failure"] is not None:
        return "undo"
    if saved["action"] in (None, "delete"):
        if not saved["surveyed"]:
            return "survey"
        return "take-over" if saved["to_stop"] else "plan"
    if saved["remaking"]:
        return "remake"
    return "sync" if saved["target"] else "create"
