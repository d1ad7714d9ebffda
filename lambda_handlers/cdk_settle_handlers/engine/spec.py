"""A kind's properties, declared once. Validation, decoding, fingerprints and the reference tables derive from them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .schema import Field, Invalid, Place, Values, encode_fields, is_known

FORMAT_VERSION = 1
FORMAT_KEY = "FormatVersion"
METADATA_KEY = "cdk-settle:spec"


@dataclass(frozen=True)
class Sometimes:
    """Makes a property create-only in part, or under a condition."""

    when: str
    """Completes "replaces ..." in the reference tables. Empty where `part` only evens out the spelling."""
    part: Callable[[Values], Any]
    """What cannot change after creation, given all the values. None where nothing is fixed."""


@dataclass(frozen=True, kw_only=True)
class Prop(Field):
    replaces: bool | Sometimes = False
    argument: str | None = None
    """The constructor argument that sets it, where that has another name. Empty if the construct sets it itself."""
    secret: bool = False
    """Its value is never logged or shown."""
    aws_chooses: bool = False
    """Left unset, it reads back as whatever AWS chose."""
    steers: bool = False
    """It says how to manage the resource, and is no setting of the resource."""

    @property
    def label(self) -> str:
        return self.argument or self.name

    def create_only_part(self, values: Values) -> Any:
        if isinstance(self.replaces, Sometimes):
            return self.type.trim(self.replaces.part(values))
        fixed = self.replaces and values[self.name] != self.default
        return self.type.trim(values[self.name]) if fixed else None


@dataclass(frozen=True)
class Rule:
    """A check across properties. It is skipped while one that it needs is unknown."""

    needs: tuple[str, ...]
    problems: Callable[..., Iterator[str]]


def rule(check: Callable[..., Iterator[str]]) -> Rule:
    """Declare a rule whose parameters are named after the properties that it needs."""
    return Rule(check.__code__.co_varnames[: check.__code__.co_argcount], check)


@dataclass(frozen=True)
class Spec:
    type_name: str
    noun: str
    id_pattern: str
    name_prop: str
    unique_names: bool
    """Whether AWS allows only one live resource of a name."""
    props: tuple[Prop, ...]
    rules: tuple[Rule, ...] = ()

    @cached_property
    def by_name(self) -> Mapping[str, Prop]:
        return {prop.name: prop for prop in self.props}

    def is_id(self, reference: str) -> bool:
        return bool(re.fullmatch(self.id_pattern, reference))

    def is_id_or_arn(self, reference: str) -> bool:
        return self.is_id(reference) or reference.startswith("arn:")

    def encode(self, values: Values) -> dict[str, Any]:
        return {FORMAT_KEY: FORMAT_VERSION, **encode_fields(self.props, values)}

    def decode(self, wire: Values) -> Values:
        """Canonical values for every property, or `Invalid`."""
        version = wire.get(FORMAT_KEY)
        if str(version) != str(FORMAT_VERSION):
            raise Invalid(
                f"the properties have format {version!r}, but this version of cdk-settle reads format "
                f"{FORMAT_VERSION}: use the version that wrote them, or a later one"
            )
        values = {prop.name: prop.read(wire, Place(prop.label, prop.secret)) for prop in self.props}
        for check in self.rules:
            needed = [values[name] for name in check.needs]
            # A rule may look into a list or record, and so must allow for unknown values inside those.
            if all(isinstance(value, list | dict) or is_known(value) for value in needed):
                for problem in check.problems(*needed):
                    raise Invalid(problem)
        return values

    def salvage(self, wire: Values) -> Values:
        """Decode without limits or rules, taking the default for what cannot be read.

        A Delete or a rollback must work with properties that no longer validate.
        """
        values = {}
        for prop in self.props:
            try:
                values[prop.name] = prop.read(wire, Place(prop.label, check_limits=False))
            except Invalid:
                values[prop.name] = prop.default
        return values

    def canonical(self, values: Values) -> Values:
        """Values that were read back from AWS, in the form that declared ones have."""
        return self.salvage(self.encode(values))

    def fingerprint(self, values: Values) -> str:
        """A hash of the create-only properties. Unset and default ones are left out, so new ones change nothing."""
        parts = {prop.name: part for prop in self.props if (part := prop.create_only_part(values)) is not None}
        text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=repr)
        return "v1:" + hashlib.sha256(text.encode()).hexdigest()[:32]

    def forcing(self, before: Values, after: Values) -> list[Prop]:
        """The properties whose change, from `before` to `after`, cannot be made in place."""
        return [
            prop
            for prop in self.props
            if prop.create_only_part(after) != prop.create_only_part({**after, prop.name: before[prop.name]})
        ]
