"""IAM statements as plain data, so that a resource type can list its actions beside the code that needs them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .markers import STACK_ID_TAG

IamCondition = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class IamAllowStatement:
    actions: Sequence[str]
    resources: Sequence[str] = ("*",)
    condition: IamCondition = field(default_factory=dict)


@dataclass(frozen=True)
class StackIamContext:
    """The partition, Region, account and id of a stack. At synth, all four are CDK tokens."""

    partition: str
    region: str
    account: str
    stack_id: str

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.region}:{self.account}:{resource}"

    @property
    def if_owned_by_stack(self) -> IamCondition:
        return {"StringEquals": {f"aws:ResourceTag/{STACK_ID_TAG}": self.stack_id}}

    @property
    def if_request_has_stack_tag(self) -> IamCondition:
        """The IAM condition that a request, such as a create call, sets the settle:stack tag to this stack's id."""
        return {"StringEquals": {f"aws:RequestTag/{STACK_ID_TAG}": self.stack_id}}

    def allow_service_linked_role(self, service: str) -> IamAllowStatement:
        """Allow creating a service-linked role.

        The service creates the role with the caller's permissions on first use.
        """
        return IamAllowStatement(
            ["iam:CreateServiceLinkedRole"],
            [f"arn:{self.partition}:iam::{self.account}:role/aws-service-role/{service}.amazonaws.com*/*"],
            {"StringLike": {"iam:AWSServiceName": f"{service}.amazonaws.com*"}},
        )
