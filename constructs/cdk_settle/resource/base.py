"""The base of the constructs that are backed by a custom resource."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.fields import to_cfn_property_name
from cdk_settle_handlers.model.iam import IamAllowStatement
from cdk_settle_handlers.model.markers import short_hash
from cdk_settle_handlers.model.resource import (
    PROPERTIES_METADATA_KEY,
    REPLACEMENT_HASH_METADATA_KEY,
    ForbiddableAction,
    ResourceModel,
)
from cdk_settle_handlers.model.timeouts import (
    MAX_CUSTOM_RESOURCE_TIMEOUT,
    custom_resource_service_timeout,
    extra_wait_resources_needed,
    too_few_wait_resources_error,
)
from cdk_settle_handlers.model.types import InvalidPropertyValue, ValuesByName
from cdk_settle_handlers.model.unknown import is_fully_resolved
from cdk_settle_handlers.model.wording import truncate_text

from ..props import conversions
from ..props.errors import InvalidProps
from ..props.tokens import is_token, with_unknown_tokens
from ..props.type_checks import check_type
from ..provider.continuations import add_continuations
from ..provider.permissions import ProviderPolicy
from ..provider.provider import Provider
from ..synth.hooks import value_when_rendered
from ..synth.nag_findings import NagReason, NagRule
from ..synth.retention import CfnRemovalPolicies, copy_retention, record_retention
from ..synth.stacks import condition_id
from . import final_checks, overrides
from .name_conflicts import name_problems
from .overrides import OverrideTrackingResource
from .replacement import decode_with_placeholders, replacement_hash
from .stable_ids import StableIds, sort_dependencies
from .tags import InheritingTagManager

AnyConstruct = TypeVar("AnyConstruct", bound=IConstruct)


@jsii.implements(ITaggableV2)
class SettledResource(Resource):
    """Declares one resource to the stack's provider, after checking its props against the model of its kind.

    A subclass sets `_model` and `_arn_attribute`, and ends its constructor with `_create_custom_resource`. The kind
    must be in `KINDS`, from which the provider's grants come.
    """

    _model: ClassVar[type[ResourceModel]]
    _arn_attribute: ClassVar[str]
    _policy_name: ClassVar[str | None] = None
    """The name of the kind's policy within the provider. The default is the end of the resource type's name."""
    _late_attributes: ClassVar[tuple[str, ...]] = ()
    """The attributes that the resource may not have until it is ready."""
    _restricted_props: ClassVar[Mapping[str, ForbiddableAction]] = {}
    """The props that fail at synth under a StrictProfile, each with the switch that forbids the prop."""
    _secret_advice: ClassVar[str] = "Pass the secret's ARN instead, and read the secret where it is used"
    """The advice in the error for a prop that contains a secure dynamic reference."""
    _nag_rules: ClassVar[Sequence[NagRule]] = ()
    _nag_reasons: Sequence[NagReason] = ()
    """The reasons for unavoidable cdk-nag findings within this construct."""
    _nag_policy_reasons: ClassVar[Sequence[NagReason]] = ()
    """The reasons for cdk-nag findings that the kind's grants cause in the provider and in a DriftCheck."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        tags: Mapping[str, str] | None = None,
        prune_tags: bool = False,
        ignore_changes: Sequence[str] | None = None,
        removal_policy: RemovalPolicy | None = None,
        timeout: Duration | None = None,
        adopt: str | None = None,
        moved_from: str | None = None,
        allow_replacement_of: str | None = None,
        extra_create_members: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(scope, id)
        self._stable_ids = StableIds(self, moved_from)
        self._provider = Provider.of(scope)
        if removal_policy is RemovalPolicy.SNAPSHOT or not isinstance(removal_policy, RemovalPolicy | None):
            allowed = "DESTROY, RETAIN or RETAIN_ON_UPDATE_OR_DELETE of RemovalPolicy"
            raise self._props_error(f"removal_policy is {removal_policy!r}, but must be {allowed}")
        if not isinstance(tags, Mapping | None):
            raise self._props_error(
                f"tags is {truncate_text(repr(tags))}, but must be a mapping, such as {{'team': 'web'}}"
            )
        self._removal_policy = removal_policy
        self._values: dict[str, Any] = {
            "tags": tags,
            "prune_tags": prune_tags,
            "ignore_changes": None if ignore_changes in ([], ()) else ignore_changes,
            "timeout": self._duration_as_number(timeout, "timeout"),
            "adopt": adopt,
            "allow_replacement_of": allow_replacement_of,
            "extra_create_members": extra_create_members,
        }
        self._dependencies: list[IDependable] = []
        self._has_movable_dependencies = False
        self._supporting_constructs: list[IConstruct] = []
        self._attributes: dict[str, str] = {}
        self._allow(KINDS[self._model.type_name].grants.base(self._provider.scope))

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

    def _create_custom_resource(self, **values: Any) -> None:
        """Create the custom resource from the values of the model's fields. A constructor calls this method once."""
        self._values.update(values)
        wire, provider = self._checked_properties(), self._provider
        self._allow_for_field("adopt", self._values["adopt"])
        self._tag_manager = InheritingTagManager(self._model.type_name, self._values["tags"] or {}, provider.stack_tags)
        declared = {**wire, "Tags": self._tag_manager.rendered_tags}
        timeout = _timeout_seconds(self._values["timeout"])
        properties = {**provider.request_properties, "ServiceTimeout": custom_resource_service_timeout(timeout)}
        if hours := extra_wait_resources_needed(timeout):
            properties[protocol.EXTENDED_WAIT_COUNT_PROPERTY] = hours
        self._resource = OverrideTrackingResource(self, self._model.type_name, properties | declared, self._on_override)
        self._resource.add_metadata(PROPERTIES_METADATA_KEY, declared)
        if self._removal_policy:
            self._resource.apply_removal_policy(self._removal_policy)
        self._resource.node.add_dependency(provider.waiter_policy, provider.removal_check.resource, *self._dependencies)
        self._continuations = add_continuations(
            self, self._resource, hours, provider.request_properties, self._late_attributes
        )
        provider.add_resource(self)
        self._stable_ids.keep_logical_ids()

    def _update_properties(self, **values: Any) -> None:
        """Change the custom resource's properties after the constructor has created it."""
        self._values.update(values)
        wire = self._checked_properties()
        for name in map(to_cfn_property_name, values):
            self._resource.override(name, wire[name])

    def _on_override(self, key: str, value: Any) -> None:
        """Adjust the provider's grants and the service timeout for an override, as the constructor does for a prop."""
        if key == self._model.timeout.cfn_property_name:
            self._resource.add_override(
                "Properties.ServiceTimeout", custom_resource_service_timeout(_timeout_seconds(value))
            )
        for one in self._model.fields.values():
            if one.cfn_property_name == key:
                self._allow_for_field(one.name, one.default if value is None else False if value == "false" else value)
                if one.name in self._model.explicitly_set_flag_by_field and value in (True, "true"):
                    self._update_properties(**{self._model.explicitly_set_flag_by_field[one.name]: True})

    def _with_explicit_flag(self, field: str, value: bool | None) -> dict[str, Any]:
        """Return a boolean field that defaults to True, and a second field that says if the app set True itself."""
        return {field: True if value is None else value, self._model.explicitly_set_flag_by_field[field]: value or None}

    def _allow_for_field(self, field: str, value: Any) -> None:
        """Give the provider the permissions that a field's value needs. A subclass extends this for its own fields."""
        if field == "adopt" and value is not None:
            self._allow_in_separate_policy("Adoption", protocol.iam_grants_for_adoption(self._provider.scope))

    def _allow(self, grants: Sequence[IamAllowStatement], *, on_named_resources: bool = False) -> None:
        """Add grants to the provider's policy for this kind."""
        self._kind_policy.add(grants, self, on_named_resources=on_named_resources)
        self._add_dependency(self._kind_policy)

    @property
    def _kind_policy(self) -> ProviderPolicy:
        default_name = self._model.type_name.removeprefix("Custom::").removeprefix("Settle")
        return self._provider.permissions.kind_policy(self._policy_name or default_name)

    def _allow_on_named_resources(self, grants: Sequence[IamAllowStatement]) -> None:
        """Add grants on the roles, secrets or keys that the props name. The resource's Delete must not need them."""
        self._allow(grants, on_named_resources=True)

    def _allow_in_separate_policy(self, name: str, grants: Sequence[IamAllowStatement]) -> None:
        """Add optional grants that must outlast this resource, even if others of its kind remain without them."""
        policy = self._provider.permissions.inline_policy(name)
        policy.add(grants, self)
        self._add_dependency(policy)

    def _depend_on(self, dependency: IDependable) -> None:
        self._has_movable_dependencies = True
        self._add_dependency(dependency)

    def _add_dependency(self, dependency: IDependable) -> None:
        if dependency not in self._dependencies:
            self._dependencies.append(dependency)
            if "_resource" in vars(self):
                self._resource.node.add_dependency(dependency)

    def _create_service_role(self, id: str, service: str, policy: str) -> iam.Role:
        """Create a role that an AWS service assumes, with one AWS managed policy."""
        principal, managed = iam.ServicePrincipal(service), iam.ManagedPolicy.from_aws_managed_policy_name(policy)
        return self._retain_with_resource(iam.Role(self, id, assumed_by=principal, managed_policies=[managed]))

    def _retain_with_resource(self, part: AnyConstruct) -> AnyConstruct:
        """Register a construct that the resource needs in order to run, so that both are retained together."""
        self._supporting_constructs.append(part)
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

    def _forbid(self, switches: Sequence[ForbiddableAction]) -> None:
        forbidden = sorted({*self._values.get("forbidden", []), *map(str, switches)})
        if forbidden:
            self._update_properties(forbidden=forbidden)

    def _props_error(self, problem: object) -> InvalidProps:
        return InvalidProps(f"{self.node.path}: {problem}")

    @contextmanager
    def _errors_with_path(self) -> Iterator[None]:
        """Prefix validation errors from helper code with this construct's path."""
        try:
            yield
        except (InvalidPropertyValue, InvalidProps) as problem:
            raise self._props_error(problem) from None

    def _warn(self, found: Iterable[tuple[str, str]]) -> None:
        """Add synth warnings. Each is a pair of the id by which an app acknowledges the warning, and the text."""
        for id, text in found:
            Annotations.of(self).add_warning_v2(f"cdk-settle:{id}", text)

    def _check_types(self, **props: tuple[Any, Any]) -> None:
        """Check the types of props. Each keyword argument is a pair of the value and its expected type."""
        with self._errors_with_path():
            for prop, (value, expected) in props.items():
                check_type(prop, value, expected)

    def _duration_as_number(self, duration: Duration | None, prop: str, unit: str = "seconds") -> Any:
        """Convert a duration to a number of seconds or minutes, which the model then checks."""
        with self._errors_with_path():
            return getattr(conversions, unit)(duration, prop)

    def _checked_properties(self) -> dict[str, Any]:
        wire = self._model.encode(self._values)
        # The JSON is checked as a mapping, since one token would make the whole encoded string unknown.
        extra = {self._model.extra_create_members.cfn_property_name: self._values["extra_create_members"]}
        with self._errors_with_path():
            self._model.decode(with_unknown_tokens(wire | extra))
        return wire

    @cached_property
    def _cfn_options(self) -> ICfnResourceOptions:
        return self._resource.cfn_options

    @property
    def _condition(self) -> str | None:
        return condition_id(self._provider.stack, self._cfn_options)

    @property
    def _may_be_renamed_construct(self) -> bool:
        """Where AWS allows duplicate names, a renamed construct would create a second resource without any error."""
        return not self._model.unique_names and self._values["adopt"] is None

    @property
    def _removal_check_digest(self) -> str:
        model, wire = self._model, self._model.encode(self._values)
        names = (model.name_field, *model.auto_termination_fields)
        fields = (one for one in model.fields.values() if one.may_require_replacement or one.name in names)
        literals = with_unknown_tokens([wire.get(one.cfn_property_name) for one in fields])
        return short_hash(json.dumps(literals, sort_keys=True, default=lambda _: None), length=8)

    def _collect_tags(self) -> None:
        self._tag_manager.collect_final_tags()

    def _finish_template(self, *, has_removal_policy: bool) -> None:
        if has_removal_policy:
            policies = CfnRemovalPolicies.read_from(self._cfn_options)
            record_retention(self._resource, policies)
            copy_retention(policies, self._supporting_constructs)
        else:
            # The default comes after aspects, so that CDK's MissingRemovalPolicies aspect finds the policy missing.
            self._resource.apply_removal_policy(RemovalPolicy.DESTROY)
        self._final_properties = self._model.encode({**self._values, "tags": self._tag_manager.final_tags})
        self._has_tokens = not is_fully_resolved(with_unknown_tokens(self._final_properties))
        is_literal = not (self._has_tokens or self._resource.overrides)
        digest = self._replacement_hash() if is_literal else value_when_rendered(self._replacement_hash)
        self._resource.add_metadata(REPLACEMENT_HASH_METADATA_KEY, digest)
        self._finish_related_resources()

    def _finish_related_resources(self) -> None:
        """A subclass makes the template changes here that depend on what aspects have done."""

    def _sort_dependencies(self) -> None:
        if self._has_movable_dependencies:
            sort_dependencies(self._resource)

    @property
    def _template_properties(self) -> ValuesByName:
        wire: ValuesByName = self.stack.resolve(self._final_properties) if self._has_tokens else self._final_properties
        changed = overrides.resolve_overrides(self._resource)
        return overrides.merge_overrides(wire, changed) if changed else wire

    @property
    def _template_declaration(self) -> ResourceModel:
        return decode_with_placeholders(self._model, self._template_properties)

    def _replacement_hash(self) -> str:
        return replacement_hash(self._template_declaration, self._other_replacement_inputs())

    def _other_replacement_inputs(self) -> object:
        """The template values outside this resource's properties whose change also replaces the resource."""
        return None

    def _validate(self, properties: ValuesByName) -> list[str]:
        values, checkable = self._values, with_unknown_tokens(self._final_properties)
        problems: list[str] = []
        if changed := overrides.resolve_overrides(self._resource):
            checkable = with_unknown_tokens(properties)
            problems += overrides.unknown_key_problems(self._model, properties, changed)
            effective = self._model.decode_leniently(checkable)
            overridden = (one.name for one in self._model.fields.values() if one.cfn_property_name in changed)
            values = values | {name: effective[name] for name in overridden if is_fully_resolved(effective[name])}
        problems += [
            *final_checks.strict_profile_problems(values, self._restricted_props),
            *final_checks.delivery_problems(self._model, properties, self._secret_advice),
            *name_problems(self._resource, self._model, values),
        ]
        if too_long := too_few_wait_resources_error(_timeout_seconds(values["timeout"]), len(self._continuations)):
            problems.append(too_long)
        try:
            self._model.decode(checkable)
        except InvalidPropertyValue as problem:
            problems.append(str(problem))
        self._warn(self._synth_warnings())
        return [str(self._props_error(problem)) for problem in problems]

    def _synth_warnings(self) -> Iterable[tuple[str, str]]:
        """A subclass gives the id and text of each warning here that depends on the final template."""
        return ()


def _timeout_seconds(timeout: Any) -> int:
    """A timeout that is not known at synth is limited to one hour."""
    return int(timeout) if isinstance(timeout, int | float) and not is_token(timeout) else MAX_CUSTOM_RESOURCE_TIMEOUT


def _refer_strongly(resource: CfnResource) -> None:
    """Make other stacks refer to the resource through exports.

    With a weak reference, a replacement could delete the old resource while another stack still uses it.
    """
    # In CDK versions without ReferenceStrength, every reference is strong.
    strength = getattr(aws_cdk, "ReferenceStrength", None)
    if strength and (apply_strength := getattr(resource, "apply_cross_stack_reference_strength", None)):
        apply_strength(strength.STRONG)
