"""The EC2 and IAM resources that other emulated services look up."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from cdk_settle_testing.core.records import Doc


@dataclass(frozen=True)
class Subnet:
    vpc_id: str
    zone: str
    public: bool | None
    """None if its routes are not known."""
    owner: str | None = None
    """The account that shares it with this one, if it is another's."""


@dataclass(frozen=True)
class Rule:
    """A security group rule that lets `peer` in, or lets `group` out to it."""

    group: str
    peer: str
    ports: tuple[int, int] = (0, 65535)
    egress: bool = False


class Neighbours(Protocol):
    """A look-up returns None for what does not exist. Roles and profiles may carry `MadeAt`, in epoch seconds."""

    def role(self, name: str) -> Doc | None:
        """With its `Arn`."""

    def instance_profile(self, name: str) -> Doc | None:
        """With its `Arn` and `RoleArns`."""

    def subnet(self, subnet_id: str) -> Subnet | None: ...

    def are_one_network(self, vpc_ids: Collection[str]) -> bool: ...

    def vpc_of_group(self, group_id: str) -> str | None: ...

    def launch_template_versions(self, template_id: str | None, name: str | None) -> int | None:
        """The number of its latest version."""

    def endpoint(self, vpc_id: str, service: str) -> str | None:
        """The id of the VPC's endpoint whose service's name ends so."""

    def tags(self, resource_id: str) -> dict[str, str]:
        """Of a resource of EC2."""

    def share(self, subnet_id: str, owner: str) -> None: ...

    def public_ports(self, group_id: str) -> list[tuple[int, int]]:
        """The ranges that the group opens to any address."""

    def allows(self, rule: Rule) -> bool: ...

    def launch_template_data(self, template_id: str | None, name: str | None, version: str) -> Doc | None:
        """What it launches. The version is a number, $Default or $Latest."""

    def authorize(self, rule: Rule) -> None:
        """Add the rule, unless it is there."""

    def groups_referring_to(self, group_id: str) -> list[str]:
        """The other groups that name this one in a rule."""
