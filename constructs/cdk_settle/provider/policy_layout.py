"""Decides which of the provider's grants go into inline policies and which into managed policies.

Each kind gets a managed policy, and so a size quota that no other kind uses up. The exception is a role that is close
to IAM's quota for attached policies: there the kinds share the inline quota, as long as they fit.

Grants on named roles, secrets and keys grow with the stack, so they move to managed overflow policies when there are
too many. No Delete needs such a grant, so the grant may be gone or moved by the time that a resource is deleted.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cdk_settle_handlers.model.iam import IamAllowStatement

from .policy import STACK_SCOPE, GrantsByPolicy, PolicyGrant
from .role_limits import MAX_MANAGED_POLICIES, RoleLimits

MAX_INLINE_ARNS = 4
"""The most named ARNs in one inline policy. A rollback restores old ARNs while policies added by the update remain."""

# IAM refuses a policy whose statements are all switched off by conditions. The role has this permission anyway.
_PLACEHOLDER_GRANT = PolicyGrant(IamAllowStatement(["cloudformation:DescribeStacks"], [STACK_SCOPE.stack_id]))

Overflow = dict[str, list[list[PolicyGrant]]]
"""Maps the name of a policy to the grants of each of its overflow policies."""


def kinds_must_share_inline(policies: GrantsByPolicy, kinds: int, other_managed: int, limits: RoleLimits) -> bool:
    """An update attaches new policies before it detaches old ones, so the count covers both layouts at once."""
    overflow = overflow_of_inline(policies, other_managed, limits)
    is_near_quota = other_managed + _policy_count(overflow) + kinds >= MAX_MANAGED_POLICIES
    return is_near_quota and limits.fit_inline(without_overflow(policies, overflow))


def overflow_of_managed(policies: GrantsByPolicy, limits: RoleLimits) -> Overflow:
    too_large = {name: grants for name, grants in policies.items() if not limits.fit_managed(grants)}
    return {name: _split_into_policies(grants, limits) for name, grants in _on_named_resources(too_large).items()}


def overflow_of_inline(policies: GrantsByPolicy, other_managed: int, limits: RoleLimits) -> Overflow:
    named = _on_named_resources(policies)
    largest = {name: _split_into_policies(grants, limits) for name, grants in named.items()}
    overflow = {name: parts for name, parts in largest.items() if _arn_count(named[name]) > MAX_INLINE_ARNS}
    if not limits.fit_inline(without_overflow(policies, overflow)):
        return largest
    # An update attaches a new policy before it detaches an old one, so the last attachment is kept free if possible.
    is_at_quota = other_managed + _policy_count(overflow) >= MAX_MANAGED_POLICIES
    return {} if is_at_quota and limits.fit_inline(policies) else overflow


def without_overflow(policies: GrantsByPolicy, overflowing: Collection[str]) -> GrantsByPolicy:
    return {
        name: [one for one in grants if not (one.is_on_named_resources and name in overflowing)]
        for name, grants in policies.items()
    }


def _on_named_resources(policies: GrantsByPolicy) -> GrantsByPolicy:
    named = {name: [one for one in grants if one.is_on_named_resources] for name, grants in policies.items()}
    return {name: grants for name, grants in named.items() if grants}


def _policy_count(overflow: Overflow) -> int:
    return sum(map(len, overflow.values()))


def _arn_count(grants: Sequence[PolicyGrant]) -> int:
    return len({resource for one in grants for resource in one.grant.resources})


def _split_into_policies(grants: Sequence[PolicyGrant], limits: RoleLimits) -> list[list[PolicyGrant]]:
    parts: list[list[PolicyGrant]] = []
    for grant in grants:
        if parts and limits.fit_managed(_with_unconditional_grant([*parts[-1], grant])):
            parts[-1].append(grant)
        else:
            parts.append([grant])
    return [_with_unconditional_grant(part) for part in parts]


def _with_unconditional_grant(grants: list[PolicyGrant]) -> list[PolicyGrant]:
    return [_PLACEHOLDER_GRANT, *grants] if all(one.condition_id for one in grants) else grants
