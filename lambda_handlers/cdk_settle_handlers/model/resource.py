"""What the model of every kind has: the common fields, the wire format, rules and the fingerprint."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, ClassVar, Self

from . import earlier_formats, extra_members, fingerprints, ignored
from .bindings import REPLACES, ReplacesInPart, RequestPath, ResponsePath
from .fields import Field, Hook, Model, field, wire_name
from .markers import FINGERPRINT, INHERITED_SETTINGS_SUFFIX, MARKER_KEYS, Tags
from .timeouts import MAX_REQUEST_SECONDS, MAX_TIMEOUT
from .types import Flag, Integer, Invalid, JsonObject, Text, TextMap, ValueLocation, Values, one_of, set_of
from .unknown import is_known

FORMAT_VERSION = 1
FORMAT_KEY = "FormatVersion"
METADATA_KEY = "cdk-settle:spec"
RETAINED_KEY = "cdk-settle:retained"
"""In Metadata: those of DeletionPolicy and UpdateReplacePolicy that retain the resource. No event tells them."""
REPLACEMENT_KEY = "cdk-settle:replaced-if-this-changes"
"""In Metadata: a hash of what AWS cannot change in place, by which `cdk diff` shows a replacement."""
MOVED_STACKS_CONTEXT = "settle:moved-stacks"

MAX_TAGS = 50 - len(MARKER_KEYS)

RENAME = Hook("plan")
"""The update of a name. Another name replaces the resource, and no name keeps it, so it is in no fingerprint."""

_TAG_CHARACTERS = r"[\w .:/=+@-]"
TAGS = TextMap(
    Text(
        rf"(?!(?i:aws|settle):){_TAG_CHARACTERS}{{1,128}}",
        "1 to 128 letters, digits, spaces or _.:/=+@-, without the reserved prefixes aws: and settle:",
    ),
    Text(rf"{_TAG_CHARACTERS}{{0,256}}", "text of up to 256 letters, digits, spaces or _.:/=+@-"),
)

Rule = Callable[..., Iterator[str]]
"""Yields what is wrong across the fields that its parameters are named after. It is skipped while one is unknown.

A parameter such as `has_log_uri` gets whether the field is set, which is known even where its value is not.
"""


class RestrictedAction(StrEnum):
    """What a StrictProfile can forbid."""

    ADOPTION = "adoption"
    REPLACEMENT = "replacement"
    DRAINING = "draining"
    LIFTING_PROTECTION = "lifting-protection"
    RESTORING_ROLES = "restoring-roles"


def tags_field(create: RequestPath, read: ResponsePath) -> Field[Tags]:
    """The runtime changes tags one by one, together with the markers."""
    doc = "The tags to apply, in addition to those from `Tags.of()` and the stack."
    return field(TAGS, doc, default={}, create=create, read=read, update=Hook("converge"))


class ResourceModel(Model):
    type_name: ClassVar[str]
    native_type_name: ClassVar[str]
    """CloudFormation's own type for the same resource."""
    noun: ClassVar[str]
    id_pattern: ClassVar[str]
    name_field: ClassVar[str]
    unique_names: ClassVar[bool]
    """Whether AWS allows only one live resource of a name."""
    rules: ClassVar[tuple[Rule, ...]] = ()
    reserved_members: ClassVar[Mapping[str, str]] = {}
    """The paths in the create call that no field's path leads to, each with the prop that decides them."""

    native_id_is_name: ClassVar[bool] = False
    """Whether the native type's physical id is the resource's name. Otherwise it is the same as ours."""
    copied_fields: ClassVar[Mapping[str, str]] = {}
    """The paths of changes that copy a field to another resource, each with the name of that field."""

    props_with_stack_permissions: ClassVar[tuple[str, ...]] = ()
    """The props among `needs_given_up_by` whose permissions go with them, whoever holds what they name."""
    auto_termination_fields: ClassVar[tuple[str, ...]] = ()
    """Those whose change in place can have the service end the resource."""
    explicit_true_flags: ClassVar[Mapping[str, str]] = {}
    """The fields that templates have as True by default, each with the field which says that the app asked for True.

    Releases up to 0.2.0 wrote that default out. Changing it would send every deployed resource an Update.
    """

    tags: Field[Tags]
    extra_create_members = field(
        JsonObject(),
        "The members to add to AWS's create call, for settings that have no prop yet.",
        create=Hook("extra_members"),
        update=REPLACES,
        meaning=JsonObject.meaning,
        split_by_key=lambda text: extra_members.by_path(json.loads(text or "{}")),
        write_only=True,
        secret=True,
    )
    prune_tags = field(
        Flag(),
        "Whether an update removes tags that were added outside the stack.",
        default=False,
        is_provider_option=True,
    )
    ignore_changes = field(
        set_of(Text()),
        "The names of the props that something else manages once the resource exists, such as a nightly resize.",
        default=[],
        is_provider_option=True,
    )
    timeout = field(
        Integer(1, MAX_TIMEOUT, "seconds"),
        "How long one create, update or delete may take before it fails.",
        default=MAX_REQUEST_SECONDS,
        is_provider_option=True,
    )
    adopt = field(
        Text(r".{1,512}", "the name, id or ARN of an existing resource"),
        "The name, id or ARN of an existing resource to take over instead of creating one.",
        is_provider_option=True,
    )
    allow_replacement_of = field(
        Text(r".{1,512}", "the current id or ARN of the resource"),
        "The current id or ARN of the resource, to let it be replaced once where that is otherwise refused.",
        is_provider_option=True,
    )
    forbidden = field(
        set_of(one_of(*RestrictedAction)),
        "What the StrictProfile forbids.",
        default=[],
        argument="",
        is_provider_option=True,
    )

    @classmethod
    def is_id(cls, reference: str) -> bool:
        return bool(re.fullmatch(cls.id_pattern, reference))

    @classmethod
    def id_from_arn(cls, arn: str) -> str:
        return arn

    @classmethod
    def is_id_or_arn(cls, reference: str) -> bool:
        return cls.is_id(reference) or reference.startswith("arn:")

    @classmethod
    def is_name(cls, text: str) -> bool:
        try:
            cls.fields[cls.name_field].decode({wire_name(cls.name_field): text}, ValueLocation(cls.name_field))
        except Invalid:
            return False
        return True

    @classmethod
    def encode(cls, values: Values) -> dict[str, Any]:
        return {FORMAT_KEY: FORMAT_VERSION, **super().encode(values)}

    @classmethod
    def decode(cls, wire: Values) -> Self:
        """Canonical values for every field, or `Invalid`."""
        version = wire.get(FORMAT_KEY)
        if str(version) != str(FORMAT_VERSION):
            raise Invalid(
                f"the properties have format {version!r}, but this version of cdk-settle reads format "
                f"{FORMAT_VERSION}: use the version that wrote them, or a later one"
            )
        model = cls(
            **{name: one.decode(wire, ValueLocation(one.label, one.holds_secrets)) for name, one in cls.fields.items()}
        )
        for rule in (*cls.rules, _tags_leave_room_for_markers):
            needed = [model._argument(name) for name in rule.__code__.co_varnames[: rule.__code__.co_argcount]]
            # A rule may look into a list or record, and so must allow for unknown values inside those.
            if all(isinstance(value, list | Mapping) or is_known(value) for value in needed):
                for problem in rule(*needed):
                    raise Invalid(problem)
        for problem in ignored.problems(model):
            raise Invalid(problem)
        if isinstance(model.extra_create_members, Mapping):
            for problem in extra_members.conflicts(
                model.extra_create_members, cls.fields.values(), cls.reserved_members
            ):
                raise Invalid(problem)
        return model

    def _argument(self, name: str) -> Any:
        return self[name] if name in self else self[name.removeprefix("has_")] is not None

    @property
    def fixed_name(self) -> str | None:
        name: str | None = self[self.name_field]
        return name

    @property
    def name_to_create(self) -> str | None:
        """None if each request generates one."""
        return self.fixed_name

    @property
    def kept_while_adopted(self) -> Sequence[str]:
        """The fields in which an adopted resource keeps its own values for as long as `adopt` is set."""
        return ()

    @property
    def calls_to_delete(self) -> int:
        """How many calls at the service's slow rate a delete usually takes."""
        return 1

    def for_orphan_deletion(self) -> Self:
        """These values, read from a resource that no stack holds, as a declaration for deleting that resource."""
        return self

    def is_left_at_default(self, name: str) -> bool:
        """Whether the app may have said nothing of this field. Templates have some defaults written out."""
        return bool(self[name] == self.fields[name].default)

    def fingerprint(self) -> str:
        return fingerprints.fingerprint("v2", self, self.create_only_part)

    def matches_fingerprint_tag(self, tags: Tags) -> bool:
        """Whether the fingerprint among these tags, of whichever version, is that of this declaration."""
        stamp = tags.get(FINGERPRINT, "").removesuffix(INHERITED_SETTINGS_SUFFIX)
        if stamp.startswith("v1:"):
            return stamp == earlier_formats.fingerprint_v1(self.spelt_as_in_v1())
        return stamp == self.fingerprint()

    def spelt_as_in_v1(self) -> Self:
        """The values from which the fields' present rules give fingerprint v1."""
        return self

    def dependencies_removed_by(self, later: Self) -> dict[str, set[str]]:
        """By prop: what work under this declaration uses, and the later one no longer names."""
        needed = (one for one in self.fields.values() if one.used_by_running_work)
        given_up = {one.prop: _items(self[one.name]) - _items(later[one.name]) for one in needed if self[one.name]}
        return {prop: items for prop, items in given_up.items() if items}

    def resources_named_by(self, prop: str) -> set[str]:
        return {item for name, one in self.fields.items() if one.prop == prop for item in _items(self[name])}

    def fields_forcing_replacement(self, before: Model) -> list[Field[Any]]:
        """The fields whose change from `before` cannot be made in place."""
        return [
            one
            for name, one in self.fields.items()
            if one.may_replace
            and self.create_only_part(one) != self.replace(**{name: before[name]}).create_only_part(one)
        ]

    def create_only_part(self, one: Field[Any]) -> Any:
        """The meaning of what AWS cannot change of a field after creation. None if that is nothing, or the default."""
        if isinstance(one.replaces, ReplacesInPart):
            return one.normalize(one.replaces.part(self))
        is_fixed = one.replaces.condition(self) if one.replaces else one.update is REPLACES
        if not is_fixed or (one.applies and not one.applies(self)):
            return None
        defaults = (one.default, one.documented_default and one.documented_default(self))
        meaning = one.normalize(self[one.name])
        return None if meaning in map(one.normalize, defaults) else meaning


def _items(value: Any) -> set[str]:
    return {one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)}


def _tags_leave_room_for_markers(tags: Tags) -> Iterator[str]:
    if len(tags) > MAX_TAGS:
        yield (
            f"tags has {len(tags)} entries, with those from Tags.of() and the stack, but must have at most "
            f"{MAX_TAGS}: AWS allows 50, and {len(MARKER_KEYS)} mark the resource as this stack's"
        )
