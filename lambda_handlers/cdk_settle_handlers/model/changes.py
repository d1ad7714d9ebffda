"""Differences between what is declared and what is live, as data."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from .api import updatable
from .fields import Field, Model
from .losses import Loss
from .markers import MARKER_KEYS, Tags, short_hash
from .wording import abbreviate, list_first_few

STATUS_REPAIR_PATH = "status"
"""The path of a change that stands for a repair."""
TAGS = "tags"


@dataclass(frozen=True)
class Change:
    field: str
    live: Any
    desired: Any
    key: str | None = None
    """The tag or group within the field."""
    secret: bool = False
    verify: bool = True
    """Whether the change must read back before the request succeeds."""
    refusal: str | None = None
    """Why it cannot be made, and what to do instead."""
    attempt: str = ""
    """A change is sent once, and again only if this differs."""
    once: bool = False
    """It is sent once, even if what is desired takes on more from what reads back."""
    last: bool = False
    """It is sent only once every other change has taken effect."""
    keys: tuple[str, ...] = ()
    """Where a secret value differs."""
    loss: Loss | None = None
    """What making it would destroy."""
    ends_resource: bool = False
    """Once it is made, the service deletes the resource after its work."""

    @classmethod
    def of(cls, field: Field[Any], live: Any, desired: Any, key: str | None = None, **details: Any) -> Change:
        return cls(field.name, live, desired, key, **{"secret": field.must_hide(live, desired), **details})

    def differing_in(self, keys: tuple[str, ...]) -> Change:
        return replace(self, keys=keys)

    @property
    def path(self) -> str:
        return self.field if self.key is None else f"{self.field}.{self.key}"

    @property
    def identity(self) -> str:
        desired = "" if self.once else json.dumps(self.desired, sort_keys=True, default=_plain)
        return f"{self.path}#{short_hash(desired, self.attempt, length=8)}"

    def __str__(self) -> str:
        if self.secret:
            return f"{self.path} differs{' in ' if self.keys else ''}{list_first_few(self.keys)} (values are not shown)"
        return f"{self.path} is {_show(self.live)}, not {_show(self.desired)}"


def compare(current: Model, wanted: Model) -> Iterator[Change]:
    """A change for each field that differs in meaning, among those that a plain call changes."""
    for one, _ in updatable(wanted):
        live, desired = one.normalize(current[one.name]), one.normalize(wanted[one.name])
        if live != desired:
            yield Change.of(one, live, desired)


def compare_tags(live: Tags, desired: Tags, removable: Iterable[str], field: str = TAGS) -> Iterator[Change]:
    for key, value in desired.items():
        if live.get(key) != value:
            yield Change(field, live.get(key), value, key)
    for key in removable:
        if key in live and key not in desired and key not in MARKER_KEYS and not key.lower().startswith("aws:"):
            yield Change(field, live[key], None, key)


def changes_to_fields(changes: Iterable[Change], *fields: Field[Any] | str) -> list[Change]:
    names = [one if isinstance(one, str) else one.name for one in fields]
    return [change for change in changes if change.field in names]


def changes_sent_by(operation: str, changes: Iterable[Change], model: Model) -> list[Change]:
    return changes_to_fields(changes, *(one for one, call in updatable(model) if call.operation == operation))


def tags_to_write_and_remove(changes: Iterable[Change]) -> tuple[Tags, list[str]]:
    """The tags to write and the keys to remove."""
    wanted = {str(change.key): change.desired for change in changes}
    return {k: v for k, v in wanted.items() if v is not None}, [k for k, v in wanted.items() if v is None]


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, Model) else repr(value)


def _show(value: Any) -> str:
    return "unset" if value is None else abbreviate(json.dumps(value, default=_plain, ensure_ascii=False))
