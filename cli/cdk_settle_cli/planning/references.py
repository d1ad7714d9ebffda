"""Resolves parameters, pseudo parameters, exports and resource references in a template."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.deployed.values import stringify_scalars
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE

from .expressions import UnresolvedReference
from .external_values import CrossStackValueReader
from .placeholders import contains_placeholder, make_value_placeholder

NO_ECHO_MASK = "****"
_SSM_PARAMETER_TYPE_PREFIX = "AWS::SSM::Parameter::Value<"


@dataclass(frozen=True)
class StackReferenceResolver:
    external_values: CrossStackValueReader
    stack: DeployedStack | None
    stack_name: Any
    template: ValuesByName
    parameters: Mapping[str, Any]
    """The values of the parameters. A parameter that is left out takes its default."""
    resource_attribute: Callable[[str, str | None], Any]
    """Gives a resource's attribute, or its Ref if the attribute is None."""
    other_stack_output: Callable[[ValuesByName], Any]
    is_for_deployed_template: bool

    def resolve_ref(self, name: str) -> Any:
        if name.startswith("AWS::"):
            return self._resolve_pseudo_parameter(name.removeprefix("AWS::"))
        if name in self.template.get("Parameters", {}):
            return self._resolve_parameter(name, self.template["Parameters"][name])
        return self.resource_attribute(name, None)

    def resolve_get_att(self, logical_id: str, name: str) -> Any:
        return self.resource_attribute(logical_id, name)

    def resolve_import_value(self, name: str) -> Any:
        return (
            self.external_values.read_export(name)
            if self.is_for_deployed_template
            else self.external_values.export_after_earlier_stacks_deploy(name)
        )

    def resolve_stack_output(self, source: ValuesByName) -> Any:
        return self.other_stack_output(source)

    def _resolve_pseudo_parameter(self, name: str) -> Any:
        account = self.external_values.account
        return {
            "AccountId": account.id,
            "Partition": account.partition,
            "Region": account.region,
            "StackId": self.stack.id if self.stack else UNRESOLVED_VALUE,
            "StackName": self.stack_name,
            "URLSuffix": {"aws": "amazonaws.com", "aws-cn": "amazonaws.com.cn"}.get(
                account.partition, make_value_placeholder(name)
            ),
        }.get(name, make_value_placeholder(name))

    def _resolve_parameter(self, name: str, declared: ValuesByName) -> Any:
        if name not in self.parameters and "Default" not in declared:
            return UnresolvedReference(
                f"the parameter {name} has no value. Give it a default, or use `cdk deploy --parameters`."
            )
        value = self.parameters.get(name, stringify_scalars(declared.get("Default")))
        if not isinstance(value, str) or contains_placeholder(value):
            return value
        if stringify_scalars(declared.get("NoEcho")) == "true" or value == NO_ECHO_MASK:
            return make_value_placeholder(self.stack and self.stack.id, name, value, secret=True)
        kind = declared.get("Type", "String")
        if kind.startswith(_SSM_PARAMETER_TYPE_PREFIX):
            # CloudFormation reads Parameter Store again in every deploy.
            resolved = (
                self.stack
                and self.is_for_deployed_template
                and self.stack.parameters.get(name, {}).get("ResolvedValue")
            )
            read = (
                self.external_values.ssm_parameter
                if self.is_for_deployed_template
                else self.external_values.parameter_after_earlier_stacks_deploy
            )
            value = resolved or read(value)
        return [item.strip() for item in value.split(",")] if "List" in kind and isinstance(value, str) else value
