"""All that ECS, Batch and EMR need to know of EC2 and IAM."""

from dataclasses import dataclass
from typing import Protocol

from cdk_settle_testing.core.records import Doc


@dataclass(frozen=True)
class Subnet:
    vpc_id: str
    zone: str
    public: bool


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
        """With its `Arn`."""

    def subnet(self, subnet_id: str) -> Subnet | None: ...

    def vpc_of_group(self, group_id: str) -> str | None: ...

    def launch_template_versions(self, template_id: str | None, name: str | None) -> int | None:
        """The number of its latest version."""

    def authorize(self, rule: Rule) -> None:
        """Add the rule, unless it is there."""

    def groups_referring_to(self, group_id: str) -> list[str]:
        """The other groups that name this one in a rule."""
