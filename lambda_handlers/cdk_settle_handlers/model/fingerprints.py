"""Hashes the settings that AWS cannot update. Deployed resources have the hash in a tag, so it must never change."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from .fields import Field, Model, map_records
from .markers import short_hash


def fingerprint(version: str, model: Model, part_of: Callable[[Field[Any]], Any]) -> str:
    """Hash the fields' create-only parts. A part that is None is omitted, so a new, unset field changes no hash."""
    found = {name: part_of(one) for name, one in model.fields.items()}
    parts = {name: map_records(part, Model.without_defaults) for name, part in found.items() if part is not None}
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=repr)
    return f"{version}:{short_hash(text, length=32)}"
