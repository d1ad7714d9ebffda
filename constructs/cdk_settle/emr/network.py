"""The subnets and security groups of an EMR cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aws_cdk import Aws, CfnResource, Tags
from aws_cdk import aws_ec2 as ec2

from cdk_settle_handlers.emr.spec import MANAGED_POLICY_TAG
from cdk_settle_handlers.engine.markers import STACK

from ..core.network import StableSecurityGroup, select_subnets
from ..core.resource import SettledResource

_SERVICE_PORT = 9443


@dataclass(frozen=True)
class Network:
    subnets: Sequence[ec2.ISubnet]
    """Empty where EMR chooses one in the default VPC."""
    primary: ec2.ISecurityGroup
    core: ec2.ISecurityGroup
    service_access: ec2.ISecurityGroup | None
    owns_groups: bool

    @property
    def managed_groups(self) -> list[ec2.ISecurityGroup]:
        return [group for group in (self.primary, self.core, self.service_access) if group]

    def values(self) -> dict[str, Any]:
        return {
            "subnets": [subnet.subnet_id for subnet in self.subnets] or None,
            "primary_security_group": self.primary.security_group_id,
            "core_security_group": self.core.security_group_id,
            "service_access_security_group": self.service_access and self.service_access.security_group_id,
            "owns_security_groups": self.owns_groups,
        }


def build_network(
    cluster: SettledResource,
    vpc: ec2.IVpc | None,
    selection: ec2.SubnetSelection | None,
    given: tuple[ec2.ISecurityGroup | None, ec2.ISecurityGroup | None, ec2.ISecurityGroup | None],
    *,
    fleets: bool,
) -> Network:
    subnets, is_private = _subnets(cluster, vpc, selection, fleets)
    primary, core, service_access = given
    if primary and core:
        # With a group of ours among them, EMR would add a rule to theirs that keeps ours from being deleted.
        if is_private and not service_access:
            raise cluster._invalid(
                "primary_security_group and core_security_group are given for a private subnet, where EMR also "
                "needs a service_access_security_group: give all three, or none"
            )
        return Network(subnets, primary, core, service_access, owns_groups=False)
    if any(given):
        raise cluster._invalid(
            "primary_security_group and core_security_group must be given together, and with them any "
            "service_access_security_group: give them all, or none"
        )
    primary, core = _group(cluster, "PrimarySecurityGroup", vpc), _group(cluster, "CoreSecurityGroup", vpc)
    if is_private:
        service_access = _group(cluster, "ServiceAccessSecurityGroup", vpc)
        # EMR adds its other rules itself, but refuses to launch without this one.
        service_access.add_ingress_rule(primary, ec2.Port.tcp(_SERVICE_PORT), "From the primary node to EMR")
        cluster._needs(service_access)
    return Network(subnets, primary, core, service_access, owns_groups=True)


def _subnets(
    cluster: SettledResource, vpc: ec2.IVpc | None, selection: ec2.SubnetSelection | None, fleets: bool
) -> tuple[Sequence[ec2.ISubnet], bool]:
    if vpc is None:
        if selection:
            raise cluster._invalid("vpc_subnets is given, which needs a vpc to select from")
        return [], False
    selected = select_subnets(vpc, selection)
    if not selected.subnets and not selected.is_pending_lookup:
        raise cluster._invalid("vpc_subnets selects no subnet, but must select at least one")
    subnets = selected.subnets if fleets else selected.subnets[:1]
    public = {subnet.subnet_id for subnet in vpc.public_subnets}
    is_private = {subnet.subnet_id not in public for subnet in subnets}
    if len(is_private) > 1:
        raise cluster._invalid("vpc_subnets selects public and private subnets, but EMR needs them all of one kind")
    for subnet in subnets:
        cluster._needs(subnet.internet_connectivity_established)
    # Newer releases reach the service through an endpoint, which the v2 policy lets them make only in a tagged VPC.
    Tags.of(vpc).add(MANAGED_POLICY_TAG, "true", include_resource_types=["AWS::EC2::VPC"])
    return subnets, True in is_private


def _group(cluster: SettledResource, id: str, vpc: ec2.IVpc | None) -> ec2.ISecurityGroup:
    home = vpc or ec2.Vpc.from_vpc_attributes(cluster, f"{id}Vpc", vpc_id="default", availability_zones=["any"])
    group = StableSecurityGroup(cluster, id, identity=cluster._identity, vpc=home)
    if vpc is None and isinstance(resource := group.node.default_child, CfnResource):
        # With neither, CloudFormation makes it in the default VPC, open for outbound traffic.
        resource.add_property_deletion_override("VpcId")
        resource.add_property_deletion_override("SecurityGroupEgress")
    # The handler revokes rules only on groups that carry this.
    Tags.of(group).add(STACK, Aws.STACK_ID)
    return cluster._own(group)
