"""Measures the provider's policies against IAM's quotas."""

from __future__ import annotations

import json
from collections.abc import Sequence

from aws_cdk import Aws

from cdk_settle_handlers.model.iam import IamAllowStatement

from ..props.tokens import CDK_STRING_TOKEN_PATTERN
from .policy import CURRENT_STACK_ARN_PARTS, GrantsByPolicy, PolicyGrant, policy_document, policy_document_with_fn_if

MAX_INLINE_POLICY_CHARACTERS = 10_240
"""IAM's quota for all inline policies of a role together."""
MAX_MANAGED_POLICY_CHARACTERS = 6_144
MAX_MANAGED_POLICIES_PER_ROLE = 10

_ESTIMATED_ROLE_ARN_LENGTH = len("arn:aws-us-gov:iam::123456789012:role/") + 64
_ESTIMATED_LONG_ARN_LENGTH = 150
"""The ARN length that is assumed when sizing a managed policy. It allows for ARNs with paths or long names."""
_STACK_ID_LENGTH = len("arn:aws-us-gov:cloudformation:ap-southeast-2:123456789012:stack//") + 36


class IamPolicySizeEstimator:
    """Estimates the deployed size of policies, by assuming a generous length for each token."""

    def __init__(self, stack_name: str, execution_grants: Sequence[IamAllowStatement]) -> None:
        # The name of a nested stack is a token. CloudFormation builds the name from those of the parent stacks.
        name_length = 100 if CDK_STRING_TOKEN_PATTERN.search(stack_name) else len(stack_name)
        self._token_lengths = {
            CURRENT_STACK_ARN_PARTS.partition: 10,
            CURRENT_STACK_ARN_PARTS.region: 14,
            CURRENT_STACK_ARN_PARTS.account: 12,
            CURRENT_STACK_ARN_PARTS.stack_id: _STACK_ID_LENGTH + name_length,
            Aws.STACK_NAME: name_length,
        }
        self._execution_grants = execution_grants

    def fits_inline_quota(self, policies: GrantsByPolicy) -> bool:
        return sum(self.inline_policy_sizes(policies).values()) <= MAX_INLINE_POLICY_CHARACTERS

    def fits_managed_policy_quota(self, grants: Sequence[PolicyGrant]) -> bool:
        return self.managed_policy_size(grants) <= MAX_MANAGED_POLICY_CHARACTERS

    def inline_policy_sizes(self, policies: GrantsByPolicy) -> dict[str, int]:
        policies = {"Lambda": [PolicyGrant(grant) for grant in self._execution_grants], **policies}
        return {
            name: self._count_policy_characters(grants, _ESTIMATED_ROLE_ARN_LENGTH) for name, grants in policies.items()
        }

    def managed_policy_size(self, grants: Sequence[PolicyGrant]) -> int:
        return self._count_policy_characters(grants, _ESTIMATED_LONG_ARN_LENGTH)

    def _count_policy_characters(self, grants: Sequence[PolicyGrant], arn_length: int) -> int:
        """The number of characters in the policy if every CloudFormation condition is true."""
        conditional = policy_document_with_fn_if(grants)["Statement"]
        statements = [one["Fn::If"][1] if "Fn::If" in one else one for one in conditional]
        text = json.dumps({**policy_document([]), "Statement": statements}, separators=(",", ":"))
        return len(
            CDK_STRING_TOKEN_PATTERN.sub(lambda token: "x" * self._token_lengths.get(token[0], arn_length), text)
        )
