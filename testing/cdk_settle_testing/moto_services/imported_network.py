"""Creates VPCs, subnets, security groups and launch templates in moto, with the ids that a template refers to."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from cdk_settle_testing.moto_services.moto_backends import MotoBackends

_PLACEHOLDER_VPC_CIDR = "10.255.0.0/16"
_DEFAULT_PLACEHOLDER_VPC_ID = "vpc-00000000000000000"


class ImportedNetwork:
    """Creates network resources in moto with given ids. An `add_` method returns False if the resource exists."""

    def __init__(self, moto: MotoBackends) -> None:
        self.ids: set[str] = set()
        self._moto = moto
        self._latest_vpc: str | None = None
        self._ranges = ipaddress.ip_network(_PLACEHOLDER_VPC_CIDR).subnets(new_prefix=26)

    def add_vpc(self, vpc_id: str) -> bool:
        with self._moto.backend("ec2") as ec2:
            if vpc_id in ec2.vpcs:
                return False
            with self._force_id_that_moto_generates("vpcs.random_vpc_id", vpc_id):
                ec2.create_vpc(_PLACEHOLDER_VPC_CIDR)
        self._latest_vpc = vpc_id
        return True

    def add_subnet(self, subnet_id: str) -> bool:
        with self._moto.backend("ec2") as ec2:
            if any(subnet_id in zone for zone in ec2.subnets.values()):
                return False
            vpc_id, zone = self._last_imported_vpc_id(), ec2.describe_availability_zones()[0].name
            with self._force_id_that_moto_generates("subnets.random_subnet_id", subnet_id):
                ec2.create_subnet(vpc_id, str(next(self._ranges)), availability_zone=zone)
        return True

    def add_security_group(self, group_id: str) -> bool:
        with self._moto.backend("ec2") as ec2:
            if ec2.get_security_group_from_id(group_id):
                return False
            vpc_id = self._last_imported_vpc_id()
            with self._force_id_that_moto_generates("security_groups.random_security_group_id", group_id):
                ec2.create_security_group(f"imported {group_id}", "A placeholder", vpc_id)
        return True

    def add_launch_template(self, id_or_name: str) -> bool:
        with self._moto.backend("ec2") as ec2:
            if id_or_name in (*ec2.launch_templates, *ec2.launch_template_name_to_ids):
                return False
            with self._force_id_that_moto_generates("launch_templates.random_launch_template_id", id_or_name):
                ec2.create_launch_template(id_or_name, "A placeholder", {}, {})
        return True

    def _last_imported_vpc_id(self) -> str:
        """Return the VPC that was imported last, because a template does not say which VPC a subnet or group is in."""
        if self._latest_vpc is None:
            self.add_vpc(_DEFAULT_PLACEHOLDER_VPC_ID)
        return self._latest_vpc or _DEFAULT_PLACEHOLDER_VPC_ID

    @contextmanager
    def _force_id_that_moto_generates(self, generator: str, chosen: str) -> Iterator[None]:
        self._moto.clear_ec2_cache()
        self.ids.add(chosen)
        with patch(f"moto.ec2.models.{generator}", return_value=chosen):
            yield
