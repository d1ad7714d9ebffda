"""EC2 security groups: one rule to a peer, exact revocation, and no deletion while in use."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qs

from ministack.services import ec2

from local_cloud.server import connection
from local_cloud.server.patching import Json, replace, wrap

_PEER_KEYS = {
    "IpRanges": "CidrIp",
    "Ipv6Ranges": "CidrIpv6",
    "PrefixListIds": "PrefixListId",
    "UserIdGroupPairs": "GroupId",
}
_DIRECTIONS = {"Ingress": "IpPermissions", "Egress": "IpPermissionsEgress"}


def install() -> None:
    wrap(ec2, "handle_request", _refuse_deleting_a_used_group)
    wrap(ec2, "_parse_ip_permissions", _one_rule_for_each_peer)
    replace(ec2, "_rules_match", lambda first, second: _identity(first) == _identity(second))
    for direction, field in _DIRECTIONS.items():
        action = f"RevokeSecurityGroup{direction}"
        ec2._ACTION_MAP[action] = partial(_revoke, ec2._ACTION_MAP[action], field)


async def _refuse_deleting_a_used_group(
    original: Callable[..., Awaitable[Any]], method: str, path: str, headers: Json, body: bytes, query: Json
) -> Any:
    request = query | parse_qs(body.decode())
    group_id = ec2._p(request, "GroupId")
    if ec2._p(request, "Action") == "DeleteSecurityGroup" and group_id in ec2._security_groups:
        # Off the event loop: the test cloud may be waiting for an answer from this server.
        use = await asyncio.to_thread(connection().control, "GET", "group-in-use", id=group_id)
        if use["in_use"] or _is_referenced(group_id):
            return ec2._error("DependencyViolation", f"resource {group_id} has a dependent object", 400)
        response = await original(method, path, headers, body, query)
        if group_id not in ec2._security_groups:
            ec2._tags.pop(group_id, None)
        return response
    return await original(method, path, headers, body, query)


def _is_referenced(group_id: str) -> bool:
    return any(
        peer.get("GroupId") == group_id
        for group in ec2._security_groups.values()
        if group["GroupId"] != group_id
        for field in _DIRECTIONS.values()
        for rule in group[field]
        for peer in rule.get("UserIdGroupPairs", [])
    )


def _one_rule_for_each_peer(original: Callable[[Json, str], list[Json]], request: Json, prefix: str) -> list[Json]:
    rules: list[Json] = []
    for number, permission in enumerate(original(request, prefix), start=1):
        lists = f"{prefix}.{number}.PrefixListIds."
        permission["PrefixListIds"] = [
            {"PrefixListId": ec2._p(request, name)}
            for name in request
            if name.startswith(lists) and name.endswith(".PrefixListId")
        ]
        for kind in _PEER_KEYS:
            rules += [permission | {k: [] for k in _PEER_KEYS} | {kind: [peer]} for peer in permission.get(kind, [])]
    return rules


def _identity(rule: Json) -> tuple[object, ...]:
    """What makes two rules the same one. Descriptions and the owner of a peer group do not."""
    protocol = str(rule["IpProtocol"])
    ports = None if protocol == "-1" else (rule.get("FromPort"), rule.get("ToPort"))
    peers = [peer.get(key) or peer.get("GroupName") for kind, key in _PEER_KEYS.items() for peer in rule.get(kind, [])]
    return protocol, ports, peers


def _revoke(original: Callable[[Json], Any], field: str, request: Json) -> Any:
    group = ec2._security_groups.get(ec2._p(request, "GroupId"))
    if group:
        existing = [_identity(rule) for rule in group[field]]
        if any(_identity(rule) not in existing for rule in ec2._parse_ip_permissions(request, "IpPermissions")):
            message = "The specified rule does not exist in this security group."
            return ec2._error("InvalidPermission.NotFound", message, 400)
    return original(request)
