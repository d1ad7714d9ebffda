"""The record of one resource: its current data, and the earlier versions that stale reads still return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Doc = dict[str, Any]


def clone(value: Any) -> Any:
    """Return a deep copy of API data, several times faster than `copy.deepcopy` does."""
    if isinstance(value, dict):
        return {key: clone(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clone(item) for item in value]
    return value


def public(doc: Doc, *without: str) -> Doc:
    """Return the data as the API shows it: without None values, and without internal keys, which start with "_"."""
    return {key: value for key, value in doc.items() if key[0] != "_" and value is not None and key not in without}


def pick(doc: Doc, *keys: str) -> Doc:
    return {key: doc[key] for key in keys if doc.get(key) is not None}


@dataclass(eq=False)
class Record:
    kind: str
    key: str
    names: tuple[str, ...]  # A test can find the resource by any of these: its name, id or ARN.
    doc: Doc
    history: list[tuple[float, str]] = field(default_factory=list)
    # Each entry is (visible until, data), oldest first. Data of None means that reads do not find the resource yet.
    stale: list[tuple[float, Doc | None]] = field(default_factory=list)
    frozen: bool = False
    # These transitions became due while the record was frozen.
    held: list[Callable[[], None]] = field(default_factory=list)

    def __getitem__(self, key: str) -> Any:
        return self.doc[key]

    def as_read_at(self, now: float) -> Doc | None:
        while self.stale and self.stale[0][0] <= now:
            del self.stale[0]
        return self.stale[0][1] if self.stale else self.doc
