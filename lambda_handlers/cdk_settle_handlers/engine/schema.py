"""The types that properties are declared with.

CloudFormation turns every scalar into a string, so a value is decoded by its declared type and never by its look.
Decoding also gives each value one canonical form, which diffs and fingerprints compare.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

Values = Mapping[str, Any]


class Unknown:
    """Stands for a value that is only known at deploy time. It passes every check."""

    def __repr__(self) -> str:
        return "(known after deploy)"


UNKNOWN = Unknown()


def is_known(value: Any) -> bool:
    """Whether nothing inside the value is unknown."""
    if isinstance(value, Mapping):
        return all(map(is_known, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_known, value))
    return not isinstance(value, Unknown)


class Invalid(ValueError):
    """A property's value is not allowed. The message names the property, the value and what is allowed."""


@dataclass(frozen=True)
class Place:
    """Where a value stands, and how it is read."""

    path: str
    secret: bool = False
    check_limits: bool = True

    def at(self, step: str) -> Place:
        return replace(self, path=self.path + step)

    def invalid(self, value: Any, allowed: str) -> Invalid:
        shown = f"of type {type(value).__name__} (not shown)" if self.secret else abbreviate(repr(value))
        return Invalid(f"{self.path} is {shown}, but must be {allowed}")


def abbreviate(text: str, limit: int = 120) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text)} characters)"


def wire_name(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


class Type(ABC):
    def decode(self, value: Any, place: Place) -> Any:
        """The canonical form of a value from the wire."""
        return value if isinstance(value, Unknown) else self._decode(value, place)

    @abstractmethod
    def _decode(self, value: Any, place: Place) -> Any: ...

    def encode(self, value: Any) -> Any:
        """The wire form. Whatever has the wrong shape passes through, for `decode` to name."""
        return value

    def trim(self, value: Any) -> Any:
        """A decoded value without the fields that are at their default."""
        return value


@dataclass(frozen=True)
class Text(Type):
    pattern: str = r".+"
    allowed: str = "text that is not empty"
    canonical: Callable[[str], str] = str

    def _decode(self, value: Any, place: Place) -> str:
        if not isinstance(value, str) or (place.check_limits and not re.fullmatch(self.pattern, value, re.DOTALL)):
            raise place.invalid(value, self.allowed)
        return self.canonical(value)


ANY_TEXT = Text(r".*", "text")


def one_of(*choices: str) -> Text:
    return Text("|".join(map(re.escape, choices)), "one of " + ", ".join(choices))


@dataclass(frozen=True)
class Whole(Type):
    least: int
    most: int
    unit: str = ""

    def _decode(self, value: Any, place: Place) -> int:
        digits = re.fullmatch(r"(-?[0-9]{1,18})(\.0*)?", str(value)) if isinstance(value, str | int | float) else None
        if not digits or (place.check_limits and not self.least <= int(digits[1]) <= self.most):
            raise place.invalid(value, f"a whole number from {self.least} to {self.most} {self.unit}".rstrip())
        return int(digits[1])


class Flag(Type):
    def _decode(self, value: Any, place: Place) -> bool:
        if isinstance(value, bool):
            return value
        if value in ("true", "false"):
            return bool(value == "true")
        raise place.invalid(value, "True or False")


@dataclass(frozen=True)
class ListOf(Type):
    item: Type
    most: int = 256
    least: int = 0
    ordered: bool = True
    """If not, the canonical form is sorted and has no repeats."""

    def _decode(self, value: Any, place: Place) -> list[Any]:
        if not isinstance(value, list | tuple):
            raise place.invalid(value, "a list")
        items = [self.item.decode(item, place.at(f"[{index}]")) for index, item in enumerate(value)]
        if not self.ordered and is_known(items):
            items = [item for _, item in sorted({repr(item): item for item in items}.items())]
        if place.check_limits and not self.least <= len(items) <= self.most:
            raise Invalid(f"{place.path} has {len(items)} entries, but must have {self.least} to {self.most}")
        return items

    def encode(self, value: Any) -> Any:
        return [self.item.encode(item) for item in value] if isinstance(value, list | tuple) else value

    def trim(self, value: Any) -> Any:
        return [self.item.trim(item) for item in value] if isinstance(value, list) else value


def set_of(item: Type, most: int = 256, least: int = 0) -> ListOf:
    return ListOf(item, most, least, ordered=False)


@dataclass(frozen=True)
class MapOf(Type):
    key: Text
    value: Type

    def _decode(self, value: Any, place: Place) -> dict[str, Any]:
        match value:
            case [{"Key": str(key), "Value": item}]:
                value = {key: item}
        if not isinstance(value, Mapping):
            raise place.invalid(value, "a mapping")
        keys = replace(place, path=f"a key of {place.path}", secret=False)
        decoded = {self.key.decode(k, keys): self.value.decode(v, place.at(f"[{k!r}]")) for k, v in value.items()}
        return dict(sorted(decoded.items()))

    def encode(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        # CloudFormation would evaluate a mapping whose only key is, say, a tag named Ref.
        if len(value) == 1 and re.fullmatch("Ref|Condition|Fn::.*", str(next(iter(value)))):
            return [{"Key": key, "Value": item} for key, item in value.items()]
        return dict(value)


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    default: Any = None
    required: bool = False

    def read(self, wire: Values, place: Place) -> Any:
        value = wire.get(wire_name(self.name))
        if value is not None:
            return self.type.decode(value, place)
        if self.required and place.check_limits:
            raise Invalid(f"{place.path} is missing, but is required")
        return self.default


def encode_fields(fields: Sequence[Field], values: Values) -> dict[str, Any]:
    given = (one for one in fields if values.get(one.name) is not None)
    return {wire_name(one.name): one.type.encode(values[one.name]) for one in given}


@dataclass(frozen=True)
class Record(Type):
    fields: list[Field] = field(default_factory=list)

    def _decode(self, value: Any, place: Place) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise place.invalid(value, "a mapping with " + ", ".join(one.name for one in self.fields))
        return {one.name: one.read(value, place.at(f".{one.name}")) for one in self.fields}

    def encode(self, value: Any) -> Any:
        return encode_fields(self.fields, value) if isinstance(value, Mapping) else value

    def trim(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        given = (one for one in self.fields if value.get(one.name, one.default) != one.default)
        return {one.name: one.type.trim(value[one.name]) for one in given}

    def defaults(self) -> dict[str, Any]:
        return {one.name: one.default for one in self.fields}
