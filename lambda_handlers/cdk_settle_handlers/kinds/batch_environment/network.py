"""Chooses the subnets and security groups of an environment that uses the default VPC or a launch template's groups."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ...aws.client import paginate, without_empty_params
from ...aws.errors import ignoring_aws_error
from ...model.unknown import is_fully_resolved
from ...runtime.errors import TerminalError, TryLater
from ...runtime.journal_keys import JournalTimerKey
from ...runtime.run import RequestContext
from .model import ComputeEnvironmentModel
from .records import LaunchTemplate
from .rules import EC2, FARGATE

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

_MAX_SUBNETS = 16

_DEFAULT_VPC_LOOKUP_RETRY_TIMER = JournalTimerKey("default VPC")


class SubnetsAndSecurityGroups(NamedTuple):
    subnets: Sequence[str]
    security_groups: Sequence[str]


class DefaultNetworkResolver:
    """Fills in the subnets and security groups that a stack does not declare."""

    def __init__(self, run: RequestContext[ComputeEnvironmentModel]) -> None:
        self._run = run

    def for_new_environment(self, wanted: ComputeEnvironmentModel) -> ComputeEnvironmentModel:
        return self._fill_in_subnets_and_groups(
            wanted, self._default_network_if_needed(wanted), omit_groups_if_unknown=False
        )

    def for_existing_environment(
        self, wanted: ComputeEnvironmentModel, current: ComputeEnvironmentModel
    ) -> ComputeEnvironmentModel:
        """Fill in an existing environment's undeclared subnets and security groups from the default VPC.

        An environment that Batch cannot move keeps its current subnets and groups.
        """
        desired, fallback = (
            self._run.request.desired,
            SubnetsAndSecurityGroups(current.subnets, current.security_groups),
        )
        if not (desired.adopt or desired.cannot_update_instances):
            try:
                fallback = self._default_network_if_needed(wanted)
            except TerminalError:
                # A rollback ignores a failed default VPC lookup, as a failed rollback leaves the stack unusable.
                if not self._run.rolling_back:
                    raise
        return self._fill_in_subnets_and_groups(wanted, fallback, omit_groups_if_unknown=not current.security_groups)

    def _fill_in_subnets_and_groups(
        self, wanted: ComputeEnvironmentModel, fallback: SubnetsAndSecurityGroups, *, omit_groups_if_unknown: bool
    ) -> ComputeEnvironmentModel:
        """Fill in undeclared subnets and security groups, but omit the groups if the launch template has its own.

        If the launch template is not known yet, `omit_groups_if_unknown` decides whether the groups are omitted.
        """
        groups = wanted.security_groups or fallback.security_groups
        if wanted.groups_from_template and (template := wanted.launch_template):
            omit_groups = (
                _launch_template_sets_security_groups(self._run, template)
                if is_fully_resolved(template)
                else omit_groups_if_unknown
            )
            groups = [] if omit_groups else groups
        return wanted.replace(subnets=wanted.subnets or fallback.subnets, security_groups=groups)

    def _default_network_if_needed(self, wanted: ComputeEnvironmentModel) -> SubnetsAndSecurityGroups:
        is_complete = wanted.subnets and (wanted.security_groups or wanted.launch_template)
        return (
            SubnetsAndSecurityGroups([], [])
            if wanted.capacity not in (FARGATE, EC2) or is_complete
            else self._default_vpc_network
        )

    @cached_property
    def _default_vpc_network(self) -> SubnetsAndSecurityGroups:
        return _look_up_default_vpc_network(self._run)


def _look_up_default_vpc_network(run: RequestContext[ComputeEnvironmentModel]) -> SubnetsAndSecurityGroups:
    """Look up the default VPC's network. The result is not stored, because the default VPC can be recreated."""
    ec2: EC2Client = run.aws.client("ec2")
    vpcs = ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]
    problem = "this account has no default VPC in this Region"
    if vpcs:
        in_vpc = {"Name": "vpc-id", "Values": [vpcs[0]["VpcId"]]}
        subnets = paginate(ec2, "describe_subnets", Filters=[in_vpc])
        usable = [subnet for subnet in subnets if subnet.get("State", "available") == "available"]
        # Prefer the default subnets. Others may be private, or in Local Zones, where Fargate does not run.
        usable = [subnet for subnet in usable if subnet.get("DefaultForAz")] or usable
        named_default = {"Name": "group-name", "Values": ["default"]}
        groups = list(paginate(ec2, "describe_security_groups", Filters=[in_vpc, named_default]))
        if usable and groups:
            subnet_ids = sorted(subnet["SubnetId"] for subnet in usable)[:_MAX_SUBNETS]
            return SubnetsAndSecurityGroups(subnet_ids, [groups[0]["GroupId"]])
        problem = f"the default VPC {vpcs[0]['VpcId']} has no available subnet, or no default security group"
    if run.has_waited_less_than(_DEFAULT_VPC_LOOKUP_RETRY_TIMER, 30):
        raise TryLater(problem)
    raise TerminalError(f"no vpc was given, and {problem}. Pass vpc, or create a default VPC.")


def _launch_template_sets_security_groups(
    run: RequestContext[ComputeEnvironmentModel], template: LaunchTemplate
) -> bool:
    """Whether a launch template has security groups or network interfaces, so that Batch must get no groups."""
    which = without_empty_params(LaunchTemplateId=template.id, LaunchTemplateName=template.name)
    # A missing launch template or version is left for Batch to report.
    with ignoring_aws_error(r"^InvalidLaunchTemplate"):
        found = run.aws.client("ec2").describe_launch_template_versions(**which, Versions=[template.version])
        members = ("NetworkInterfaces", "SecurityGroupIds", "SecurityGroups")
        return any(one["LaunchTemplateData"].get(name) for one in found["LaunchTemplateVersions"] for name in members)
    return False
