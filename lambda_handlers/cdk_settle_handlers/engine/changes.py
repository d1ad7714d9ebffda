"""Differences between what is declared and what is live, as data."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .markers import MARKER_KEYS, Tags, short_hash
from .schema import Values, abbreviate

HEALTH = "status"
"""The path of a change that stands for a repair."""


@dataclass(frozen=True)
class Change:
    prop: str
    live: Any
    desired: Any
    key: str | None = None
    """The tag, group or field within the property."""
    secret: bool = False
    verify: bool = True
    """Whether the change must read back before the request succeeds."""
    refusal: str | None = None
    """Why it cannot be made, and what to do instead."""
    attempt: str = ""
    """A change is sent once, and again only if this differs."""

    @property
    def path(self) -> str:
        return self.prop if self.key is None else f"{self.prop}.{self.key}"

    @property
    def identity(self) -> str:
        desired = json.dumps(self.desired, sort_keys=True, default=repr)
        return f"{self.path}#{short_hash(desired, self.attempt, length=8)}"

    def __str__(self) -> str:
        if self.secret:
            return f"{self.path} differs (values are not shown)"
        return f"{self.path} is {_show(self.live)}, not {_show(self.desired)}"


def _show(value: Any) -> str:
    return "unset" if value is None else abbreviate(json.dumps(value, default=repr, ensure_ascii=False))


def compare(live: Values, desired: Values, props: Iterable[str]) -> Iterator[Change]:
    """A change for each of these properties that differs. Both sides must be canonical."""
    return (Change(prop, live[prop], desired[prop]) for prop in props if live[prop] != desired[prop])


def compare_tags(live: Tags, desired: Tags, removable: Iterable[str], prop: str = "tags") -> Iterator[Change]:
    for key, value in desired.items():
        if live.get(key) != value:
            yield Change(prop, live.get(key), value, key)
    for key in removable:
        if key in live and key not in desired and key not in MARKER_KEYS and not key.lower().startswith("aws:"):
            yield Change(prop, live[key], None, key)


def about(changes: Iterable[Change], *props: str) -> list[Change]:
    return [change for change in changes if change.prop in props]


def split_tags(changes: Iterable[Change]) -> tuple[Mapping[str, str], list[str]]:
    """The tags to write and the keys to remove."""
    wanted = {str(change.key): change.desired for change in changes}
    return {k: v for k, v in wanted.items() if v is not None}, [k for k, v in wanted.items() if v is None]
