"""What the nodes may read and write for their logs and files, also after the cluster has been replaced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from aws_cdk import CfnResource, Fn, RemovalPolicy, Stack, Token
from aws_cdk import aws_iam as iam

from cdk_settle_handlers.cloudformation import protocol
from cdk_settle_handlers.model.access import ACTIONS, ARN_SEPARATOR, Access

from . import s3

if TYPE_CHECKING:
    from ..resource.base import SettledResource

_ID = "EarlierAccess"


class NodeAccess:
    """The grants that follow from one cluster's props."""

    def __init__(self, role: iam.IRole) -> None:
        self.role = role
        self._granted: dict[Access, list[str]] = {}

    def note(self, sort: Access, arn: str) -> None:
        self._granted.setdefault(sort, []).append(arn)

    def allow_s3(self, sort: Access, uri: str, on_its_key: Sequence[str]) -> bool:
        """False for another scheme, or where the whole URI is a token."""
        if not (allowed := s3.allow(self.role, uri, ACTIONS[sort], on_its_key)):
            return False
        self.note(sort, allowed.objects)
        for key in allowed.keys:
            self.note(Access.KEYS, key)
        return True

    def keep_for_earlier_clusters(self, cluster: SettledResource) -> None:
        """Not for a role of another stack, or one whose policies the app may not change."""
        if not self._granted or Stack.of(self.role) is not cluster.stack:
            return
        # Python cannot give an imported role to CDK as a scope.
        if policy := next((child for child in self.role.node.children if isinstance(child, iam.Policy)), None):
            existing = policy.node.try_find_child(_ID)
            resource = existing if isinstance(existing, _EarlierAccess) else _EarlierAccess(policy, self.role, cluster)
            resource.add(cluster, self._granted)
            cluster._stable_ids.keep_logical_ids()


class _EarlierAccess(CfnResource):
    """One for a role. Its attributes are what that role's running clusters use, and the app no longer grants."""

    def __init__(self, policy: iam.Policy, role: iam.IRole, cluster: SettledResource) -> None:
        provider = cluster._provider
        properties = {**provider.request_properties, protocol.KIND_KEY: cluster._model.type_name}
        super().__init__(policy, _ID, type=protocol.EARLIER_ACCESS_TYPE, properties=properties)
        # It holds nothing. The rollback of an upgrade would send its Delete to a function that does not know it.
        self.apply_removal_policy(RemovalPolicy.RETAIN)
        self.node.add_dependency(provider.waiter_policy)
        self._lists: dict[str, list[str]] = {}
        for sort, actions in ACTIONS.items():
            arns = Fn.split(ARN_SEPARATOR, Token.as_string(self.get_att(sort.value)))
            # CDK does not merge a statement that has an id, and could not merge a list that it cannot see.
            role.add_to_principal_policy(iam.PolicyStatement(sid=f"Earlier{sort}", actions=actions, resources=arns))

    def add(self, cluster: SettledResource, granted: dict[Access, list[str]]) -> None:
        additions = {"Clusters": [cluster._resource.logical_id], **{sort.value: arns for sort, arns in granted.items()}}
        for name, more in additions.items():
            self._lists[name] = list(dict.fromkeys([*self._lists.get(name, []), *more]))
            self.add_property_override(name, self._lists[name])
