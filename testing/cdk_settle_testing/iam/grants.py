"""Reads from a template the IAM actions that the custom resource provider's Lambda function is allowed."""

from collections.abc import Mapping
from typing import Any

from cdk_settle_testing.cloudformation.resource_types.catalog import CUSTOM_RESOURCE_TYPE_PREFIX
from cdk_settle_testing.cloudformation.template import referenced_logical_ids
from cdk_settle_testing.iam.policy import as_list


def granted_actions(template: Mapping[str, Any]) -> set[str]:
    """Return the actions that the template's policies allow to the role of the provider's Lambda function."""
    resources: dict[str, Any] = template["Resources"]

    def referenced_by(names: set[str], key: str) -> set[str]:
        values = [resources[name].get("Properties", {}).get(key) for name in names]
        return set(referenced_logical_ids(values)) & resources.keys()

    customs = {name for name, resource in resources.items() if resource["Type"].startswith(CUSTOM_RESOURCE_TYPE_PREFIX)}
    roles = referenced_by(referenced_by(customs, "ServiceToken"), "Role")
    attached = {
        name for name in resources if roles & (referenced_by({name}, "Roles") | referenced_by({name}, "RoleName"))
    }
    policies = [resources[name]["Properties"] for name in attached | referenced_by(roles, "ManagedPolicyArns")]
    policies += [policy for role in roles for policy in resources[role]["Properties"].get("Policies", [])]
    return {
        action
        for policy in policies
        for statement in as_list(policy.get("PolicyDocument", {}).get("Statement", []))
        if statement["Effect"] == "Allow"
        for action in as_list(statement.get("Action", "*"))
    }
