"""The network parts that constructs share."""

from __future__ import annotations

from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from .moves import Identity


class StableSecurityGroup(ec2.SecurityGroup):
    """Survives a move, though CDK derives a group's description and the ids of its rules from its path."""

    def __init__(
        self, scope: Construct, id: str, *, identity: Identity, vpc: ec2.IVpc, allow_all_outbound: bool = True
    ) -> None:
        self._identity = identity
        description = f"{identity.path_of(scope)}/{id}"
        super().__init__(scope, id, vpc=vpc, description=description, allow_all_outbound=allow_all_outbound)

    @property
    def unique_id(self) -> str:
        return self._identity.unique_id_of(self)


def select_subnets(vpc: ec2.IVpc, selection: ec2.SubnetSelection | None) -> ec2.SelectedSubnets:
    selection = selection or ec2.SubnetSelection()
    return vpc.select_subnets(
        availability_zones=selection.availability_zones,
        one_per_az=selection.one_per_az,
        subnet_filters=selection.subnet_filters,
        subnet_group_name=selection.subnet_group_name,
        subnets=selection.subnets,
        subnet_type=selection.subnet_type,
    )
