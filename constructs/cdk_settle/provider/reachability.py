"""Checks that a function in a VPC can reach AWS.

If the function cannot respond to CloudFormation, the stack hangs for an hour.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator

from aws_cdk import Annotations, Resource, Stack
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from cdk_settle_handlers.model.iam import IamAllowStatement

from .network import LambdaVpcConfig, vpc_endpoints_by_iam_service_prefix

CFN_RESPONSE_BUCKET_PREFIX = "cloudformation-custom-resource-response-"
_IAM_ACTIONS_WITHOUT_API_CALL = ("iam:PassRole", "iam:CreateServiceLinkedRole")
_HOW_TO_SKIP_NETWORK_CHECK_TEXT = (
    "If the network is set up where this app cannot see it, set check_network=False in ProviderSettings"
)


def vpc_endpoints_for_grants(grants: Collection[IamAllowStatement]) -> list[str]:
    """The VPC endpoints that the given IAM actions need.

    S3 is always needed, since responses to CloudFormation go to an S3 URL.
    """
    actions = (action for grant in grants for action in grant.actions if action not in _IAM_ACTIONS_WITHOUT_API_CALL)
    prefixes = {"s3", *(action.partition(":")[0] for action in actions)}
    return sorted({name for prefix, name in vpc_endpoints_by_iam_service_prefix().items() if prefix in prefixes})


def vpc_reachability_errors(
    owner: Construct, network: LambdaVpcConfig | None, grants: Collection[IamAllowStatement]
) -> Iterator[str]:
    """Yield an error for a network that is certain to fail, and add a warning for a network that synth cannot check."""
    needed = vpc_endpoints_for_grants(grants)
    if network is None:
        _warn_network_not_checked(owner, "A property injector puts this function into a VPC", needed)
        return
    if network.selected.is_pending_lookup:
        return
    if all(map(_blocks_all_egress, network.groups)):
        yield "security_groups allow no outbound traffic, but the function needs TCP port 443. Add such a rule"
    _warn_if_s3_endpoint_policy_blocks_responses(owner, network)
    unrouted = (subnet for subnet in network.selected.subnets if not _has_internet_route(network, subnet))
    missing_in = {subnet: _missing_vpc_endpoints(network, subnet, needed) for subnet in unrouted}
    for subnet, missing in missing_in.items():
        is_public = _is_public_subnet(network, subnet)
        if missing and (is_public or _is_subnet_declared_in_app(subnet)):
            why = "is public, and Lambda gives a function no public address" if is_public else "has no route out"
            yield (
                f"the function could not reach AWS, and the stack would hang: {subnet.node.path} {why}. Choose subnets "
                f"with a NAT gateway in vpc_subnets, or add VPC endpoints for {', '.join(missing)}. "
                f"{_HOW_TO_SKIP_NETWORK_CHECK_TEXT}"
            )
            return
    if missing := sorted({service for services in missing_in.values() for service in services}):
        _warn_network_not_checked(owner, "This function is in imported subnets", missing)


def _has_internet_route(network: LambdaVpcConfig, subnet: ec2.ISubnet) -> bool:
    if not _is_subnet_declared_in_app(subnet):
        # Vpc.from_lookup classifies a subnet as private if the subnet has a route to a NAT gateway.
        return subnet.subnet_id in [one.subnet_id for one in network.vpc.private_subnets]
    return any(
        isinstance(route, ec2.CfnRoute)
        and route.destination_cidr_block == "0.0.0.0/0"
        and not (route.gateway_id and _is_public_subnet(network, subnet))
        and route.route_table_id == subnet.route_table.route_table_id
        for route in subnet.node.root.node.find_all()
    )


def _missing_vpc_endpoints(network: LambdaVpcConfig, subnet: ec2.ISubnet, needed: Collection[str]) -> list[str]:
    served = {
        service for service, endpoint in network.endpoints if _is_endpoint_reachable_from_subnet(endpoint, subnet)
    }
    return [service for service in needed if service not in served]


def _is_endpoint_reachable_from_subnet(endpoint: ec2.CfnVPCEndpoint, subnet: ec2.ISubnet) -> bool:
    if endpoint.vpc_endpoint_type == "Interface":
        return bool(endpoint.private_dns_enabled)  # The function calls the services by their default DNS names.
    return subnet.route_table.route_table_id in (endpoint.route_table_ids or [])


def _blocks_all_egress(group: ec2.ISecurityGroup) -> bool:
    """Whether the security group has only CDK's placeholder egress rule, which matches no traffic."""
    made = group.node.default_child
    rules = made.stack.resolve(made.security_group_egress) if isinstance(made, ec2.CfnSecurityGroup) else None
    return "Disallow all traffic" in str(rules)


def _warn_if_s3_endpoint_policy_blocks_responses(owner: Construct, network: LambdaVpcConfig) -> None:
    """Warn if an S3 endpoint's policy may block responses to CloudFormation.

    S3 traffic uses the endpoint even if there is a NAT gateway.
    """
    for service, endpoint in network.endpoints:
        policy = Stack.of(endpoint).resolve(endpoint.policy_document) if service == "s3" else None
        if policy and not any(sign in json.dumps(policy) for sign in (CFN_RESPONSE_BUCKET_PREFIX, '"Resource": "*"')):
            Annotations.of(owner).add_warning_v2(
                "cdk-settle:responseBucketMayBeBlocked",
                f"The policy of {endpoint.node.path} must allow s3:PutObject on "
                f"arn:*:s3:::{CFN_RESPONSE_BUCKET_PREFIX}*/*, or "
                "this function cannot answer CloudFormation, and the stack hangs for an hour.",
            )


def _warn_network_not_checked(owner: Construct, where: str, services: Collection[str]) -> None:
    Annotations.of(owner).add_warning_v2(
        "cdk-settle:networkNotChecked",
        f"{where}, whose routes cannot be checked. It needs a NAT gateway, or VPC endpoints for "
        f"{', '.join(services)}. Without them the stack hangs for an hour.",
    )


def _is_public_subnet(network: LambdaVpcConfig, subnet: ec2.ISubnet) -> bool:
    return subnet.subnet_id in [one.subnet_id for one in network.vpc.public_subnets]


def _is_subnet_declared_in_app(subnet: ec2.ISubnet) -> bool:
    return Resource.is_owned_resource(subnet)
