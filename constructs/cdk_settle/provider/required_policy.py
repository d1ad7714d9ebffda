"""Writes the policy that a user-supplied role needs, in a form that can be created before the stack exists."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from aws_cdk import CfnResource, Stack, Token
from aws_cdk.region_info import RegionInfo

from cdk_settle_handlers.model.iam import IamAllowStatement, StackIamContext

from ..props.tokens import CDK_STRING_TOKEN_PATTERN
from .policy import policy_document

_ARN_PARTS_BY_IAM_RESOURCE_TYPE = {
    "AWS::IAM::Role": ("iam", "role", "roleName"),
    "AWS::IAM::InstanceProfile": ("iam", "instance-profile", "instanceProfileName"),
    "AWS::IAM::ManagedPolicy": ("iam", "policy", "managedPolicyName"),
}
_RANDOM_SUFFIX_LENGTH, _MAX_NAME_LENGTH = len("-ABCDEFGHIJKL"), 64


class TokenFreePolicyRenderer:
    """Renders IAM statements without CDK tokens.

    A `*` stands for the random suffix that CloudFormation adds to stack ids and generated names.
    """

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        region = "${AWS::Region}" if Token.is_unresolved(stack.region) else stack.region
        account = "${AWS::AccountId}" if Token.is_unresolved(stack.account) else stack.account
        self._name = "*" if Token.is_unresolved(stack.stack_name) else stack.stack_name
        scope = StackIamContext(RegionInfo.get(region).partition or "${AWS::Partition}", region, account, "")
        self._scope = replace(scope, stack_id=scope.arn("cloudformation", f"stack/{self._name}/*"))

    def render_document(self, grants: Iterable[IamAllowStatement]) -> dict[str, Any]:
        return policy_document(
            IamAllowStatement(
                one.actions,
                [self._replace_tokens(resource) for resource in one.resources],
                self._condition_without_tokens(one.condition),
            )
            for one in grants
        )

    def _condition_without_tokens(self, condition: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
        written: dict[str, dict[str, Any]] = {}
        for operator, tests in condition.items():
            for key, value in tests.items():
                text = (
                    self._replace_tokens(value)
                    if isinstance(value, str)
                    else [self._replace_tokens(one) for one in value]
                )
                is_a_pattern = "*" in str(text) and "*" not in str(value)
                written.setdefault(operator.replace("Equals", "Like") if is_a_pattern else operator, {})[key] = text
        return written

    def _replace_tokens(self, text: str) -> str:
        return CDK_STRING_TOKEN_PATTERN.sub(
            lambda token: self._intrinsic_function_as_text(self._stack.resolve(token[0])), text
        )

    def _intrinsic_function_as_text(self, resolved: Any) -> str:
        scope = self._scope
        pseudo = {"Partition": scope.partition, "Region": scope.region, "AccountId": scope.account}
        pseudo |= {"StackId": scope.stack_id, "StackName": self._name}
        match resolved:
            case {"Fn::Join": [glue, list(parts)]}:
                return str(glue.join(map(self._intrinsic_function_as_text, parts)))
            case {"Ref": name} if name.removeprefix("AWS::") in pseudo:
                return pseudo[name.removeprefix("AWS::")]
            case {"Ref": name}:
                return self._reference_as_text(name, None)
            case {"Fn::GetAtt": [name, attribute]}:
                return self._reference_as_text(name, attribute)
            case {"Fn::ImportValue": export}:
                return f"<the value of export {self._intrinsic_function_as_text(export)}>"
        return resolved if isinstance(resolved, str) else f"<{resolved}>"

    def _reference_as_text(self, logical_id: str, attribute: str | None) -> str:
        resource, scope = self._resources_by_logical_id.get(logical_id), self._scope
        match resource and resource.cfn_resource_type:
            case "AWS::StepFunctions::StateMachine":
                name = f"*{logical_id}-*"  # The generated name may begin with the stack's name.
                return name if attribute == "Name" else scope.arn("states", f"stateMachine:{name}")
            case "AWS::Lambda::Function":
                return scope.arn("lambda", f"function:{self._wildcard_for_cfn_generated_name(logical_id)}")
            case "AWS::Logs::LogGroup":
                return scope.arn("logs", f"log-group:{self._wildcard_for_cfn_generated_name(logical_id, 512)}")
            case kind if resource and kind in _ARN_PARTS_BY_IAM_RESOURCE_TYPE:
                service, noun, name_property = _ARN_PARTS_BY_IAM_RESOURCE_TYPE[kind]
                given = self._stack.resolve(resource._cfn_properties)
                name = (
                    self._intrinsic_function_as_text(given[name_property])
                    if name_property in given
                    else self._wildcard_for_cfn_generated_name(logical_id)
                )
                arn = replace(scope, region="").arn(
                    service, f"{noun}{self._intrinsic_function_as_text(given.get('path', '/'))}{name}"
                )
                return arn if attribute or noun == "policy" else name
        return f"<the {attribute or 'value'} of {resource.node.path if resource else logical_id}>"

    def _wildcard_for_cfn_generated_name(self, logical_id: str, limit: int = _MAX_NAME_LENGTH) -> str:
        """A pattern for a generated resource name.

        If the name is too long, CloudFormation truncates both the stack name and the logical id.
        """
        if self._name == "*":
            return f"*{logical_id[:20]}*"
        whole = f"{self._name}-{logical_id}"
        return f"{whole}-*" if len(whole) + _RANDOM_SUFFIX_LENGTH <= limit else f"{self._name[:24]}*-{logical_id[:20]}*"

    @cached_property
    def _resources_by_logical_id(self) -> dict[str, CfnResource]:
        found = (one for one in self._stack.node.find_all() if isinstance(one, CfnResource))
        return {self._stack.resolve(one.logical_id): one for one in found if one.stack is self._stack}
