"""Renders the provider's permissions as an IAM policy document."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aws_cdk import Aws
from aws_cdk import aws_iam as iam

from cdk_settle_handlers.model.iam import IamAllowStatement, StackIamContext

from .managed_resource import CustomResourceConstructProtocol, wrap_list_item_in_fn_if

CURRENT_STACK_ARN_PARTS = StackIamContext(Aws.PARTITION, Aws.REGION, Aws.ACCOUNT_ID, Aws.STACK_ID)
_RESOURCE_REFERENCE_TOKEN_PATTERN = re.compile(r"\$\{Token\[(?!AWS\.)")


@dataclass(frozen=True)
class PolicyGrant:
    """An Allow statement in one of the provider's IAM policies."""

    grant: IamAllowStatement
    lists_arns_from_props: bool = False
    """Whether the statement lists ARNs from a construct's props, such as roles or keys, and so grows with the stack."""
    cfn_condition_id: str | None = None
    """The logical id of the CloudFormation condition under which the policy has this statement."""
    required_by: list[CustomResourceConstructProtocol] = field(default_factory=list, compare=False)


GrantsByPolicy = Mapping[str, Sequence[PolicyGrant]]


def policy_document(grants: Iterable[IamAllowStatement]) -> dict[str, Any]:
    """Build an IAM policy document. Statements that differ only in their resources are merged to save space."""
    statements: dict[str, dict[str, Any]] = {}
    for grant in grants:
        new = {"Effect": "Allow", "Action": list(grant.actions), "Resource": []}
        statement = statements.setdefault(repr((list(grant.actions), grant.condition)), new)
        statement["Resource"] = list(dict.fromkeys([*statement["Resource"], *grant.resources]))
        if grant.condition:
            statement["Condition"] = grant.condition
    return {"Version": "2012-10-17", "Statement": list(statements.values())}


def policy_statements(grants: Iterable[IamAllowStatement]) -> list[iam.PolicyStatement]:
    return [iam.PolicyStatement.from_json(one) for one in policy_document(grants)["Statement"]]


def grant_may_reference_resource(grant: IamAllowStatement) -> bool:
    """Whether the IAM statement contains a CDK token other than one of CloudFormation's pseudo parameters."""
    return bool(_RESOURCE_REFERENCE_TOKEN_PATTERN.search(repr(grant)))


def policy_document_with_fn_if(grants: Iterable[PolicyGrant]) -> dict[str, Any]:
    """CloudFormation refuses a reference to a resource whose condition is false, except within an Fn::If."""
    by_condition: dict[str | None, list[IamAllowStatement]] = {None: []}
    for one in grants:
        by_condition.setdefault(one.cfn_condition_id, []).append(one.grant)
    statements = [
        wrap_list_item_in_fn_if(condition, statement)
        for condition, its_grants in by_condition.items()
        for statement in policy_document(its_grants)["Statement"]
    ]
    return {**policy_document([]), "Statement": statements}
