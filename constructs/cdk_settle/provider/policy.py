"""Renders grants as a policy document."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from aws_cdk import Aws
from aws_cdk import aws_iam as iam

from cdk_settle_handlers.model.iam import Grant, Scope

from .tenant import Tenant, only_if

HERE = Scope(Aws.PARTITION, Aws.REGION, Aws.ACCOUNT_ID, Aws.STACK_ID)
_RESOURCE_TOKEN = re.compile(r"\$\{Token\[(?!AWS\.)")


@dataclass(frozen=True)
class Rule:
    """A grant in one of the provider's policies."""

    grant: Grant
    is_by_name: bool = False
    """Whether it is on a role, a secret or a key that a construct names."""
    only_if: str | None = None
    """The logical id of a condition."""
    askers: list[Tenant] = field(default_factory=list, compare=False)


def document(grants: Iterable[Grant]) -> dict[str, Any]:
    """Grants that differ only in their resources become one statement, since a role's policies have little room."""
    statements: dict[str, dict[str, Any]] = {}
    for grant in grants:
        new = {"Effect": "Allow", "Action": list(grant.actions), "Resource": []}
        statement = statements.setdefault(repr((list(grant.actions), grant.condition)), new)
        statement["Resource"] = list(dict.fromkeys([*statement["Resource"], *grant.resources]))
        if grant.condition:
            statement["Condition"] = grant.condition
    return {"Version": "2012-10-17", "Statement": list(statements.values())}


def statements_of(grants: Iterable[Grant]) -> list[iam.PolicyStatement]:
    return [iam.PolicyStatement.from_json(one) for one in document(grants)["Statement"]]


def may_name_a_resource(grant: Grant) -> bool:
    """Whether it holds a token other than a pseudo parameter."""
    return bool(_RESOURCE_TOKEN.search(repr(grant)))


def conditional_document(rules: Iterable[Rule]) -> dict[str, Any]:
    """CloudFormation refuses a reference to a resource whose condition is false, except within an Fn::If."""
    by_condition: dict[str | None, list[Grant]] = {None: []}
    for rule in rules:
        by_condition.setdefault(rule.only_if, []).append(rule.grant)
    statements = [
        only_if(condition, statement)
        for condition, grants in by_condition.items()
        for statement in document(grants)["Statement"]
    ]
    return {**document([]), "Statement": statements}
