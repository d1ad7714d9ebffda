"""Renders grants as a policy document."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cdk_settle_handlers.runtime.iam import Grant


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
