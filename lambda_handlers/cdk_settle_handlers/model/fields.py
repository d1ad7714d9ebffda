"""A model is a class whose attributes are fields. A field says once what it is, and where it stands in AWS's API."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from .bindings import REPLACES, Condition, Replaces, ReplacesIf, ReplacesInPart, RequestPath, ResponsePath, UpdateCall
from .types import Invalid, ListOf, Type, ValueLocation, Values
from .unknown import is_known

T = TypeVar("T")
M = TypeVar("M", bound="Model")


def wire_name(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


class Hook(NamedTuple):
    """Names the hand-written code that sends, reads or updates a field whose API is too irregular for a path."""

    name: str
    """The module that has the hand-written code."""
    record: type[Model] | None = None
    """The model of the structure that the hook sends at `create` and finds at `read`."""
    create: RequestPath | None = None
    read: ResponsePath | None = None
    calls: tuple[str, ...] = ()
    """The API operations with which the hook updates an existing resource."""


@dataclass(eq=False, repr=False)
class Field(Generic[T]):
    """On a model's class, the declaration. On an instance, the value. Make one with `field`."""

    type: Type[Any]
    doc: str
    """What the field is, in a sentence. The text of its constructor parameter opens with the same."""
    default: Any = None
    required: bool = False

    create: RequestPath | Hook | None = None
    read: ResponsePath | Hook | None = None
    update: UpdateCall | Hook | Replaces | None = None
    """None within a record, which changes as a whole."""
    replaces: ReplacesIf | ReplacesInPart | None = None
    """The exception to a `Call` or `Hook` as the update."""
    applies: Condition | None = None
    """Otherwise AWS rejects the field, so it is neither sent nor compared."""
    reset: Any = None
    """What an update sends to unset it, where AWS keeps a member that is left out."""
    meaning: Callable[[Any], Any] | None = None
    """Evens out spellings that are sent as they were declared, but mean the same."""
    documented_default: Callable[[Any], Any] | None = None
    """Works out from the model what AWS documents for a field that is left unset. Writing that out changes nothing."""
    split_by_key: Callable[[Any], Mapping[str, Any]] | None = None
    """Breaks a secret value into parts whose keys may be shown, to say where two values differ."""
    aws_chooses_if_unset: bool = False
    """Left unset, it reads back as whatever AWS chose."""
    inheritable: bool = True
    """Whether a successor takes over what AWS or someone else chose, where the stack has never declared it."""
    write_only: bool = False
    """AWS never reads it back, so only the fingerprint knows its value."""
    aws_default: Callable[[Any], Any] | None = None
    """With this, the field is left as it is until it is declared. Once it no longer is, it is reset to the result."""

    secret: bool = False
    """No text in its value is ever logged or shown."""
    is_provider_option: bool = False
    """It says how to manage the resource, and is no setting of the resource."""
    ignorable: bool = True
    """Whether `ignore_changes` may name it, given that it changes in place."""
    used_by_running_work: bool = False
    """It names a role, a group or the like that work which is already running goes on using."""
    to_python_code: Callable[[Any], str] | None = None
    """Writes a value as the constructor takes it, where that is not a literal or a Duration."""
    argument: str | None = None
    """The constructor argument that sets it, where that has another name. Empty if the construct sets it itself."""

    def __set_name__(self, _model: object, name: str) -> None:
        self.name, self.wire_name = name, wire_name(name)

    @overload
    def __get__(self, model: None, _class: object) -> Self: ...
    @overload
    def __get__(self, model: Model, _class: object) -> T: ...
    def __get__(self, model: Model | None, _class: object) -> Any:
        return self if model is None else model[self.name]

    def __repr__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        return self.argument or self.name

    @property
    def prop(self) -> str:
        """The constructor's parameter. A label may go on to name a member of that."""
        return self.label.partition(".")[0]

    @property
    def may_replace(self) -> bool:
        return self.update is REPLACES or self.replaces is not None

    @cached_property
    def record(self) -> ModelClass | None:
        """The model of its value, or of each item of that."""
        inner = self.type.item if isinstance(self.type, ListOf) else self.type
        return inner.model if isinstance(inner, Record) else None

    @cached_property
    def holds_secrets(self) -> bool:
        """Whether it, or a field at any depth within it, is secret."""
        return self.secret or any(inner.secret for inner in self.descendants())

    def must_hide(self, *values: Any) -> bool:
        """Whether these values may not be shown. A record that could hold a secret, but has none, may."""
        return self.holds_secrets and bool(self.secret or self.split_by_key or any(map(self._has_secret, values)))

    def _has_secret(self, value: Any) -> bool:
        if self.secret or not self.record:
            return self.secret and bool(value)
        records = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, Mapping)]
        return any(inner._has_secret(one.get(name)) for one in records for name, inner in self.record.fields.items())

    def descendants(self, above: tuple[ModelClass, ...] = ()) -> Iterator[Field[Any]]:
        if self.record and self.record not in above:
            for inner in self.record.fields.values():
                yield inner
                yield from inner.descendants((*above, self.record))

    def decode(self, wire: Values, place: ValueLocation) -> Any:
        value = wire.get(self.wire_name)
        if value is not None:
            return self.type.decode(value, place)
        if self.required and place.check_limits:
            raise Invalid(f"{place.path} is missing, but is required")
        return self.default

    def normalize(self, value: Any) -> Any:
        """The form in which values are compared. Declared and live ones both pass through here."""
        value = map_records(value, lambda record: record.normalized())
        return self.meaning(value) if self.meaning and value is not None and is_known(value) else value

    def differing_keys(self, one: Any, other: Any) -> tuple[str, ...]:
        if not (self.split_by_key and is_known([one, other])):
            return ()
        first, second = (self.split_by_key(self.normalize(value or self.default)) for value in (one, other))
        return tuple(key for key in {**first, **second} if first.get(key) != second.get(key))


if TYPE_CHECKING:
    ModelClass = type["Model"]

    class _Options(TypedDict, total=False):
        api: str | Hook
        create: str | RequestPath | Hook
        read: str | ResponsePath | Hook
        update: UpdateCall | Hook | Replaces
        replaces: ReplacesIf | ReplacesInPart
        applies: Condition
        reset: Any
        meaning: Callable[[Any], Any]
        documented_default: Callable[[Any], Any]
        split_by_key: Callable[[Any], Mapping[str, Any]]
        aws_chooses_if_unset: bool
        inheritable: bool
        write_only: bool
        aws_default: Callable[[Any], Any]
        secret: bool
        is_provider_option: bool
        ignorable: bool
        used_by_running_work: bool
        to_python_code: Callable[[Any], str]
        argument: str


@overload
def field(type: Type[T], doc: str, *, default: T, **options: Unpack[_Options]) -> Field[T]: ...
@overload
def field(type: Type[T], doc: str, *, required: Literal[True], **options: Unpack[_Options]) -> Field[T]: ...
@overload
def field(type: Type[T], doc: str, **options: Unpack[_Options]) -> Field[T | None]: ...
def field(type: Type[Any], doc: str, **options: Any) -> Field[Any]:
    """Declare a field. `Field` explains the options. A string is a path, and `api` is both `create` and `read`."""
    both = options.pop("api", None)
    for name, binding in (("create", RequestPath), ("read", ResponsePath)):
        given = options.get(name, both)
        options[name] = binding(given) if isinstance(given, str) else given
    return Field(type, doc, **options)


class Model(Mapping[str, Any]):
    """A value for each field, which never changes. Code that serves any field reads it as a mapping, by name."""

    fields: ClassVar[Mapping[str, Field[Any]]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: member for name, member in vars(cls).items() if isinstance(member, Field)}
        cls.fields = own | {name: inherited for name, inherited in cls.fields.items() if name not in own}

    def __init__(self, **values: Any) -> None:
        self._values = {name: values.pop(name, one.default) for name, one in self.fields.items()}
        if values:
            raise TypeError(f"{type(self).__name__} has no field {next(iter(values))}")

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        # Sets are sorted by this text, so fingerprints depend on it, and on the order of a record's fields.
        return repr(self._values)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._values, **changes})

    @classmethod
    def of(cls, values: Values) -> Self:
        """A model of canonical values in which records may be plain mappings."""

        def typed(one: Field[Any], value: Any) -> Any:
            if one.record and isinstance(value, list):
                return [typed(one, item) for item in value]
            return one.record.of(value) if one.record and isinstance(value, Mapping) else value

        return cls(**{name: typed(cls.fields[name], value) for name, value in values.items()})

    @classmethod
    def encode(cls, values: Values) -> dict[str, Any]:
        """The wire form of values that need not be valid."""
        given = (one for one in cls.fields.values() if values.get(one.name) is not None)
        return {one.wire_name: one.type.encode(values[one.name]) for one in given}

    @classmethod
    def decode_leniently(cls, wire: Values) -> Self:
        """Decode without limits or rules, taking the default for what cannot be read.

        A Delete or a rollback must work with properties that no longer validate.
        """
        values = {}
        for name, one in cls.fields.items():
            try:
                values[name] = one.decode(wire, ValueLocation(one.label, check_limits=False))
            except Invalid:
                values[name] = one.default
        return cls(**values)

    def normalized(self) -> Self:
        return type(self)(**{name: one.normalize(self[name]) for name, one in self.fields.items()})

    def without_defaults(self) -> dict[str, Any]:
        """Without the fields that are at their default, at any depth."""
        given = (name for name, one in self.fields.items() if self[name] != one.default)
        return {name: map_records(self[name], Model.without_defaults) for name in given}

    def secret_texts(self) -> Iterator[str]:
        """Every text within a secret field, at any depth. Other fields of the same record stay readable."""
        for name, one in self.fields.items():
            yield from _texts(self[name], one.secret)


class Record(Type[M]):
    """A structure, whose members are the fields of another model."""

    def __init__(self, model: type[M] | Callable[[], type[M]]) -> None:
        """A model that holds itself passes a function, since its class does not exist yet."""
        self._model = model

    @cached_property
    def model(self) -> type[M]:
        return self._model if isinstance(self._model, type) else self._model()

    def _decode(self, value: Any, place: ValueLocation) -> M:
        fields = self.model.fields
        if not isinstance(value, Mapping):
            raise place.invalid(value, "a mapping with " + ", ".join(fields))
        places = {name: place.at(f".{name}")._replace(secret=one.holds_secrets) for name, one in fields.items()}
        return self.model(**{name: one.decode(value, places[name]) for name, one in fields.items()})

    def encode(self, value: Any) -> Any:
        return self.model.encode(value) if isinstance(value, Mapping) else value


def map_records(value: Any, change: Callable[[Model], Any]) -> Any:
    """The value with a change made to it if it is a record, or to each record if it is a list."""
    if isinstance(value, list):
        return [map_records(item, change) for item in value]
    return change(value) if isinstance(value, Model) else value


def _texts(value: Any, secret: bool) -> Iterator[str]:
    if isinstance(value, Model) and not secret:
        yield from value.secret_texts()
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item, secret)
    elif secret and isinstance(value, str):
        yield value
