"""Reads the fingerprint and checkpoint formats that earlier releases of cdk-settle stored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .bindings import REQUIRES_REPLACEMENT, PartRequiresReplacement, RequiresReplacementIf
from .fields import ResourceField, SettingsModel
from .fingerprints import hash_create_only_settings


def legacy_settings_hash(model: SettingsModel, overrides: Mapping[str, Any] | None = None) -> str:
    """Compute release 0.1.0's fingerprint, which hashes values without normalizing them.

    `overrides` has the values to hash for the fields of which that release could update less in place.
    """

    def part(one: ResourceField[Any]) -> Any:
        value = model[one.name]
        if overrides and one.name in overrides:
            return overrides[one.name]
        if isinstance(one.replacement_rule, PartRequiresReplacement):
            return one.replacement_rule.get_create_only_part(model)
        if isinstance(one.replacement_rule, RequiresReplacementIf):
            # Fingerprint v1 omits only empty values here, so a new ReplacesIf field needs an empty default.
            return value if value and one.replacement_rule.condition(model) else None
        return value if one.update is REQUIRES_REPLACEMENT and value != one.default else None

    return hash_create_only_settings("v1", model, part)


def request_stage_of_old_format_checkpoint(saved: Mapping[str, Any]) -> str:
    """Derive the stage of a checkpoint that release 0.1.0 saved, which has flags in place of a stage."""
    if saved["failure"] is not None:
        return "undo"
    if saved["action"] in (None, "delete"):
        if not saved["surveyed"]:
            return "survey"
        return "take-over" if saved["to_stop"] else "plan"
    if saved["remaking"]:
        return "remake"
    return "sync" if saved["target"] else "create"
