"""The base model of all resource types, with the common fields, property decoding, validation and fingerprint."""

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
from .types import Boolean, Integer, Invalid, JsonObject, Text, TextMap, ValueLocation, Values, one_of, set_of
from .unknown import is_known

FORMAT_VERSION = 1
FORMAT_KEY = "FormatVersion"
METADATA_KEY = "cdk-settle:spec"
RETAINED_KEY = "cdk-settle:retained"
"""The template Metadata key that lists a resource's Retain policies, which custom resource events do not include."""
REPLACEMENT_KEY = "cdk-settle:replaced-if-this-changes"
"""The template Metadata key for a hash of the create-only settings, which lets `cdk diff` show a replacement."""
MOVED_STACKS_CONTEXT = "settle:moved-stacks"

MAX_TAGS = 50 - len(MARKER_KEYS)

RENAME = Hook("plan")
"""Marks a name field. A new name replaces the resource, but removing the name does not, so no fingerprint has it."""

_TAG_CHARACTER_PATTERN = r"[\w .:/=+@-]"
TAGS = TextMap(
    Text(
        rf"(?!(?i:aws|settle):){_TAG_CHARACTER_PATTERN}{{1,128}}",
        "1 to 128 letters, digits, spaces or _.:/=+@-, without the reserved prefixes aws: and settle:",
    ),
    Text(rf"{_TAG_CHARACTER_PATTERN}{{0,256}}", "text of up to 256 letters, digits, spaces or _.:/=+@-"),
)

Rule = Callable[..., Iterator[str]]
"""A validation function whose parameters are named after fields. It yields errors, and is skipped for unknown values.

A parameter named `has_<field>` receives whether that field is set, which is known even if the value is not.
"""


class RestrictedAction(StrEnum):
    """An action that a StrictProfile can forbid."""

    ADOPTION = "adoption"
    REPLACEMENT = "replacement"
    DRAINING = "draining"
    LIFTING_PROTECTION = "lifting-protection"
    RESTORING_ROLES = "restoring-roles"


def tags_field(create: RequestPath, read: ResponsePath) -> Field[Tags]:
    """Declare the `tags` field. The runtime updates tags individually, together with the marker tags."""
    doc = "The tags to apply, in addition to those from `Tags.of()` and the stack."
    return field(TAGS, doc, default={}, create=create, read=read, update=Hook("converge"))


class ResourceModel(Model):
    type_name: ClassVar[str]
    native_type_name: ClassVar[str]
    """The native CloudFormation type of the same resource, such as AWS::ECS::Cluster."""
    noun: ClassVar[str]
    id_pattern: ClassVar[str]
    name_field: ClassVar[str]
    unique_names: ClassVar[bool]
    """Whether AWS requires the names of live resources of this type to be unique."""
    rules: ClassVar[tuple[Rule, ...]] = ()
    reserved_members: ClassVar[Mapping[str, str]] = {}
    """Maps the create call's paths that hand-written code sets to the props that determine their values."""

    native_id_is_name: ClassVar[bool] = False
    """Whether the native CloudFormation type uses the resource's name as its physical id, in place of the ARN or id."""
    copied_fields: ClassVar[Mapping[str, str]] = {}
    """Maps the path of each `Change` that copies a field to another AWS resource to the name of that field."""

    props_with_stack_permissions: ClassVar[tuple[str, ...]] = ()
    """The keys of `dependencies_removed_by` whose removal also removes IAM permissions that the stack granted."""
    auto_termination_fields: ClassVar[tuple[str, ...]] = ()
    """The fields whose in-place update can make AWS terminate the resource."""
    explicit_true_flags: ClassVar[Mapping[str, str]] = {}
    """Maps each field that defaults to True in templates to the field which records that the app set True explicitly.

    Templates must keep that default, because changing it would send an Update to every deployed resource.
    """

    tags: Field[Tags]
    extra_create_members = field(
        JsonObject(),
        "The members to add to AWS's create call, for settings that have no prop yet.",
        create=Hook("extra_members"),
        update=REPLACES,
        normalizer=JsonObject.normalizer,
        split_by_key=lambda text: extra_members.flatten_by_path(json.loads(text or "{}")),
        write_only=True,
        secret=True,
    )
    prune_tags = field(
        Boolean(),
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
        """Validate custom resource properties and convert them to a model. Raise `Invalid` for a bad value."""
        version = wire.get(FORMAT_KEY)
        if str(version) != str(FORMAT_VERSION):
            raise Invalid(
                f"the properties have format {version!r}, but this version of cdk-settle reads format "
                f"{FORMAT_VERSION}: use the version that wrote them, or a later one"
            )
        model = cls(
            **{name: one.decode(wire, ValueLocation(one.label, one.holds_secrets)) for name, one in cls.fields.items()}
        )
        for rule in (*cls.rules, _check_tag_count):
            needed = [model._rule_argument(name) for name in rule.__code__.co_varnames[: rule.__code__.co_argcount]]
            # A list or record may contain unknown values, which each rule must tolerate.
            if all(isinstance(value, list | Mapping) or is_known(value) for value in needed):
                for problem in rule(*needed):
                    raise Invalid(problem)
        for problem in ignored.validation_errors(model):
            raise Invalid(problem)
        if isinstance(model.extra_create_members, Mapping):
            for problem in extra_members.conflicts_with_props(
                model.extra_create_members, cls.fields.values(), cls.reserved_members
            ):
                raise Invalid(problem)
        return model

    def _rule_argument(self, name: str) -> Any:
        return self[name] if name in self else self[name.removeprefix("has_")] is not None

    @property
    def fixed_name(self) -> str | None:
        name: str | None = self[self.name_field]
        return name

    @property
    def name_to_create(self) -> str | None:
        """The name for a new resource, or None if each request generates a name."""
        return self.fixed_name

    @property
    def kept_while_adopted(self) -> Sequence[str]:
        """The fields whose live values an adopted resource keeps while `adopt` is set."""
        return ()

    @property
    def calls_to_delete(self) -> int:
        """The usual number of calls that a delete makes to the service's operations with the lowest rate limit."""
        return 1

    def for_orphan_deletion(self) -> Self:
        """Return the declaration with which to delete a live resource that no stack manages any more."""
        return self

    def is_left_at_default(self, name: str) -> bool:
        """Whether the field has its default value, so that the app may not have set the prop."""
        return bool(self[name] == self.fields[name].default)

    def fingerprint(self) -> str:
        return fingerprints.fingerprint("v2", self, self.create_only_part)

    def matches_fingerprint_tag(self, tags: Tags) -> bool:
        """Whether the fingerprint tag, in format v1 or v2, matches this declaration."""
        tag = tags.get(FINGERPRINT, "").removesuffix(INHERITED_SETTINGS_SUFFIX)
        if tag.startswith("v1:"):
            return tag == self.fingerprint_v1()
        return tag == self.fingerprint()

    def fingerprint_v1(self) -> str:
        """Return the fingerprint that release 0.1.0 would have written for this declaration."""
        return earlier_formats.fingerprint_v1(self)

    def dependencies_removed_by(self, later: Self) -> dict[str, set[str]]:
        """Map each prop to the resources that running work uses and that the `later` declaration no longer names."""
        needed = (one for one in self.fields.values() if one.used_by_running_work)
        given_up = {
            one.prop: _string_values(self[one.name]) - _string_values(later[one.name])
            for one in needed
            if self[one.name]
        }
        return {prop: items for prop, items in given_up.items() if items}

    def resources_named_by(self, prop: str) -> set[str]:
        return {item for name, one in self.fields.items() if one.prop == prop for item in _string_values(self[name])}

    def fields_forcing_replacement(self, before: Model) -> list[Field[Any]]:
        """Return the fields whose change from `before` cannot be made in place."""
        return [
            one
            for name, one in self.fields.items()
            if one.may_replace
            and self.create_only_part(one) != self.replace(**{name: before[name]}).create_only_part(one)
        ]

    def create_only_part(self, one: Field[Any]) -> Any:
        """Return the normalized part of a field that AWS cannot update, or None if it is absent or the default."""
        if isinstance(one.replaces, ReplacesInPart):
            return one.normalize(one.replaces.part(self))
        is_fixed = one.replaces.condition(self) if one.replaces else one.update is REPLACES
        if not is_fixed or (one.applies and not one.applies(self)):
            return None
        defaults = (one.default, one.documented_default and one.documented_default(self))
        value = one.normalize(self[one.name])
        return None if value in map(one.normalize, defaults) else value


def _string_values(value: Any) -> set[str]:
    return {one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)}


def _check_tag_count(tags: Tags) -> Iterator[str]:
    if len(tags) > MAX_TAGS:
        yield (
            f"tags has {len(tags)} entries, with those from Tags.of() and the stack, but must have at most "
            f"{MAX_TAGS}: AWS allows 50, and {len(MARKER_KEYS)} mark the resource as this stack's"
        )
