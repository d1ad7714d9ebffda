"""The base of the constructs that are backed by a custom resource."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import aws_cdk
import jsii
from aws_cdk import (
    Annotations,
    CfnResource,
    Duration,
    ICfnResourceOptions,
    ITaggableV2,
    RemovalPolicy,
    Resource,
    TagManager,
    Token,
)
from aws_cdk import aws_iam as iam
from constructs import Construct, IConstruct, IDependable

from cdk_settle_handlers.cloudformation import protocol
from cdk_settle_handlers.model.fields import wire_name
from cdk_settle_handlers.model.iam import Grant, Scope
from cdk_settle_handlers.model.markers import short_hash
from cdk_settle_handlers.model.resource import METADATA_KEY, ResourceModel, RestrictedAction
from cdk_settle_handlers.model.timeouts import (
    MAX_SERVICE_TIMEOUT,
    continuations_for,
    missing_continuations_error,
    service_timeout,
)
from cdk_settle_handlers.model.types import Invalid, Values
from cdk_settle_handlers.model.unknown import is_known
from cdk_settle_handlers.model.wording import abbreviate

from ..props import conversions
from ..props.errors import InvalidProps
from ..props.tokens import is_token, masked
from ..props.type_checks import check_type
from ..provider.continuations import add_chain
from ..provider.permissions import Policy
from ..provider.provider import Provider
from ..synth.retention import note_retention, retain_with
from ..synth.stacks import condition_in
from . import final_checks, overrides
from . import replacement as replacement_marker
from .moves import Identity, sort_dependencies
from .name_conflicts import name_problems
from .overrides import MirroredResource
from .tags import InheritingTagManager

Part = TypeVar("Part", bound=IConstruct)


@jsii.implements(ITaggableV2)
class SettledResource(Resource):
    """Declares a kind's properties to the stack's provider, after checking them against the kind's model."""

    _model: ClassVar[type[ResourceModel]]
    _arn_attribute: ClassVar[str]
    _check_removal: ClassVar[Callable[[Scope], Sequence[Grant]]]
    _late_attributes: ClassVar[tuple[str, ...]] = ()
    """Those that the resource may not have until it is ready."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        tags: Mapping[str, str] | None,
        prune_tags: bool,
        ignore_changes: Sequence[str] | None,
        removal_policy: RemovalPolicy | None,
        timeout: Duration | None,
        adopt: str | None,
        moved_from: str | None,
        allow_replacement_of: str | None,
        extra_create_members: Mapping[str, Any] | None,
    ) -> None:
        super().__init__(scope, id)
        self._identity = Identity(self, moved_from)
        self._provider = Provider.of(scope)
        if removal_policy is RemovalPolicy.SNAPSHOT or not isinstance(removal_policy, RemovalPolicy | None):
            allowed = "DESTROY, RETAIN or RETAIN_ON_UPDATE_OR_DELETE of RemovalPolicy"
            raise self._invalid(f"removal_policy is {removal_policy!r}, but must be {allowed}")
        if not isinstance(tags, Mapping | None):
            raise self._invalid(f"tags is {abbreviate(repr(tags))}, but must be a mapping, such as {{'team': 'web'}}")
        self._removal_policy = removal_policy
        self._values: dict[str, Any] = {
            "tags": tags,
            "prune_tags": prune_tags,
            "ignore_changes": None if ignore_changes in ([], ()) else ignore_changes,
            "timeout": self._whole(timeout, "timeout"),
            "adopt": adopt,
            "allow_replacement_of": allow_replacement_of,
            "extra_create_members": extra_create_members,
        }
        self._prerequisites: list[IDependable] = []
        self._needs_more_than_policies = False
        self._parts: list[IConstruct] = []
        self._attributes: dict[str, str] = {}
        self._marker: CfnResource | None = None

    @property
    def cdk_tag_manager(self) -> TagManager:
        """The tag manager that collects tags from the `tags` prop and `Tags.of()`. Stack tags are added at synth."""
        return self._tag_manager

    def grant(self, grantee: iam.IGrantable, *actions: str) -> iam.Grant:
        """Allow `grantee` to perform the given IAM actions on this resource.

        Args:
            grantee: The role, user or construct that gets the permission.
            *actions: The IAM actions to allow, each with its service prefix.
        """
        return iam.Grant.add_to_principal(
            grantee=grantee, actions=list(actions), resource_arns=[self._attribute(self._arn_attribute)]
        )

    def _declare(self, **values: Any) -> None:
        """Make the custom resource. A constructor calls this once, last."""
        self._values.update(values)
        wire = self._checked_wire()
        self._permit("adopt", self._values["adopt"])
        self._tag_manager = InheritingTagManager(self._model.type_name, self._values["tags"] or {}, self._provider.tags)
        declared = {**wire, "Tags": self._tag_manager.rendered_tags}
        timeout = _seconds(self._values["timeout"])
        envelope = {**self._provider.envelope, "ServiceTimeout": service_timeout(timeout)}
        if hours := continuations_for(timeout):
            envelope[protocol.CONTINUATIONS_KEY] = hours
        self._resource = MirroredResource(self, self._model.type_name, {**envelope, **declared}, self._follow_override)
        self._resource.add_metadata(METADATA_KEY, declared)
        if self._removal_policy:
            self._resource.apply_removal_policy(self._removal_policy)
        first = (self._provider.waiter_policy, self._provider.removal_check.resource)
        self._resource.node.add_dependency(*first, *self._prerequisites)
        self._continuations = add_chain(self, self._resource, hours, self._provider.envelope, self._late_attributes)
        self._provider.serve(self)
        self._identity.pin()

    def _amend(self, **values: Any) -> None:
        """Change properties after the constructor."""
        self._values.update(values)
        wire = self._checked_wire()
        for name in map(wire_name, values):
            self._resource.override(name, wire[name])

    def _follow_override(self, key: str, value: Any) -> None:
        """Do for an overridden property what the constructor does for the prop."""
        if key == self._model.timeout.wire_name:
            self._resource.add_override("Properties.ServiceTimeout", service_timeout(_seconds(value)))
        for one in self._model.fields.values():
            if one.wire_name == key:
                self._permit(one.name, one.default if value is None else False if value == "false" else value)
                if one.name in self._model.explicit_true_flags and value in (True, "true"):
                    self._amend(**{self._model.explicit_true_flags[one.name]: True})

    def _with_confirmation(self, field: str, value: bool | None) -> dict[str, Any]:
        """The values for a prop whose default the template has as True. See `ResourceModel.confirmed_by`."""
        return {field: True if value is None else value, self._model.explicit_true_flags[field]: value or None}

    def _removal_check_grants(self) -> Sequence[Grant]:
        return type(self)._check_removal(self._provider.scope)

    def _permit(self, field: str, value: Any) -> None:
        """Give the provider the permissions that this value of a field calls for. A kind adds its own fields."""
        if field == "adopt" and value is not None:
            self._allow("Adoption", protocol.adoption_grants(self._provider.scope))

    def _allow(self, policy: str, grants: Sequence[Grant]) -> None:
        """Give the provider permissions that last for as long as this resource does."""
        self._needs(self._provider.permissions.allow(policy, grants, self))

    def _allow_by_name(self, policy: str, grants: Sequence[Grant]) -> None:
        """For grants on this resource's own roles, secrets or keys, which its Delete must not need."""
        self._needs(self._provider.permissions.allow(policy, grants, self, by_name=True))

    def _needs(self, prerequisite: IDependable) -> None:
        self._needs_more_than_policies |= not isinstance(prerequisite, Policy) or prerequisite.is_managed
        if "_resource" in vars(self):
            self._resource.node.add_dependency(prerequisite)
        elif prerequisite not in self._prerequisites:
            self._prerequisites.append(prerequisite)

    def _new_role(self, id: str, service: str, policy: str) -> iam.Role:
        """A role of our own that a service assumes, with one of AWS's managed policies."""
        principal, managed = iam.ServicePrincipal(service), iam.ManagedPolicy.from_aws_managed_policy_name(policy)
        return self._own(iam.Role(self, id, assumed_by=principal, managed_policies=[managed]))

    def _own(self, part: Part) -> Part:
        """Note a part that the resource cannot run without, so that it is retained with the resource."""
        self._parts.append(part)
        return part

    def _attribute(self, name: str) -> str:
        if not self._attributes:
            for source in (self._resource, *self._continuations[-1:]):
                _refer_strongly(source)
        if name not in self._attributes:
            is_late = self._continuations and name in self._late_attributes
            source = self._continuations[-1] if is_late else self._resource
            self._attributes[name] = Token.as_string(source.get_att(name))
        return self._attributes[name]

    def _forbid(self, switches: Sequence[RestrictedAction]) -> None:
        forbidden = sorted({*self._values.get("forbidden", []), *map(str, switches)})
        if forbidden:
            self._amend(forbidden=forbidden)

    def _invalid(self, problem: object) -> InvalidProps:
        return InvalidProps(f"{self.node.path}: {problem}")

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """Put this construct's path in front of errors from code that does not know it."""
        try:
            yield
        except (Invalid, InvalidProps) as problem:
            raise self._invalid(problem) from None

    def _warn(self, found: Iterable[tuple[str, str]]) -> None:
        """Each text comes with the id by which an app acknowledges it."""
        for id, text in found:
            Annotations.of(self).add_warning_v2(f"cdk-settle:{id}", text)

    def _expect(self, **props: tuple[Any, Any]) -> None:
        """Check the types of props that are objects, each given as (value, type)."""
        with self._naming_errors():
            for prop, (value, expected) in props.items():
                check_type(prop, value, expected)

    def _whole(self, duration: Duration | None, prop: str, unit: str = "seconds") -> Any:
        """A duration as a number, which the model then checks."""
        with self._naming_errors():
            return getattr(conversions, unit)(duration, prop)

    def _checked_wire(self) -> dict[str, Any]:
        wire = self._model.encode(self._values)
        # One token would make the whole of its text unknown.
        extra = {self._model.extra_create_members.wire_name: self._values["extra_create_members"]}
        with self._naming_errors():
            self._model.decode(masked(wire | extra))
        return wire

    @cached_property
    def _options(self) -> ICfnResourceOptions:
        return self._resource.cfn_options

    @property
    def _condition(self) -> str | None:
        return condition_in(self.stack, self._options)

    @property
    def _digest(self) -> str:
        model, wire = self._model, self._model.encode(self._values)
        names = (model.name_field, *model.auto_termination_fields)
        fields = (one for one in model.fields.values() if one.may_replace or one.name in names)
        plain = masked([wire.get(one.wire_name) for one in fields])
        return short_hash(json.dumps(plain, sort_keys=True, default=lambda _: None), length=8)

    def _finish(self) -> tuple[list[str], Values]:
        """The problems that show only at the end of synth, and the properties as the template has them."""
        # Only now, so that MissingRemovalPolicies finds it missing.
        if not self._removal_policy:
            self._provider.destroy_by_default(self._resource)
        note_retention(self._resource, self._options)
        if self._parts:
            retain_with(self._options, self._parts)
        if self._needs_more_than_policies:
            sort_dependencies(self._resource)
        wire = self._model.encode({**self._values, "tags": self._tag_manager.as_rendered})
        checkable = masked(wire)
        resolved = wire if is_known(checkable) else self.stack.resolve(wire)
        values = self._values
        problems: list[str] = []
        if self._resource.overrides:
            changed = overrides.resolved(self._resource)
            resolved = overrides.merged(resolved, changed)
            checkable = masked(resolved)
            problems += overrides.unread_keys(self._model, resolved, changed)
            effective = self._model.decode_leniently(checkable)
            touched = (one.name for one in self._model.fields.values() if one.wire_name in changed)
            values = values | {name: effective[name] for name in touched if is_known(effective[name])}
        problems += [
            *final_checks.against_strict_profile(values),
            *final_checks.undeliverable(self._model, resolved),
            *name_problems(self._resource, self._model, values),
        ]
        if too_long := missing_continuations_error(_seconds(values["timeout"]), len(self._continuations)):
            problems.append(too_long)
        try:
            self._model.decode(checkable)
        except Invalid as problem:
            problems.append(str(problem))
        self._in_template = resolved
        self._as_written = replacement_marker.as_written(self._model, resolved)
        self._finish_parts()
        return [str(self._invalid(problem)) for problem in problems], resolved

    def _finish_parts(self) -> None:
        """For what a kind can settle only once aspects have run."""

    def _mark(self) -> None:
        id = replacement_marker.marker_id(self._as_written, self._also_replacing())
        if self._marker is None:  # An app can be synthesized twice.
            self._marker = replacement_marker.add_marker(self, id)
            self._identity.pin(self._marker)

    def _also_replacing(self) -> object:
        """Whatever else in the template replaces the resource when it changes, though no property shows it."""
        return None


def _seconds(timeout: Any) -> int:
    """A timeout that is not known at synth can be an hour at most."""
    return int(timeout) if isinstance(timeout, int | float) and not is_token(timeout) else MAX_SERVICE_TIMEOUT


def _refer_strongly(resource: CfnResource) -> None:
    """A weak reference would let a replacement delete the old resource from under another stack's services."""
    # In a CDK without this choice, every reference is strong.
    strength = getattr(aws_cdk, "ReferenceStrength", None)
    if strength and (apply_strength := getattr(resource, "apply_cross_stack_reference_strength", None)):
        apply_strength(strength.STRONG)
