"""The field types, which validate and decode a custom resource's properties.

CloudFormation turns every scalar into a string, so each value is decoded by its field's declared type.
Decoding also gives each value one canonical form, which diffs and fingerprints compare.
"""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from .unknown import Unknown, is_known
from .wording import abbreviate

T = TypeVar("T")
Values = Mapping[str, Any]

_DECIMAL_PATTERN = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"


class Invalid(ValueError):
    """Raised for a field value that is not allowed. The message names the field, the value and the allowed values."""


class ValueLocation(NamedTuple):
    """The path of a value within the props, for error messages, and the options for decoding the value."""

    path: str
    secret: bool = False
    check_limits: bool = True

    def at(self, step: str) -> ValueLocation:
        return ValueLocation(self.path + step, self.secret, self.check_limits)

    def invalid(self, value: Any, allowed: str) -> Invalid:
        shown = f"of type {type(value).__name__} (not shown)" if self.secret else abbreviate(repr(value))
        return Invalid(f"{self.path} is {shown}, but must be {allowed}")


class Type(ABC, Generic[T]):
    def decode(self, value: Any, place: ValueLocation) -> Any:
        """Validate a value from the custom resource's properties, and return its canonical form."""
        return value if isinstance(value, Unknown) else self._decode(value, place)

    @abstractmethod
    def _decode(self, value: Any, place: ValueLocation) -> T: ...

    def encode(self, value: Any) -> Any:
        """Convert a value to a custom resource property.

        A value of the wrong type is kept, so that `decode` reports it.
        """
        return value


@dataclass(frozen=True)
class Text(Type[str]):
    pattern: str = r".+"
    allowed: str = "text that is not empty"
    canonical: Callable[[str], str] = str

    def _decode(self, value: Any, place: ValueLocation) -> str:
        if not isinstance(value, str) or (place.check_limits and not re.fullmatch(self.pattern, value, re.DOTALL)):
            raise place.invalid(value, self.allowed)
        return self.canonical(value)


ANY_TEXT = Text(r".*", "text")


def one_of(*choices: str) -> Text:
    return Text("|".join(map(re.escape, choices)), "one of " + ", ".join(choices))


@dataclass(frozen=True)
class Integer(Type[int]):
    minimum: int
    maximum: int
    unit: str = ""

    def _decode(self, value: Any, place: ValueLocation) -> int:
        digits = re.fullmatch(r"(-?[0-9]{1,18})(\.0*)?", str(value)) if isinstance(value, str | int | float) else None
        if not digits or (place.check_limits and not self.minimum <= int(digits[1]) <= self.maximum):
            raise place.invalid(value, f"a whole number from {self.minimum} to {self.maximum} {self.unit}".rstrip())
        return int(digits[1])


@dataclass(frozen=True)
class Number(Type[float]):
    minimum: float
    maximum: float

    def _decode(self, value: Any, place: ValueLocation) -> float:
        is_number = isinstance(value, str | int | float) and re.fullmatch(_DECIMAL_PATTERN, str(value))
        if not is_number or (place.check_limits and not self.minimum <= float(value) <= self.maximum):
            raise place.invalid(value, f"a number from {self.minimum:g} to {self.maximum:g}")
        return float(value)


class Boolean(Type[bool]):
    def _decode(self, value: Any, place: ValueLocation) -> bool:
        if isinstance(value, bool):
            return value
        if value in ("true", "false"):
            return bool(value == "true")
        raise place.invalid(value, "True or False")


@dataclass(frozen=True)
class ListOf(Type[Sequence[T]]):
    item: Type[T]
    maximum: int = 256
    minimum: int = 0
    ordered: bool = True
    """Whether order matters. If it does not, decoding sorts the items and removes duplicates."""

    def _decode(self, value: Any, place: ValueLocation) -> list[T]:
        if not isinstance(value, list | tuple):
            raise place.invalid(value, "a list")
        items = [self.item.decode(item, place.at(f"[{index}]")) for index, item in enumerate(value)]
        if not self.ordered and is_known(items):
            items = [item for _, item in sorted({repr(item): item for item in items}.items())]
        if place.check_limits and not self.minimum <= len(items) <= self.maximum:
            raise Invalid(f"{place.path} has {len(items)} entries, but must have {self.minimum} to {self.maximum}")
        return items

    def encode(self, value: Any) -> Any:
        return [self.item.encode(item) for item in value] if isinstance(value, list | tuple) else value


def set_of(item: Type[T], maximum: int = 256, minimum: int = 0) -> ListOf[T]:
    return ListOf(item, maximum, minimum, ordered=False)


@dataclass(frozen=True)
class TextMap(Type[Mapping[str, str]]):
    key: Text
    value: Text

    def _decode(self, value: Any, place: ValueLocation) -> dict[str, str]:
        match value:
            case [{"Key": str(key), "Value": item}]:
                value = {key: item}
        if not isinstance(value, Mapping):
            raise place.invalid(value, "a mapping")
        keys = ValueLocation(f"a key of {place.path}", check_limits=place.check_limits)
        decoded = {self.key.decode(k, keys): self.value.decode(v, place.at(f"[{k!r}]")) for k, v in value.items()}
        return dict(sorted(decoded.items()))

    def encode(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        # CloudFormation would treat a mapping whose only key is Ref, Condition or Fn::* as an intrinsic function.
        if len(value) == 1 and re.fullmatch("Ref|Condition|Fn::.*", str(next(iter(value)))):
            return [{"Key": key, "Value": item} for key, item in value.items()]
        return dict(value)


class JsonObject(Type[Values]):
    """A JSON object. The template holds it as a string, so that CloudFormation keeps its numbers and booleans."""

    @staticmethod
    def normalizer(document: Values) -> str | None:
        """Serialize the object for comparison, because Python treats 1 and True as equal."""
        return json.dumps(document, sort_keys=True) if document else None

    def _decode(self, value: Any, place: ValueLocation) -> Values:
        try:
            document = json.loads(value if isinstance(value, str) else json.dumps(value, default=_serialize_unknown))
        except (TypeError, ValueError) as problem:
            raise place.invalid(value, f"a mapping that can be written as JSON ({problem})") from None
        if not isinstance(document, dict):
            raise place.invalid(value, "a mapping")
        return document

    def encode(self, value: Any) -> Any:
        try:
            return json.dumps(dict(value), sort_keys=True) if isinstance(value, Mapping) else value
        except (TypeError, ValueError):
            return value


def _serialize_unknown(value: Any) -> str:
    if not isinstance(value, Unknown):
        raise TypeError(f"it holds a {type(value).__name__}")
    return repr(value)
