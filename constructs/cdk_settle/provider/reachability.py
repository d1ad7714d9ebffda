"""Checks that a function in a VPC can reach AWS. One that cannot answer CloudFormation hangs its stack for an hour."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator

from aws_cdk import Annotations, Resource, Stack
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from cdk_settle_handlers.model.iam import Grant

from .network import Network, endpoints_by_action_prefix

RESPONSE_BUCKET = "cloudformation-custom-resource-response-"
_CHECKED_BY_OTHER_SERVICES = ("iam:PassRole", "iam:CreateServiceLinkedRole")
_OR_SKIP = "If the network is set up where this app cannot see it, set check_network=False in ProviderSettings"


def endpoints_for(grants: Collection[Grant]) -> list[str]:
    """CloudFormation takes its answers through S3."""
    actions = (action for grant in grants for action in grant.actions if action not in _CHECKED_BY_OTHER_SERVICES)
    prefixes = {"s3", *(action.partition(":")[0] for action in actions)}
    return sorted({name for prefix, name in endpoints_by_action_prefix().items() if prefix in prefixes})


def problems(host: Construct, network: Network | None, grants: Collection[Grant]) -> Iterator[str]:
    """What is sure to fail is a problem, and what cannot be known is a warning."""
    needed = endpoints_for(grants)
    if network is None:
        _warn_of_unknown(host, "A property injector puts this function into a VPC", needed)
        return
    if network.selected.is_pending_lookup:
        return
    if all(map(_allows_nothing, network.groups)):
        yield "security_groups allow no outbound traffic, but the function needs TCP port 443. Add such a rule"
    _warn_of_endpoint_policy(host, network)
    cut_off = (subnet for subnet in network.selected.subnets if not _has_a_way_out(network, subnet))
    lacking = {subnet: _lacking(network, subnet, needed) for subnet in cut_off}
    for subnet, missing in lacking.items():
        is_public = _is_public(network, subnet)
        if missing and (is_public or _is_made_here(subnet)):
            why = "is public, and Lambda gives a function no public address" if is_public else "has no route out"
            yield (
                f"the function could not reach AWS, and the stack would hang: {subnet.node.path} {why}. Choose subnets "
                f"with a NAT gateway in vpc_subnets, or add VPC endpoints for {', '.join(missing)}. {_OR_SKIP}"
            )
            return
    if missing := sorted({service for services in lacking.values() for service in services}):
        _warn_of_unknown(host, "This function is in imported subnets", missing)


def _has_a_way_out(network: Network, subnet: ec2.ISubnet) -> bool:
    if not _is_made_here(subnet):
        # A lookup goes by the routes.
        return subnet.subnet_id in [one.subnet_id for one in network.vpc.private_subnets]
    return any(
        isinstance(route, ec2.CfnRoute)
        and route.destination_cidr_block == "0.0.0.0/0"
        and not (route.gateway_id and _is_public(network, subnet))
        and route.route_table_id == subnet.route_table.route_table_id
        for route in subnet.node.root.node.find_all()
    )


def _lacking(network: Network, subnet: ec2.ISubnet, needed: Collection[str]) -> list[str]:
    served = {service for service, endpoint in network.endpoints if _serves(endpoint, subnet)}
    return [service for service in needed if service not in served]


def _serves(endpoint: ec2.CfnVPCEndpoint, subnet: ec2.ISubnet) -> bool:
    if endpoint.vpc_endpoint_type == "Interface":
        return bool(endpoint.private_dns_enabled)  # The function calls the services by their usual names.
    return subnet.route_table.route_table_id in (endpoint.route_table_ids or [])


def _allows_nothing(group: ec2.ISecurityGroup) -> bool:
    """CDK gives a group without rules one that matches nothing, to displace EC2's default."""
    made = group.node.default_child
    rules = made.stack.resolve(made.security_group_egress) if isinstance(made, ec2.CfnSecurityGroup) else None
    return "Disallow all traffic" in str(rules)


def _warn_of_endpoint_policy(host: Construct, network: Network) -> None:
    """S3's traffic takes the endpoint even where there is a NAT gateway."""
    for service, endpoint in network.endpoints:
        policy = Stack.of(endpoint).resolve(endpoint.policy_document) if service == "s3" else None
        if policy and not any(sign in json.dumps(policy) for sign in (RESPONSE_BUCKET, '"Resource": "*"')):
            Annotations.of(host).add_warning_v2(
                "cdk-settle:responseBucketMayBeBlocked",
                f"The policy of {endpoint.node.path} must allow s3:PutObject on arn:*:s3:::{RESPONSE_BUCKET}*/*, or "
                "this function cannot answer CloudFormation, and the stack hangs for an hour.",
            )


def _warn_of_unknown(host: Construct, where: str, services: Collection[str]) -> None:
    Annotations.of(host).add_warning_v2(
        "cdk-settle:networkNotChecked",
        f"{where}, whose routes cannot be checked. It needs a NAT gateway, or VPC endpoints for "
        f"{', '.join(services)}. Without them the stack hangs for an hour.",
    )


def _is_public(network: Network, subnet: ec2.ISubnet) -> bool:
    return subnet.subnet_id in [one.subnet_id for one in network.vpc.public_subnets]


def _is_made_here(subnet: ec2.ISubnet) -> bool:
    return Resource.is_owned_resource(subnet)
