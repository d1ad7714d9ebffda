"""A resource as AWS holds it: its present document, and the older ones that a stale read still returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Doc = dict[str, Any]


def clone(value: Any) -> Any:
    """A deep copy of API data, several times quicker than `copy.deepcopy`."""
    if isinstance(value, dict):
        return {key: clone(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clone(item) for item in value]
    return value


def public(doc: Doc, *without: str) -> Doc:
    """The document as the API shows it. Keys that start with an underscore are the service's own notes."""
    return {key: value for key, value in doc.items() if key[0] != "_" and value is not None and key not in without}


def pick(doc: Doc, *keys: str) -> Doc:
    return {key: doc[key] for key in keys if doc.get(key) is not None}


@dataclass(eq=False)
class Record:
    kind: str
    key: str
    names: tuple[str, ...]  # Whatever a test may call it by: name, id, ARN.
    doc: Doc
    history: list[tuple[float, str]] = field(default_factory=list)
    # (until, document), oldest first. None stands for "not there yet".
    stale: list[tuple[float, Doc | None]] = field(default_factory=list)
    frozen: bool = False
    held: list[Callable[[], None]] = field(default_factory=list)  # Transitions that came due while frozen.

    def __getitem__(self, key: str) -> Any:
        return self.doc[key]

    def as_read_at(self, now: float) -> Doc | None:
        while self.stale and self.stale[0][0] <= now:
            del self.stale[0]
        return self.stale[0][1] if self.stale else self.doc
