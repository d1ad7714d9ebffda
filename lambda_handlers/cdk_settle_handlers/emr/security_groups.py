"""Frees the construct's own security groups of the rules by which EMR has them refer to each other."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..engine.aws import given, ignoring
from ..engine.kind import Live
from ..engine.markers import STACK
from ..engine.run import Run

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

GROUP_PROPS = ("primary_security_group", "core_security_group", "service_access_security_group")
_CLUSTER_FIELDS = ("EmrManagedMasterSecurityGroup", "EmrManagedSlaveSecurityGroup", "ServiceAccessSecurityGroup")


class OwnGroups:
    def __init__(self, run: Run) -> None:
        values = run.request.values
        self._ec2: EC2Client = run.aws.client("ec2")
        self._ids = [values[prop] for prop in GROUP_PROPS if values[prop]]
        # A filter, since asking by id fails as soon as one group is gone.
        groups = self._ec2.describe_security_groups(Filters=[{"Name": "group-id", "Values": self._ids}])
        ours = {"Key": STACK, "Value": run.request.owner.stack_id}
        self._rules = [
            (group["GroupId"], direction, rules)
            for group in groups["SecurityGroups"]
            if ours in group.get("Tags", [])
            for direction, listed in (
                ("ingress", group.get("IpPermissions")),
                ("egress", group.get("IpPermissionsEgress")),
            )
            if (rules := _added_by_emr(listed or [], self._ids))
        ]

    @property
    def are_tangled(self) -> bool:
        return bool(self._rules)

    def are_used_by(self, cluster: Live) -> bool:
        attributes = cluster.described.get("Ec2InstanceAttributes", {})
        return any(attributes.get(field) in self._ids for field in _CLUSTER_FIELDS)

    def untangle(self) -> None:
        for group_id, direction, rules in self._rules:
            with ignoring(r"^Invalid(Permission|Group)\.NotFound"):
                getattr(self._ec2, f"revoke_security_group_{direction}")(GroupId=group_id, IpPermissions=rules)


def _added_by_emr(rules: Iterable[Mapping[str, Any]], group_ids: Collection[str]) -> list[Any]:
    """Rules that CDK declares have a description, and CloudFormation removes those itself."""
    found = []
    for rule in rules:
        pairs = [pair for pair in rule.get("UserIdGroupPairs", []) if not pair.get("Description")]
        if peers := [{"GroupId": pair["GroupId"]} for pair in pairs if pair.get("GroupId") in group_ids]:
            ports = given(FromPort=rule.get("FromPort"), ToPort=rule.get("ToPort"))
            found.append({"IpProtocol": rule["IpProtocol"], **ports, "UserIdGroupPairs": peers})
    return found
