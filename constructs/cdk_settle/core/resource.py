"""The base of the constructs that are backed by a custom resource."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import aws_cdk
import jsii
from aws_cdk import (
    CfnResource,
    Duration,
    IStableAnyProducer,
    ITaggableV2,
    Lazy,
    RemovalPolicy,
    Resource,
    TagManager,
    TagType,
    Token,
)
from aws_cdk import aws_iam as iam
from constructs import Construct, IConstruct, IDependable

from cdk_settle_handlers.cloudformation import protocol
from cdk_settle_handlers.engine.common import MAX_SERVICE_TIMEOUT, Switch, service_timeout
from cdk_settle_handlers.engine.grants import Grant
from cdk_settle_handlers.engine.schema import Invalid, abbreviate, is_known, wire_name
from cdk_settle_handlers.engine.spec import METADATA_KEY, Spec

from ..provider.limits import MAX_PROPERTY_BYTES
from ..provider.provider import Provider
from .errors import InvalidProps
from .moves import Identity, sort_dependencies
from .retention import retain_with
from .tokens import SECURE_REFERENCE, is_token, masked

Part = TypeVar("Part", bound=IConstruct)

_REFUSED_AT_SYNTH = {
    Switch.ADOPTION: ("adopt", "adoption"),
    Switch.DRAINING: ("delete_job_queues", "forced draining"),
    Switch.RESTORING_ROLES: ("restore_service_role", "restoring roles"),
}


def _is_a(value: Any, expected: type) -> bool:
    if not getattr(expected, "_is_protocol", False):
        return isinstance(value, expected)
    # isinstance cannot check a CDK interface, and an imported resource throws for attributes that it was not given.
    # The first one that the interface declares is enough to tell it from an id, an ARN or another resource.
    first = next(name for name, member in vars(expected).items() if isinstance(member, property))
    return hasattr(type(value), first) or hasattr(value, first)  # Asking the class saves a round trip to Node.


@jsii.implements(IStableAnyProducer)
class _Later:
    def __init__(self, produce: Callable[[], Any]) -> None:
        self._produce = produce

    def produce(self) -> Any:
        return self._produce()


@jsii.implements(ITaggableV2)
class SettledResource(Resource):
    """Declares a kind's properties to the stack's provider, after checking them against the kind's spec."""

    _spec: ClassVar[Spec]
    _arn_attribute: ClassVar[str]

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        tags: Mapping[str, str] | None,
        prune_tags: bool,
        removal_policy: RemovalPolicy | None,
        timeout: Duration | None,
        adopt: str | None,
        moved_from: str | None,
    ) -> None:
        super().__init__(scope, id)
        self._identity = Identity(self, moved_from)
        self._provider = Provider.of(scope)
        if removal_policy is RemovalPolicy.SNAPSHOT or not isinstance(removal_policy, RemovalPolicy | None):
            allowed = "DESTROY, RETAIN or RETAIN_ON_UPDATE_OR_DELETE of RemovalPolicy"
            raise self._invalid(f"removal_policy is {removal_policy!r}, but must be {allowed}")
        if not isinstance(tags, Mapping | None):
            raise self._invalid(f"tags is {abbreviate(repr(tags))}, but must be a mapping, such as {{'team': 'web'}}")
        self._removal_policy = removal_policy or RemovalPolicy.DESTROY
        self._values: dict[str, Any] = {
            "tags": tags,
            "prune_tags": prune_tags,
            "timeout": self._whole(timeout, "timeout"),
            "adopt": adopt,
        }
        self._prerequisites: list[IDependable] = []
        self._needs_more_than_policies = False
        self._parts: list[IConstruct] = []
        self._attributes: dict[str, str] = {}

    @property
    def cdk_tag_manager(self) -> TagManager:
        """Collects the `tags` prop and `Tags.of()`. The stack's tags are added at synth."""
        return self._tag_manager

    def grant(self, grantee: iam.IGrantable, *actions: str) -> iam.Grant:
        """Allow these IAM actions on this resource."""
        return iam.Grant.add_to_principal(
            grantee=grantee, actions=list(actions), resource_arns=[self._attribute(self._arn_attribute)]
        )

    def _declare(self, **values: Any) -> None:
        """Make the custom resource. A constructor calls this once, last."""
        self._values.update(values)
        wire = self._checked_wire()
        if self._values["adopt"] is not None:
            self._allow("Adoption", protocol.adoption_grants(self._provider.scope))
        self._tag_manager = TagManager(TagType.MAP, self._spec.type_name, dict(self._values["tags"] or {}) or None)
        self._lazy_tags = Lazy.any(_Later(lambda: self._spec.encode({"tags": self._all_tags or None}).get("Tags")))
        declared = {**wire, "Tags": self._lazy_tags}
        timeout = self._values["timeout"]
        waits = MAX_SERVICE_TIMEOUT if timeout is None or is_token(timeout) else service_timeout(timeout)
        self._resource = CfnResource(
            self,
            "Resource",
            type=self._spec.type_name,
            properties={**self._provider.envelope, "ServiceTimeout": waits, **declared},
        )
        self._resource.add_metadata(METADATA_KEY, declared)
        self._resource.apply_removal_policy(self._removal_policy)
        self._resource.node.add_dependency(self._provider.waiter_policy, *self._prerequisites)
        for part in self._parts:
            retain_with(self._resource, part)
        self._provider.at_end_of_synth(self._finish)
        self._identity.pin()

    def _amend(self, **values: Any) -> None:
        """Change properties after the constructor."""
        self._values.update(values)
        wire = self._checked_wire()
        for name in map(wire_name, values):
            self._resource.add_property_override(name, wire[name])
        self._resource.add_metadata(METADATA_KEY, {**wire, "Tags": self._lazy_tags})

    def _allow(self, policy: str, grants: Sequence[Grant]) -> None:
        """Give the provider permissions that last for as long as this resource does."""
        self._needs(self._provider.allow(policy, grants))

    def _needs(self, prerequisite: IDependable) -> None:
        self._needs_more_than_policies |= not isinstance(prerequisite, iam.CfnPolicy)
        if "_resource" in vars(self):
            self._resource.node.add_dependency(prerequisite)
        elif prerequisite not in self._prerequisites:
            self._prerequisites.append(prerequisite)

    def _own(self, part: Part) -> Part:
        """Note a role or group that the resource cannot run without, so that it is retained with the resource."""
        self._parts.append(part)
        return part

    def _attribute(self, name: str) -> str:
        # A weak reference would let a replacement delete the old resource from under another stack's services.
        # In a CDK without this choice, every reference is strong.
        strength = getattr(aws_cdk, "ReferenceStrength", None)
        apply_strength = getattr(self._resource, "apply_cross_stack_reference_strength", None)
        if strength and apply_strength and not self._attributes:
            apply_strength(strength.STRONG)
        if name not in self._attributes:
            self._attributes[name] = Token.as_string(self._resource.get_att(name))
        return self._attributes[name]

    def _forbid(self, switches: Sequence[Switch]) -> None:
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

    def _expect(self, **props: tuple[Any, Any]) -> None:
        """Check props that are objects, which the spec never sees. A type in a list stands for a sequence of it."""
        for prop, (value, expected) in props.items():
            if value is None:
                continue
            if isinstance(expected, list):
                fits = isinstance(value, list | tuple) and all(_is_a(item, expected[0]) for item in value)
                wanted = f"a list of {expected[0].__name__}".removesuffix(" of object")
            else:
                fits, wanted = _is_a(value, expected), f"of type {expected.__name__}"
            if not fits:
                raise self._invalid(f"{prop} is {abbreviate(repr(value))}, but must be {wanted}")

    def _whole(self, duration: Duration | None, prop: str, unit: str = "seconds") -> Any:
        """A duration as a number, which the spec then checks."""
        self._expect(**{prop: (duration, Duration)})
        return None if duration is None else getattr(duration, f"to_{unit}")(integral=False)

    def _checked_wire(self) -> dict[str, Any]:
        wire = self._spec.encode(self._values)
        with self._naming_errors():
            self._spec.decode(masked(wire))
        return wire

    @cached_property
    def _all_tags(self) -> dict[str, str]:
        """Only valid at synth, once aspects have run. CloudFormation gives custom resources no stack tags."""
        return {**self._provider.stack_tags, **self._tag_manager.tag_values()}

    def _finish(self) -> tuple[list[str], int]:
        """The problems that show only at the end of synth, and the bytes that this resource adds to the template."""
        if self._needs_more_than_policies:
            sort_dependencies(self._resource)
        wire = self._spec.encode({**self._values, "tags": self._all_tags})
        problems = [
            f"{prop} is {self._values[prop]!r}, but the StrictProfile forbids {what}: remove it, or allow that"
            for switch, (prop, what) in _REFUSED_AT_SYNTH.items()
            if switch in self._values.get("forbidden", []) and self._values.get(prop)
        ]
        checkable = masked(wire)
        try:
            self._spec.decode(checkable)
        except Invalid as problem:
            problems.append(str(problem))
        resolved = wire if is_known(checkable) else self.stack.resolve(wire)
        sizes = {}
        for prop in self._spec.props:
            text = json.dumps(resolved.get(wire_name(prop.name)))
            sizes[prop.label] = len(text)
            if SECURE_REFERENCE.search(text):
                problems.append(
                    f"{prop.label} holds a secure dynamic reference, which CloudFormation does not resolve for a "
                    "custom resource. Pass the secret's ARN instead, call secret.grant_read(cluster), and read it "
                    "on the cluster; in EMR's configurations, a key of the form EMR.secret@<key> takes such an ARN"
                )
        if sum(sizes.values()) > MAX_PROPERTY_BYTES:
            problems.append(
                f"its properties take {sum(sizes.values()):,} bytes, mostly {max(sizes, key=sizes.__getitem__)}, but "
                f"may take at most {MAX_PROPERTY_BYTES:,}: move long texts into files on S3"
            )
        in_template = {"Resources": {"Id": {"Properties": resolved, "Metadata": {METADATA_KEY: resolved}}}}
        return [str(self._invalid(problem)) for problem in problems], len(json.dumps(in_template, indent=1))
