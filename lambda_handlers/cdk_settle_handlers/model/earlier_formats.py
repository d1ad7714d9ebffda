"""Reads what earlier releases stored, and today's no longer writes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .bindings import REPLACES, ReplacesIf, ReplacesInPart
from .fields import Field, Model
from .fingerprints import fingerprint


def fingerprint_v1(model: Model) -> str:
    """Release 0.1.0 hashed how the values were spelt, where v2 hashes what they mean."""

    def part(one: Field[Any]) -> Any:
        value = model[one.name]
        if isinstance(one.replaces, ReplacesInPart):
            return (one.replaces.in_v1 or one.replaces.part)(model)
        if isinstance(one.replaces, ReplacesIf):
            # Only an empty value is left out here, so a new field of this sort needs an empty default.
            return value if value and one.replaces.condition(model) else None
        return value if one.update is REPLACES and value != one.default else None

    return fingerprint("v1", model, part)


def checkpoint_stage(saved: Mapping[str, Any]) -> str:
    """A checkpoint of release 0.1.0 has flags in place of a stage."""
    if saved["failure"] is not None:
        return "undo"
    if saved["action"] in (None, "delete"):
        if not saved["surveyed"]:
            return "survey"
        return "take-over" if saved["to_stop"] else "plan"
    if saved["remaking"]:
        return "remake"
    return "sync" if saved["target"] else "create"
