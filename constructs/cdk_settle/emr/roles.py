"""The roles of an EMR cluster, and what AWS's managed policies for them leave out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from aws_cdk import Annotations, CfnDeletionPolicy, Resource, Tags
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from constructs import IConstruct

from cdk_settle_handlers.kinds.emr_cluster.model.cluster import MANAGED_POLICY_TAG

from ..resource.base import SettledResource
from .network import Network

_SERVICE_POLICY = "service-role/AmazonEMRServicePolicy_v2"
_LAUNCH = [
    "ec2:CreateFleet",
    "ec2:CreateLaunchTemplate",
    "ec2:CreateLaunchTemplateVersion",
    "ec2:CreateNetworkInterface",
    "ec2:RunInstances",
]
_MAKE_ENDPOINT = ["ec2:CreateVpcEndpoint", "ec2:ModifyVpcEndpoint"]
_MANAGE_RULES = [f"ec2:{verb}SecurityGroup{way}" for verb in ("Authorize", "Revoke") for way in ("Egress", "Ingress")]


def tag_for_service_policy(network: Network, additional_groups: Sequence[ec2.ISecurityGroup]) -> None:
    """The v2 policy reaches only subnets and groups that carry its tag."""
    for part in (*network.subnets, *network.managed_groups, *additional_groups):
        types = ["AWS::EC2::Subnet", "AWS::EC2::SecurityGroup"]
        Tags.of(part).add(MANAGED_POLICY_TAG, "true", include_resource_types=types)


def make_service_role(cluster: SettledResource) -> iam.IRole:
    return cluster._create_service_role("ServiceRole", "elasticmapreduce.amazonaws.com", _SERVICE_POLICY)


def complete_service_role(
    cluster: SettledResource,
    role: iam.IRole,
    instance_role: iam.IRole,
    network: Network,
    additional_groups: Sequence[ec2.ISecurityGroup],
    *,
    outlasts_tags: bool,
) -> None:
    """`outlasts_tags` is for a retained cluster: the tags go when the construct leaves the app, but the role stays."""
    scope = cluster._provider.scope
    let_emr_pass(role, instance_role, "ec2")
    # Spot can be added to a running cluster, and its first use in an account makes this role.
    spot = scope.service_linked_role("spot")
    statements = [iam.PolicyStatement(actions=spot.actions, resources=spot.resources, conditions=spot.condition)]

    # What is imported cannot be tagged, so it is granted by name. Nor can the subnet that EMR chooses by itself.
    def by_name(part: IConstruct) -> bool:
        return _is_imported(part) or (outlasts_tags and part not in cluster._supporting_constructs)

    def groups(candidates: Sequence[ec2.ISecurityGroup]) -> list[str]:
        return [scope.arn("ec2", f"security-group/{one.security_group_id}") for one in candidates if by_name(one)]

    subnet_ids = [one.subnet_id for one in network.subnets if by_name(one)] if network.subnets else ["*"]
    # What another account shares has that account in its ARN. Its id is unique all the same.
    anyones = replace(scope, account="*") if network.subnets else scope
    untagged = [anyones.arn("ec2", f"subnet/{one}") for one in subnet_ids]
    around_endpoint = []
    if (vpc := network.endpoint_vpc) and network.service_access:
        around_endpoint = [anyones.arn("ec2", f"vpc/{vpc.vpc_id}")] if _is_imported(vpc) else []
        around_endpoint += untagged + groups([network.service_access])
    for actions, resources in (
        (_LAUNCH, untagged + groups([*network.managed_groups, *additional_groups])),
        (_MANAGE_RULES, groups(network.managed_groups)),
        (_MAKE_ENDPOINT, around_endpoint),
    ):
        statements += [iam.PolicyStatement(actions=actions, resources=resources)] if resources else []
    for statement in statements:
        role.add_to_principal_policy(statement)


def warn_if_retained_without_tags(cluster: SettledResource, network: Network, *, is_granted: bool) -> None:
    """Call at the end of synth, since an aspect can set the removal policy."""
    if is_granted or cluster._resource.cfn_options.deletion_policy in (None, CfnDeletionPolicy.DELETE):
        return
    if not all(map(_is_imported, network.subnets)):
        Annotations.of(cluster).add_warning_v2(
            "cdk-settle:retainedClusterNeedsTags",
            "This cluster is retained, but its subnets lose a tag when the construct leaves the app, and without it "
            f"EMR cannot add nodes. To keep it, call Tags.of(vpc).add({MANAGED_POLICY_TAG!r}, 'true').",
        )


def make_auto_scaling_role(cluster: SettledResource) -> iam.IRole:
    services = [
        iam.ServicePrincipal(f"{name}.amazonaws.com") for name in ("elasticmapreduce", "application-autoscaling")
    ]
    policy = iam.ManagedPolicy.from_aws_managed_policy_name("service-role/AmazonElasticMapReduceforAutoScalingRole")
    role = iam.Role(cluster, "AutoScalingRole", assumed_by=iam.CompositePrincipal(*services), managed_policies=[policy])
    return cluster._retain_with_resource(role)


def let_emr_pass(service_role: iam.IRole, role: iam.IRole, service: str) -> None:
    """The managed policy can pass only EMR_EC2_DefaultRole and EMR_AutoScaling_DefaultRole."""
    iam.Grant.add_to_principal(
        grantee=service_role,
        actions=["iam:PassRole"],
        resource_arns=[role.role_arn],
        conditions={"StringLike": {"iam:PassedToService": f"{service}.amazonaws.com*"}},
    )


def let_nodes_assume(step_role: iam.IRole, instance_role: iam.IRole) -> None:
    """The trust policy of an imported role is its owner's to change."""
    actions = ["sts:AssumeRole", "sts:TagSession"]
    iam.Grant.add_to_principal(grantee=instance_role, actions=actions, resource_arns=[step_role.role_arn])
    if isinstance(step_role, iam.Role) and (trust := step_role.assume_role_policy):
        nodes = iam.ArnPrincipal(instance_role.role_arn)
        trust.add_statements(iam.PolicyStatement(actions=actions, principals=[nodes]))


def _is_imported(part: IConstruct) -> bool:
    return not Resource.is_owned_resource(part)
