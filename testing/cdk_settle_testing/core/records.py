"""The record of one resource: its current data, and the earlier versions that stale reads still return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

JsonDict = dict[str, Any]


def deep_copy(value: Any) -> Any:
    """Return a deep copy of API data, several times faster than `copy.deepcopy` does."""
    if isinstance(value, dict):
        return {key: deep_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [deep_copy(item) for item in value]
    return value


def without_internal_fields(doc: JsonDict, *without: str) -> JsonDict:
    """Return the data as the API shows it: without None values, and without internal keys, which start with "_"."""
    return {key: value for key, value in doc.items() if key[0] != "_" and value is not None and key not in without}


def pick_keys(doc: JsonDict, *keys: str) -> JsonDict:
    return {key: doc[key] for key in keys if doc.get(key) is not None}


@dataclass(eq=False)
class ResourceRecord:
    table_name: str
    key: str
    names: tuple[str, ...]  # A test can find the resource by its name, id or ARN.
    doc: JsonDict
    history: list[tuple[float, str]] = field(default_factory=list)
    # Earlier versions for eventually consistent reads, oldest first, as (visible until, data or None if not found).
    stale_versions: list[tuple[float, JsonDict | None]] = field(default_factory=list)
    frozen: bool = False
    # These state changes are postponed, because they became due while the resource was held in its state.
    deferred_transitions: list[Callable[[], None]] = field(default_factory=list)

    def __getitem__(self, key: str) -> Any:
        return self.doc[key]

    def version_visible_at(self, now: float) -> JsonDict | None:
        while self.stale_versions and self.stale_versions[0][0] <= now:
            del self.stale_versions[0]
        return self.stale_versions[0][1] if self.stale_versions else self.doc
