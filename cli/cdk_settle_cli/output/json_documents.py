"""Converts the command's dataclasses to JSON documents. Scripts depend on the keys, so they are frozen."""

from __future__ import annotations

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

_JSON_KEY_BY_FIELD_NAME = {
    "fixed": "mended",
    "ids_with_same_marker_tags": "claimants",
    "is_fixable": "mendable",
    "read_failures": "lacks",
    "refusal_reasons": "objections",
    "subjects": "of",
}
"""The JSON keys that differ from the name of their dataclass field."""


def dataclass_to_json(record: Any) -> dict[str, Any]:
    return asdict(record, dict_factory=_fields_to_json_object)


def format_iso_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _fields_to_json_object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        _JSON_KEY_BY_FIELD_NAME.get(name, name): format_iso_time(value) if isinstance(value, datetime) else value
        for name, value in fields
    }
