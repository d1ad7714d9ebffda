"""Hashes the settings that AWS cannot update. Deployed resources have the hash in a tag, so it must never change."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from .fields import ResourceField, SettingsModel, map_nested_models
from .markers import short_hash


def hash_create_only_settings(version: str, model: SettingsModel, part_of: Callable[[ResourceField[Any]], Any]) -> str:
    """Hash the fields' create-only parts. A part that is None is omitted, so a new, unset field changes no hash."""
    found = {name: part_of(one) for name, one in model.fields.items()}
    parts = {
        name: map_nested_models(part, SettingsModel.without_defaults)
        for name, part in found.items()
        if part is not None
    }
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=repr)
    return f"{version}:{short_hash(text, length=32)}"
