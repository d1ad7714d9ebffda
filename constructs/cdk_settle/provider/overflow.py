"""Chooses which grants leave the role's inline policies for managed ones, and packs them.

Only grants on the roles, secrets and keys that constructs name do, since only those grow with the stack. No Delete
needs one, so it may be gone, or in another policy, by the time that a removed resource is deleted.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cdk_settle_handlers.model.iam import Grant

from .policy import HERE, Rule
from .role_limits import MAX_MANAGED_POLICIES, RoleLimits

MAX_INLINE_NAMES = 4
"""For each policy. A rollback writes the old ones back while those that the update added still take their room."""

# IAM refuses a policy whose statements are all switched off. The role may do this anyway.
_ALWAYS = Rule(Grant(["cloudformation:DescribeStacks"], [HERE.stack_id]))

Policies = Mapping[str, Sequence[Rule]]
Overflow = dict[str, list[list[Rule]]]
"""By the name of an inline policy, the rules of each managed policy that relieves it."""


def overflow_of(policies: Policies, other_managed_policies: int, limits: RoleLimits) -> Overflow:
    named = {name: rules for name, policy in policies.items() if (rules := [one for one in policy if one.is_by_name])}
    overflow = {name: _packed(rules, limits) for name, rules in named.items() if _names_in(rules) > MAX_INLINE_NAMES}
    if not limits.fit_inline(left_inline(policies, overflow)):
        return {name: _packed(rules, limits) for name, rules in named.items()}
    # An update attaches a new policy before it detaches an old one, so the last place is kept free if it can be.
    is_crowded = other_managed_policies + sum(map(len, overflow.values())) >= MAX_MANAGED_POLICIES
    return {} if is_crowded and limits.fit_inline(policies) else overflow


def left_inline(policies: Policies, overflow: Overflow) -> Policies:
    return {
        name: [one for one in rules if not (one.is_by_name and name in overflow)] for name, rules in policies.items()
    }


def _names_in(rules: Sequence[Rule]) -> int:
    return len({resource for one in rules for resource in one.grant.resources})


def _packed(rules: Sequence[Rule], limits: RoleLimits) -> list[list[Rule]]:
    parts: list[list[Rule]] = []
    for rule in rules:
        if parts and limits.fit_managed(_never_empty([*parts[-1], rule])):
            parts[-1].append(rule)
        else:
            parts.append([rule])
    return [_never_empty(part) for part in parts]


def _never_empty(rules: list[Rule]) -> list[Rule]:
    return [_ALWAYS, *rules] if all(one.only_if for one in rules) else rules
