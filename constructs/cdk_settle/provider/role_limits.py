"""IAM's limits on the provider's role."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence

from aws_cdk import Aws

from cdk_settle_handlers.model.iam import Grant

from ..props.tokens import STRING_TOKEN
from .policy import HERE, Rule, conditional_document, document

MAX_POLICY_CHARACTERS = 10_240
"""For all the inline policies of a role together."""
MAX_MANAGED_POLICY_CHARACTERS = 6_144
MAX_MANAGED_POLICIES = 10

_ROLE_ARN_LENGTH = len("arn:aws-us-gov:iam::123456789012:role/") + 64
_ROOMY_ARN_LENGTH = 150
"""Managed policies are filled to the brim, so this allows for a role's path, or for a profile's longer name."""
_STACK_ID_LENGTH = len("arn:aws-us-gov:cloudformation:ap-southeast-2:123456789012:stack//") + 36
_SPLIT = "Move some constructs into another stack or a NestedStack"


class RoleLimits:
    """Measures policies with each token as long as it is likely to get."""

    def __init__(self, stack_name: str, lambdas_grants: Sequence[Grant]) -> None:
        # The name of a nested stack is a token. CloudFormation builds it from those of its parents.
        stack_id = _STACK_ID_LENGTH + (100 if STRING_TOKEN.search(stack_name) else len(stack_name))
        self._lengths = {HERE.partition: 10, HERE.region: 14, HERE.account: 12, HERE.stack_id: stack_id}
        self._lengths[Aws.STACK_NAME] = stack_id - _STACK_ID_LENGTH
        self._lambdas_grants = lambdas_grants

    def fit_inline(self, policies: Mapping[str, Sequence[Rule]]) -> bool:
        return sum(self._inline_sizes(policies).values()) <= MAX_POLICY_CHARACTERS

    def fit_managed(self, rules: Sequence[Rule]) -> bool:
        return self._size(rules, _ROOMY_ARN_LENGTH) <= MAX_MANAGED_POLICY_CHARACTERS

    def problems(self, inline: Mapping[str, Sequence[Rule]], for_names: int, for_restoring: int) -> Iterator[str]:
        """The numbers are those of the managed policies."""
        if not self.fit_inline(inline):
            sizes = self._inline_sizes(inline)
            yield (
                f"the provider's policies would take about {sum(sizes.values()):,} characters, most of them for "
                f"{max(sizes, key=sizes.__getitem__)}, but IAM allows {MAX_POLICY_CHARACTERS:,} for a role. {_SPLIT}"
            )
        if for_restoring > MAX_MANAGED_POLICIES:
            yield (
                f"{for_restoring} environments have restore_service_role=True, and each needs a managed policy, but "
                f"IAM allows {MAX_MANAGED_POLICIES} for a role. {_SPLIT}"
            )
        elif for_names + for_restoring > MAX_MANAGED_POLICIES:
            restoring = f", and {for_restoring} for restore_service_role" if for_restoring else ""
            yield (
                f"the provider would need {for_names} managed policies to name the constructs' roles, secrets and keys"
                f"{restoring}, but IAM allows {MAX_MANAGED_POLICIES} for a role. {_SPLIT}, or let them share their "
                "service_role and instance_role"
            )

    def _inline_sizes(self, policies: Mapping[str, Sequence[Rule]]) -> dict[str, int]:
        policies = {"Lambda": [Rule(grant) for grant in self._lambdas_grants], **policies}
        return {name: self._size(rules, _ROLE_ARN_LENGTH) for name, rules in policies.items()}

    def _size(self, rules: Sequence[Rule], arn_length: int) -> int:
        """With every condition true."""
        statements = [one["Fn::If"][1] if "Fn::If" in one else one for one in conditional_document(rules)["Statement"]]
        text = json.dumps({**document([]), "Statement": statements}, separators=(",", ":"))
        return len(STRING_TOKEN.sub(lambda token: "x" * self._lengths.get(token[0], arn_length), text))
