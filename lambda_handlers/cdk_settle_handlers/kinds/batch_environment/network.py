"""Finds the network of an environment that leaves it to the default VPC, or to its launch template."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...aws.client import paginate, without_empty
from ...aws.errors import ignoring
from ...runtime.errors import TerminalError, TryLater
from ...runtime.journal_keys import TimerKey
from ...runtime.run import Run
from .model import ComputeEnvironmentModel
from .records import LaunchTemplate

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

_MAX_SUBNETS = 16

_DEFAULT_VPC_MISSING = TimerKey("default VPC")


class Network(NamedTuple):
    subnets: Sequence[str]
    security_groups: Sequence[str]


def default_network(run: Run[ComputeEnvironmentModel]) -> Network:
    """Resolved on every step, since the default VPC can be deleted and made again."""
    ec2: EC2Client = run.aws.client("ec2")
    vpcs = ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]
    problem = "this account has no default VPC in this Region"
    if vpcs:
        in_vpc = {"Name": "vpc-id", "Values": [vpcs[0]["VpcId"]]}
        subnets = paginate(ec2, "describe_subnets", Filters=[in_vpc])
        usable = [subnet for subnet in subnets if subnet.get("State", "available") == "available"]
        # Subnets added later may be private, or in Local Zones, where Fargate does not run.
        usable = [subnet for subnet in usable if subnet.get("DefaultForAz")] or usable
        named_default = {"Name": "group-name", "Values": ["default"]}
        groups = list(paginate(ec2, "describe_security_groups", Filters=[in_vpc, named_default]))
        if usable and groups:
            subnet_ids = sorted(subnet["SubnetId"] for subnet in usable)[:_MAX_SUBNETS]
            return Network(subnet_ids, [groups[0]["GroupId"]])
        problem = f"the default VPC {vpcs[0]['VpcId']} has no available subnet, or no default security group"
    if run.has_waited_less_than(_DEFAULT_VPC_MISSING, 30):
        raise TryLater(problem)
    raise TerminalError(f"no vpc was given, and {problem}. Pass vpc, or create a default VPC.")


def has_own_groups(run: Run[ComputeEnvironmentModel], template: LaunchTemplate) -> bool:
    """Batch refuses security groups beside a template's network interfaces, and lets them override its groups."""
    which = without_empty(LaunchTemplateId=template.id, LaunchTemplateName=template.name)
    # Batch says itself that a template or version is missing.
    with ignoring(r"^InvalidLaunchTemplate"):
        found = run.aws.client("ec2").describe_launch_template_versions(**which, Versions=[template.version])
        members = ("NetworkInterfaces", "SecurityGroupIds", "SecurityGroups")
        return any(one["LaunchTemplateData"].get(name) for one in found["LaunchTemplateVersions"] for name in members)
    return False
