"""Enforces IAM's quotas on a role's policies ("IAM and AWS STS quotas" in the IAM User Guide)."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from cdk_settle_testing.errors import ResourceOperationFailed

INLINE_CHARACTERS_PER_ROLE = 10_240
CHARACTERS_PER_MANAGED_POLICY = 6_144
MANAGED_POLICIES_PER_ROLE = 10
"""No account has a lower default quota of managed policies for a role."""

PolicyDocument = Mapping[str, Any]


class RolePolicyQuotas:
    """Checks each policy change against the role's current policies.

    `holder` is the resource that declares the policy.
    """

    def __init__(self) -> None:
        self._inline: dict[str, dict[str, int]] = {}
        self._attached: dict[str, dict[str, Collection[str]]] = {}

    def count_inline_policies(self, holder: str, roles: Collection[str], documents: Iterable[PolicyDocument]) -> None:
        size = sum(map(_policy_size, documents))
        for role in roles:
            if size + sum(_quota_used_by_other_resources(self._inline, holder, role)) > INLINE_CHARACTERS_PER_ROLE:
                raise ResourceOperationFailed(
                    f"Maximum policy size of {INLINE_CHARACTERS_PER_ROLE} bytes exceeded for role {role}"
                )
        self._inline[holder] = dict.fromkeys(roles, size)

    def count_managed_policies(self, holder: str, roles: Collection[str], arns: Collection[str]) -> None:
        for role in roles:
            if (
                len(set(arns).union(*_quota_used_by_other_resources(self._attached, holder, role)))
                > MANAGED_POLICIES_PER_ROLE
            ):
                raise ResourceOperationFailed(f"Cannot exceed quota for PoliciesPerRole: {MANAGED_POLICIES_PER_ROLE}")
        self._attached[holder] = dict.fromkeys(roles, arns)

    def release_quota_of_resource(self, holder: str) -> None:
        self._inline.pop(holder, None)
        self._attached.pop(holder, None)


def check_managed_policy_size(document: PolicyDocument) -> None:
    if _policy_size(document) > CHARACTERS_PER_MANAGED_POLICY:
        raise ResourceOperationFailed(f"Cannot exceed quota for PolicySize: {CHARACTERS_PER_MANAGED_POLICY}")


def _quota_used_by_other_resources(held: Mapping[str, Mapping[str, Any]], holder: str, role: str) -> list[Any]:
    return [by_role[role] for other, by_role in held.items() if other != holder and role in by_role]


def _policy_size(document: PolicyDocument) -> int:
    """Return a policy's size as IAM counts it, without white space."""
    return len("".join(json.dumps(document, ensure_ascii=False).split()))
