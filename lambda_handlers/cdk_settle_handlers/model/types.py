"""The field types, which validate and decode a custom resource's properties.

CloudFormation turns every scalar into a string, so each value is decoded by its field's declared type.
Decoding also gives each value one canonical form, which is used for diffs and hashes.
"""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from .unknown import UnresolvedValue, is_fully_resolved
from .wording import truncate_text

T = TypeVar("T")
ValuesByName = Mapping[str, Any]

_DECIMAL_PATTERN = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"


class InvalidPropertyValue(ValueError):
    """Raised for a field value that is not allowed. The message names the field, the value and the allowed values."""


class PropertyLocation(NamedTuple):
    """The path of a value within the props, for error messages, and the options for decoding the value."""

    path: str
    secret: bool = False
    must_validate_limits: bool = True

    def child_location(self, step: str) -> PropertyLocation:
        return PropertyLocation(self.path + step, self.secret, self.must_validate_limits)

    def invalid_value_error(self, value: Any, allowed: str) -> InvalidPropertyValue:
        shown = f"of type {type(value).__name__} (not shown)" if self.secret else truncate_text(repr(value))
        return InvalidPropertyValue(f"{self.path} is {shown}, but must be {allowed}")


class PropertyType(ABC, Generic[T]):
    def decode(self, value: Any, place: PropertyLocation) -> Any:
        """Validate a value from the custom resource's properties, and return its canonical form."""
        return value if isinstance(value, UnresolvedValue) else self._decode(value, place)

    @abstractmethod
    def _decode(self, value: Any, place: PropertyLocation) -> T: ...

    def encode(self, value: Any) -> Any:
        """Convert a value to a custom resource property.

        A value of the wrong type is kept, so that `decode` reports it.
        """
        return value


@dataclass(frozen=True)
class StringType(PropertyType[str]):
    pattern: str = r".+"
    allowed_values_text: str = "text that is not empty"
    canonicalize: Callable[[str], str] = str

    def _decode(self, value: Any, place: PropertyLocation) -> str:
        if not isinstance(value, str) or (
            place.must_validate_limits and not re.fullmatch(self.pattern, value, re.DOTALL)
        ):
            raise place.invalid_value_error(value, self.allowed_values_text)
        return self.canonicalize(value)


ANY_STRING_TYPE = StringType(r".*", "text")


def one_of_strings(*choices: str) -> StringType:
    return StringType("|".join(map(re.escape, choices)), "one of " + ", ".join(choices))


@dataclass(frozen=True)
class IntegerType(PropertyType[int]):
    minimum: int
    maximum: int
    unit: str = ""

    def _decode(self, value: Any, place: PropertyLocation) -> int:
        digits = re.fullmatch(r"(-?[0-9]{1,18})(\.0*)?", str(value)) if isinstance(value, str | int | float) else None
        if not digits or (place.must_validate_limits and not self.minimum <= int(digits[1]) <= self.maximum):
            raise place.invalid_value_error(
                value, f"a whole number from {self.minimum} to {self.maximum} {self.unit}".rstrip()
            )
        return int(digits[1])


@dataclass(frozen=True)
class FloatType(PropertyType[float]):
    minimum: float
    maximum: float

    def _decode(self, value: Any, place: PropertyLocation) -> float:
        is_number = isinstance(value, str | int | float) and re.fullmatch(_DECIMAL_PATTERN, str(value))
        if not is_number or (place.must_validate_limits and not self.minimum <= float(value) <= self.maximum):
            raise place.invalid_value_error(value, f"a number from {self.minimum:g} to {self.maximum:g}")
        return float(value)


class BooleanType(PropertyType[bool]):
    def _decode(self, value: Any, place: PropertyLocation) -> bool:
        if isinstance(value, bool):
            return value
        if value in ("true", "false"):
            return bool(value == "true")
        raise place.invalid_value_error(value, "True or False")


@dataclass(frozen=True)
class ListType(PropertyType[Sequence[T]]):
    item: PropertyType[T]
    maximum: int = 256
    minimum: int = 0
    ordered: bool = True
    """Whether order matters. If it does not, decoding sorts the items and removes duplicates."""

    def _decode(self, value: Any, place: PropertyLocation) -> list[T]:
        if not isinstance(value, list | tuple):
            raise place.invalid_value_error(value, "a list")
        items = [self.item.decode(item, place.child_location(f"[{index}]")) for index, item in enumerate(value)]
        if not self.ordered and is_fully_resolved(items):
            items = [item for _, item in sorted({repr(item): item for item in items}.items())]
        if place.must_validate_limits and not self.minimum <= len(items) <= self.maximum:
            raise InvalidPropertyValue(
                f"{place.path} has {len(items)} entries, but must have {self.minimum} to {self.maximum}"
            )
        return items

    def encode(self, value: Any) -> Any:
        return [self.item.encode(item) for item in value] if isinstance(value, list | tuple) else value


def unordered_list_of(item: PropertyType[T], maximum: int = 256, minimum: int = 0) -> ListType[T]:
    return ListType(item, maximum, minimum, ordered=False)


@dataclass(frozen=True)
class StringMapType(PropertyType[Mapping[str, str]]):
    key: StringType
    value: StringType

    def _decode(self, value: Any, place: PropertyLocation) -> dict[str, str]:
        match value:
            case [{"Key": str(key), "Value": item}]:
                value = {key: item}
        if not isinstance(value, Mapping):
            raise place.invalid_value_error(value, "a mapping")
        keys = PropertyLocation(f"a key of {place.path}", must_validate_limits=place.must_validate_limits)
        decoded = {
            self.key.decode(k, keys): self.value.decode(v, place.child_location(f"[{k!r}]")) for k, v in value.items()
        }
        return dict(sorted(decoded.items()))

    def encode(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        # CloudFormation would treat a mapping whose only key is Ref, Condition or Fn::* as an intrinsic function.
        if len(value) == 1 and re.fullmatch("Ref|Condition|Fn::.*", str(next(iter(value)))):
            return [{"Key": key, "Value": item} for key, item in value.items()]
        return dict(value)


class JsonObjectType(PropertyType[ValuesByName]):
    """A JSON object. The template holds it as a string, so that CloudFormation keeps its numbers and booleans."""

    @staticmethod
    def normalizer(document: ValuesByName) -> str | None:
        """Serialize the object for comparison, because Python treats 1 and True as equal."""
        return json.dumps(document, sort_keys=True) if document else None

    def _decode(self, value: Any, place: PropertyLocation) -> ValuesByName:
        try:
            document = json.loads(
                value if isinstance(value, str) else json.dumps(value, default=_serialize_unresolved_value)
            )
        except (TypeError, ValueError) as problem:
            raise place.invalid_value_error(value, f"a mapping that can be written as JSON ({problem})") from None
        if not isinstance(document, dict):
            raise place.invalid_value_error(value, "a mapping")
        return document

    def encode(self, value: Any) -> Any:
        try:
            return json.dumps(dict(value), sort_keys=True) if isinstance(value, Mapping) else value
        except (TypeError, ValueError):
            return value


def _serialize_unresolved_value(value: Any) -> str:
    if not isinstance(value, UnresolvedValue):
        raise TypeError(f"it holds a {type(value).__name__}")
    return repr(value)
