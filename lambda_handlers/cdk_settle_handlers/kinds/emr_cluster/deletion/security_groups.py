"""Frees the stack's security groups of the rules by which EMR has them refer to each other."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ....aws.client import chunks, paginate, without_empty
from ....aws.errors import ignoring
from ....model import api
from ....model.markers import STACK
from ....model.resource import MOVED_STACKS_CONTEXT
from ....runtime.live import Live
from ....runtime.run import Run
from ..model.cluster import EmrClusterModel
from ..reading.listing import Directory

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

_LOGICAL_ID = "aws:cloudformation:logical-id"
_CLUSTER_ID = "aws:elasticmapreduce:job-flow-id"
_NOT_TERMINATED = ["pending", "running", "shutting-down", "stopping", "stopped"]
_DIRECTIONS = {"ingress": "IpPermissions", "egress": "IpPermissionsEgress"}


@dataclass(frozen=True)
class _Rule:
    group: str
    direction: str
    peer: str
    traffic: Mapping[str, Any]


def stack_move(run: Run[EmrClusterModel], cluster: Live) -> str | None:
    """If the cluster's groups were made anew only because the stack's path changed: that, and how to avoid it."""
    desired = run.request.desired
    old, new = api.read(EmrClusterModel, cluster.described).primary_security_group, desired.primary_security_group
    if not (desired.owns_security_groups and old and new) or old == new:
        return None
    found = run.aws.client("ec2").describe_security_groups(Filters=[{"Name": "group-id", "Values": [old, new]}])
    groups = {group["GroupId"]: group for group in found["SecurityGroups"]}
    if len(groups) < 2 or groups[old].get("VpcId") != groups[new].get("VpcId"):
        return None
    # A group's description is its construct path, and ends as its logical id says, which a stack's move keeps.
    was, now = (groups[one]["Description"].split("/") for one in (old, new))
    logical_ids = {tag["Value"] for one in groups.values() for tag in one.get("Tags", []) if tag["Key"] == _LOGICAL_ID}
    if len(logical_ids) != 1 or was == now or was[-1] != "PrimarySecurityGroup":
        return None
    while len(was) > 1 and len(now) > 1 and was[-1] == now[-1]:
        was, now = was[:-1], now[:-1]
    moved = json.dumps({"/".join(now): "/".join(was)})
    return f"only the stack's path has changed. Set the context {MOVED_STACKS_CONTEXT} to {moved} to keep the cluster"


class OwnGroups:
    def __init__(self, run: Run[EmrClusterModel]) -> None:
        self._ec2: EC2Client = run.aws.client("ec2")
        self._ids = ids = run.request.desired.managed_security_groups
        # A filter, since asking by id fails as soon as one group is gone.
        groups = self._ec2.describe_security_groups(Filters=[{"Name": "group-id", "Values": ids}])["SecurityGroups"]
        ours = {"Key": STACK, "Value": run.request.owner.stack_id}
        rules = (rule for group in groups if ours in group.get("Tags", []) for rule in _added_by_emr(group))
        self._rules = [rule for rule in rules if rule.peer in ids]

    @property
    def are_tangled(self) -> bool:
        return bool(self._rules)

    def possible_users(self, directory: Directory) -> Iterator[str]:
        """The ids of the clusters that have nodes in the groups, and of those too new to have nodes anywhere."""
        # In this order, a cluster that gets its first node meanwhile is found one way or the other.
        starting = list(directory.starting())
        placed = {one for ids in chunks(starting, 200) for one in self._clusters_of(f"tag:{_CLUSTER_ID}", ids)}
        yield from self._clusters_of("instance.group-id", self._ids)
        yield from (one for one in starting if one not in placed)

    def _clusters_of(self, filter_name: str, values: Sequence[str]) -> Iterator[str]:
        """Each cluster that has such an instance, once. Pages are fetched only as far as they are read."""
        wanted = {filter_name: list(values), "tag-key": [_CLUSTER_ID], "instance-state-name": _NOT_TERMINATED}
        filters = [{"Name": name, "Values": accepted} for name, accepted in wanted.items()]
        seen = set()
        for found in paginate(self._ec2, "describe_instances", Filters=filters, MaxResults=200):
            for tag in (tag for instance in found["Instances"] for tag in instance["Tags"]):
                if tag["Key"] == _CLUSTER_ID and tag["Value"] not in seen:
                    seen.add(tag["Value"])
                    yield tag["Value"]

    def spare_rules_of(self, cluster: Live) -> bool:
        """Leave the rules between groups that this cluster uses. False if there are none."""
        used = set(api.read(EmrClusterModel, cluster.described).managed_security_groups)
        unneeded = [rule for rule in self._rules if not {rule.group, rule.peer} <= used]
        spared, self._rules = len(unneeded) < len(self._rules), unneeded
        return spared

    def untangle(self) -> None:
        permissions: dict[tuple[str, str], list[Any]] = {}
        for rule in self._rules:
            permission = {**rule.traffic, "UserIdGroupPairs": [{"GroupId": rule.peer}]}
            permissions.setdefault((rule.group, rule.direction), []).append(permission)
        for (group, direction), listed in permissions.items():
            with ignoring(r"^Invalid(Permission|Group)\.NotFound"):
                getattr(self._ec2, f"revoke_security_group_{direction}")(GroupId=group, IpPermissions=listed)


def _added_by_emr(group: Mapping[str, Any]) -> Iterator[_Rule]:
    """Rules that CDK declares have a description, and CloudFormation removes those itself."""
    for direction, field in _DIRECTIONS.items():
        for permission in group.get(field, []):
            traffic = without_empty(**{key: permission.get(key) for key in ("IpProtocol", "FromPort", "ToPort")})
            for pair in permission.get("UserIdGroupPairs", []):
                if not pair.get("Description"):
                    yield _Rule(group["GroupId"], direction, pair.get("GroupId", ""), traffic)
