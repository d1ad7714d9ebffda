"""Measures the provider's policies against IAM's quotas."""

from __future__ import annotations

import json
from collections.abc import Sequence

from aws_cdk import Aws

from cdk_settle_handlers.model.iam import IamAllowStatement

from ..props.tokens import STRING_TOKEN
from .policy import STACK_SCOPE, GrantsByPolicy, PolicyGrant, conditional_policy_document, policy_document

MAX_INLINE_CHARACTERS = 10_240
"""IAM's quota for all inline policies of a role together."""
MAX_MANAGED_POLICY_CHARACTERS = 6_144
MAX_MANAGED_POLICIES = 10

_ROLE_ARN_LENGTH = len("arn:aws-us-gov:iam::123456789012:role/") + 64
_LONG_ARN_LENGTH = 150
"""Managed policies are filled up to their quota, so their estimate allows for ARNs with paths or longer names."""
_STACK_ID_LENGTH = len("arn:aws-us-gov:cloudformation:ap-southeast-2:123456789012:stack//") + 36


class RoleLimits:
    """Estimates the deployed size of policies, by assuming a generous length for each token."""

    def __init__(self, stack_name: str, execution_grants: Sequence[IamAllowStatement]) -> None:
        # The name of a nested stack is a token. CloudFormation builds the name from those of the parent stacks.
        name_length = 100 if STRING_TOKEN.search(stack_name) else len(stack_name)
        self._token_lengths = {
            STACK_SCOPE.partition: 10,
            STACK_SCOPE.region: 14,
            STACK_SCOPE.account: 12,
            STACK_SCOPE.stack_id: _STACK_ID_LENGTH + name_length,
            Aws.STACK_NAME: name_length,
        }
        self._execution_grants = execution_grants

    def fit_inline(self, policies: GrantsByPolicy) -> bool:
        return sum(self.inline_sizes(policies).values()) <= MAX_INLINE_CHARACTERS

    def fit_managed(self, grants: Sequence[PolicyGrant]) -> bool:
        return self.managed_size(grants) <= MAX_MANAGED_POLICY_CHARACTERS

    def inline_sizes(self, policies: GrantsByPolicy) -> dict[str, int]:
        policies = {"Lambda": [PolicyGrant(grant) for grant in self._execution_grants], **policies}
        return {name: self._size(grants, _ROLE_ARN_LENGTH) for name, grants in policies.items()}

    def managed_size(self, grants: Sequence[PolicyGrant]) -> int:
        return self._size(grants, _LONG_ARN_LENGTH)

    def _size(self, grants: Sequence[PolicyGrant], arn_length: int) -> int:
        """The number of characters in the policy if every CloudFormation condition is true."""
        conditional = conditional_policy_document(grants)["Statement"]
        statements = [one["Fn::If"][1] if "Fn::If" in one else one for one in conditional]
        text = json.dumps({**policy_document([]), "Statement": statements}, separators=(",", ":"))
        return len(STRING_TOKEN.sub(lambda token: "x" * self._token_lengths.get(token[0], arn_length), text))
