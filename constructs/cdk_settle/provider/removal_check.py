"""The custom resource that refuses an update which would remove a busy or protected resource.

All of the stack's resources depend on it, and its properties change whenever one of them comes, goes or may be
replaced.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import jsii
from aws_cdk import CfnResource, CfnStack, IAnyProducer, IResolveContext, Lazy, RemovalPolicy, Stack
from constructs import Construct, IConstruct

from cdk_settle_handlers.cloudformation import protocol
from cdk_settle_handlers.model import paths

from ..synth.retention import note_retention
from ..synth.stacks import condition_in, root_of
from .ids import frozen
from .tenant import Tenant, only_if

_USERS = {
    ("CfnService", "AWS::ECS::Service"): "cluster",
    ("CfnJobQueue", "AWS::Batch::JobQueue"): "computeEnvironmentOrder[].computeEnvironment",
}
"""By class and type: where a native resource names the cluster or the environments that it runs in."""
_REFERENCE = re.compile(r'"Fn::GetAtt"|"Fn::Sub"|"Ref": "(?!AWS::)')


class RemovalCheck:
    def __init__(
        self, provider: Construct, stack: Stack, envelope: Mapping[str, str], tenants: Sequence[Tenant]
    ) -> None:
        self._stack, self._tenants = stack, tenants
        self._checked_stacks: Sequence[Stack] = ()
        self.launched: list[Tenant] = []
        lazy = {
            protocol.KIND_KEY: lambda: min(one._model.type_name for one in tenants) if tenants else None,
            "Resources": lambda: self._resources,
            "Launched": lambda: self._launched or None,
            "Digests": lambda: self._digests or None,
            "Users": lambda: self._users or None,
            "Stacks": lambda: self._stacks or None,
        }
        properties = {name: Lazy.uncached_any(_Producer(produce)) for name, produce in lazy.items()}
        self.resource = CfnResource(
            provider, "RemovalCheck", type=protocol.REMOVAL_CHECK_TYPE, properties={**envelope, **properties}
        )
        # It holds nothing. The rollback of an upgrade would send its Delete to a function that does not know it.
        self.resource.apply_removal_policy(RemovalPolicy.RETAIN)
        frozen(self.resource, "RemovalCheck")

    def begin_synth(self, checked_stacks: Sequence[Stack]) -> None:
        """`checked_stacks` is empty, unless this check answers for the stacks of its root that have none."""
        self._checked_stacks = checked_stacks
        for name in ("_resources", "_launched", "_digests", "_ids", "_users", "_stacks", "_nodes"):
            vars(self).pop(name, None)

    def finish(self) -> None:
        for nested in (one for one in self._nodes if isinstance(one, CfnStack)) if self._checked_stacks else ():
            note_retention(nested, nested.cfn_options)

    # CDK asks for these after the aspects, which may set conditions, and before it hashes a nested stack's template.

    @cached_property
    def _resources(self) -> list[Any]:
        return self._listed(self._tenants)

    @cached_property
    def _launched(self) -> list[Any]:
        return self._listed(self.launched)

    @cached_property
    def _digests(self) -> dict[str, str]:
        """A stack with one resource needs none, since that one's Update comes before any write."""
        return {self._ids[one]: one._digest for one in self._tenants} if len(self._tenants) > 1 else {}

    @cached_property
    def _ids(self) -> dict[Tenant, str]:
        ids = self._stack.resolve([one._resource.logical_id for one in self._tenants])
        return dict(zip(self._tenants, ids, strict=True))

    def _listed(self, tenants: Sequence[Tenant]) -> list[Any]:
        return [only_if(one._condition, self._ids[one]) for one in sorted(tenants, key=self._ids.__getitem__)]

    @cached_property
    def _users(self) -> list[Any]:
        """One that refers to a resource of the template follows that resource."""
        users = []
        for node in (one for one in self._nodes if type(one).__name__ in dict(_USERS.keys())):
            path = isinstance(node, CfnResource) and _USERS.get((type(node).__name__, node.cfn_resource_type))
            if not (isinstance(node, CfnResource) and path and node.stack is self._stack):
                continue
            member = path.partition("[")[0]
            named = {member: self._stack.resolve(node._cfn_properties.get(member))}
            found = paths.get(named, path) if isinstance(named[member], list) else [named[member]]
            if uses := [one for one in found if one and not _REFERENCE.search(json.dumps(one))]:
                condition = condition_in(self._stack, node.cfn_options)
                users.append(only_if(condition, {"LogicalId": node.logical_id, "Uses": uses}))
        return users

    @cached_property
    def _stacks(self) -> list[Any]:
        return list(self._within(root_of(self._stack), "/", None)) if self._checked_stacks else []

    def _within(self, stack: Stack, path: str, condition: str | None) -> Iterator[Any]:
        role = protocol.CHECKED if stack in self._checked_stacks else protocol.UNCHECKED
        yield only_if(condition, {"Path": path, "Role": role})
        # Python gets a new object each time for what CDK made itself, so constructs are compared by their paths.
        stacks = (one for one in self._nodes if isinstance(one, Stack))
        of_the_app = {resource.node.path: one for one in stacks if (resource := one.nested_stack_resource)}
        resources = (one for one in self._nodes if isinstance(one, CfnStack))
        for nested in (one for one in resources if one.stack.node.path == stack.node.path):
            its_path = f"{path}{stack.resolve(nested.logical_id)}/"
            # A template can use only its own conditions.
            its_condition = condition_in(stack, nested.cfn_options) if stack is self._stack else None
            if nested.node.path in of_the_app:
                yield from self._within(of_the_app[nested.node.path], its_path, its_condition)
            else:
                yield only_if(its_condition, {"Path": its_path, "Role": protocol.FOREIGN})

    @cached_property
    def _nodes(self) -> list[IConstruct]:
        return (root_of(self._stack) if self._checked_stacks else self._stack).node.find_all()


@jsii.implements(IAnyProducer)
class _Producer:
    def __init__(self, produce: Callable[[], Any]) -> None:
        self._produce = produce

    def produce(self, _context: IResolveContext) -> Any:
        return self._produce()
