"""The policies of the provider's function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle_handlers.model.iam import Grant

from ..synth.dependencies import add_late_dependency
from .ids import frozen
from .overflow import Overflow, Policies, left_inline, overflow_of
from .policy import Rule, conditional_document, may_name_a_resource
from .role_limits import RoleLimits
from .tenant import Tenant


class Policy(Construct):
    """What resources depend on for some permissions. It is empty if the role is not ours to change."""

    def __init__(self, provider: Construct, name: str, role_name: str | None, *, is_managed: bool) -> None:
        super().__init__(provider, f"{name}Policy")
        self.is_managed = is_managed
        self._rules: dict[str, Rule] = {}
        """By the text of the grant, which cannot be hashed."""
        self._written: list[Rule] = []
        self.resource: iam.CfnPolicy | iam.CfnManagedPolicy | None = None
        if role_name and is_managed:
            self.resource = iam.CfnManagedPolicy(self, "Resource", policy_document={}, roles=[role_name])
        elif role_name:
            self.resource = iam.CfnPolicy(self, "Resource", policy_name=name, policy_document={}, roles=[role_name])
        if self.resource:
            frozen(self.resource, f"{name}Policy")

    @property
    def rules(self) -> list[Rule]:
        return list(self._rules.values())

    def add(self, grants: Sequence[Grant], asker: Tenant | None, *, by_name: bool) -> None:
        for grant in grants:
            rule = self._rules.setdefault(repr(grant), Rule(grant, is_by_name=by_name))
            if asker:
                rule.askers.append(asker)
        self.write(self.rules)

    def rules_with_conditions(self) -> list[Rule]:
        """A rule is repeated for each condition among the constructs that it is for."""
        return [replace(rule, only_if=condition) for rule in self.rules for condition in _conditions_of(rule)]

    def write(self, rules: Sequence[Rule]) -> None:
        if self.resource and rules != self._written:
            self._written = list(rules)
            self.resource.policy_document = conditional_document(rules)

    def withdraw(self) -> None:
        self.node.try_remove_child("Resource")
        self.resource = None


class Permissions:
    def __init__(self, provider: Construct, role: iam.Role, limits: RoleLimits) -> None:
        self._provider = provider
        self._limits = limits
        # Under Role.customize_roles, a role has no resource.
        self._role_name = role.role_name if role.node.default_child else None
        self.policies: dict[str, Policy] = {}
        self._overflow: dict[str, Policy] = {}

    @property
    def are_deployed(self) -> bool:
        return self._role_name is not None

    @property
    def grants(self) -> list[Grant]:
        return [rule.grant for policy in self.policies.values() for rule in policy.rules]

    def allow(
        self,
        name: str,
        grants: Sequence[Grant],
        asker: Tenant | None = None,
        *,
        by_name: bool = False,
        is_managed: bool = False,
    ) -> Policy:
        """Add to the policy of this name, and return it for resources to depend on.

        A policy that only some resources need has a name of its own. CloudFormation then deletes it after the last
        of them, whereas a statement in a shared policy would be gone before that resource's Delete arrives. A managed
        policy is for one resource's long grants, which would use up the room of the inline ones.
        """
        if name not in self.policies:
            self.policies[name] = Policy(self._provider, name, self._role_name, is_managed=is_managed)
        self.policies[name].add(grants, asker, by_name=by_name)
        return self.policies[name]

    def withdraw(self) -> None:
        """The function has someone else's role."""
        self._role_name = None
        for policy in (*self.policies.values(), *self._overflow.values()):
            policy.withdraw()

    def draft(self) -> None:
        """Make the managed policies while aspects can still visit them."""
        if self.are_deployed:
            self._distribute(self._inline_rules())

    def finish(self) -> Iterator[str]:
        """Yields what is beyond IAM's limits."""
        if self.are_deployed:
            rules = self._inline_rules()
            overflow = self._distribute(rules)
            self._order(overflow)
            restoring = len(self.policies) - len(rules)
            yield from self._limits.problems(left_inline(rules, overflow), len(self._overflow), restoring)

    def _inline_rules(self) -> Policies:
        return {name: one.rules_with_conditions() for name, one in self.policies.items() if not one.is_managed}

    def _distribute(self, inline: Policies) -> Overflow:
        overflow = overflow_of(inline, len(self.policies) - len(inline), self._limits)
        for name, rules in left_inline(inline, overflow).items():
            self.policies[name].write(rules)
        parts = _by_id(overflow)
        for id in self._overflow.keys() - parts.keys():
            self._overflow.pop(id).withdraw()
        for id, rules in parts.items():
            if id not in self._overflow:
                self._overflow[id] = Policy(self._provider, id, self._role_name, is_managed=True)
            self._overflow[id].write(rules)
        return overflow

    def _order(self, overflow: Overflow) -> None:
        for id, rules in _by_id(overflow).items():
            for asker in dict.fromkeys(asker for rule in rules for asker in rule.askers):
                add_late_dependency(asker._resource, self._overflow[id].resource)
        # The deployed policy may still hold the names. It must give up their room before another policy takes it.
        relieved = sorted(overflow, key=lambda name: -sum(map(len, overflow[name])))
        for position, name in enumerate(relieved):
            for other, policy in self.policies.items():
                if not policy.is_managed and other not in relieved[: position + 1]:
                    add_late_dependency(policy.resource, self.policies[name].resource)


def _by_id(overflow: Overflow) -> Policies:
    return {f"{name}Overflow{n}": part for name, parts in overflow.items() for n, part in enumerate(parts, start=1)}


def _conditions_of(rule: Rule) -> list[str | None]:
    conditions = [asker._condition for asker in rule.askers] if may_name_a_resource(rule.grant) else []
    return list(dict.fromkeys(conditions)) if conditions and None not in conditions else [None]
