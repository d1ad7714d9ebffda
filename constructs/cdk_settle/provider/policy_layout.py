"""Decides which of the provider's grants go into inline policies and which into managed policies.

Each resource type gets a managed policy, and so a size quota of its own. The exception is a role that is close to
IAM's quota for attached policies: there the resource types share the inline quota, as long as they fit.

Grants on named roles, secrets and keys grow with the stack, so they move to managed overflow policies when there are
too many. No Delete needs such a grant, so the grant may be gone or moved by the time that a resource is deleted.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cdk_settle_handlers.model.iam import IamAllowStatement

from .policy import CURRENT_STACK_ARN_PARTS, GrantsByPolicy, PolicyGrant
from .role_limits import MAX_MANAGED_POLICIES_PER_ROLE, IamPolicySizeEstimator

MAX_ARNS_PER_INLINE_POLICY = 4
"""The most ARNs from props that one inline policy may list. The limit leaves room in IAM's quota for a rollback."""

# This harmless statement keeps a policy from being empty, which IAM refuses, when all conditions are false.
_GRANT_TO_AVOID_EMPTY_POLICY = PolicyGrant(
    IamAllowStatement(["cloudformation:DescribeStacks"], [CURRENT_STACK_ARN_PARTS.stack_id])
)

GrantsOverSizeLimitByPolicy = dict[str, list[list[PolicyGrant]]]
"""Maps the name of an IAM policy to the statements that do not fit in it, grouped by the extra policy they go to."""


def must_use_inline_policies(
    policies: GrantsByPolicy, kinds: int, other_managed: int, limits: IamPolicySizeEstimator
) -> bool:
    """Whether to use inline policies, since managed ones would nearly exhaust the role's quota during an update."""
    overflow = grants_to_move_out_of_inline_policies(policies, other_managed, limits)
    is_near_quota = (
        other_managed + _count_extra_policies_for_excess_grants(overflow) + kinds >= MAX_MANAGED_POLICIES_PER_ROLE
    )
    return is_near_quota and limits.fits_inline_quota(policies_without_grants_over_size_limit(policies, overflow))


def split_oversized_managed_policies(
    policies: GrantsByPolicy, limits: IamPolicySizeEstimator
) -> GrantsOverSizeLimitByPolicy:
    too_large = {name: grants for name, grants in policies.items() if not limits.fits_managed_policy_quota(grants)}
    return {
        name: _split_grants_into_policies(grants, limits)
        for name, grants in _grants_with_arns_from_props(too_large).items()
    }


def grants_to_move_out_of_inline_policies(
    policies: GrantsByPolicy, other_managed: int, limits: IamPolicySizeEstimator
) -> GrantsOverSizeLimitByPolicy:
    named = _grants_with_arns_from_props(policies)
    largest = {name: _split_grants_into_policies(grants, limits) for name, grants in named.items()}
    overflow = {
        name: parts for name, parts in largest.items() if _count_distinct_arns(named[name]) > MAX_ARNS_PER_INLINE_POLICY
    }
    if not limits.fits_inline_quota(policies_without_grants_over_size_limit(policies, overflow)):
        return largest
    # One managed policy slot is kept free if possible, since an update attaches a new policy before detaching one.
    is_at_quota = other_managed + _count_extra_policies_for_excess_grants(overflow) >= MAX_MANAGED_POLICIES_PER_ROLE
    return {} if is_at_quota and limits.fits_inline_quota(policies) else overflow


def policies_without_grants_over_size_limit(policies: GrantsByPolicy, overflowing: Collection[str]) -> GrantsByPolicy:
    return {
        name: [one for one in grants if not (one.lists_arns_from_props and name in overflowing)]
        for name, grants in policies.items()
    }


def _grants_with_arns_from_props(policies: GrantsByPolicy) -> GrantsByPolicy:
    named = {name: [one for one in grants if one.lists_arns_from_props] for name, grants in policies.items()}
    return {name: grants for name, grants in named.items() if grants}


def _count_extra_policies_for_excess_grants(overflow: GrantsOverSizeLimitByPolicy) -> int:
    return sum(map(len, overflow.values()))


def _count_distinct_arns(grants: Sequence[PolicyGrant]) -> int:
    return len({resource for one in grants for resource in one.grant.resources})


def _split_grants_into_policies(
    grants: Sequence[PolicyGrant], limits: IamPolicySizeEstimator
) -> list[list[PolicyGrant]]:
    parts: list[list[PolicyGrant]] = []
    for grant in grants:
        if parts and limits.fits_managed_policy_quota(_add_grant_if_policy_could_be_empty([*parts[-1], grant])):
            parts[-1].append(grant)
        else:
            parts.append([grant])
    return [_add_grant_if_policy_could_be_empty(part) for part in parts]


def _add_grant_if_policy_could_be_empty(grants: list[PolicyGrant]) -> list[PolicyGrant]:
    return [_GRANT_TO_AVOID_EMPTY_POLICY, *grants] if all(one.cfn_condition_id for one in grants) else grants
