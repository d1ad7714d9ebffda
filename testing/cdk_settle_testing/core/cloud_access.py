"""The part of `Cloud` that a service's IAM rules and CloudFormation resource types may use."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from cdk_settle_testing.core.assumptions import CommonAssumptions
from cdk_settle_testing.core.ec2_and_iam import Ec2AndIamLookups


class CloudAccess(Protocol):
    region: str
    account: str
    partition: str

    @property
    def assumptions(self) -> CommonAssumptions: ...

    @property
    def ec2_and_iam(self) -> Ec2AndIamLookups: ...

    def client(self, service: str) -> Any: ...

    def arn(self, service: str, resource: str) -> str: ...

    def calling_as_cloudformation(self) -> AbstractContextManager[None]: ...

    def add_cloudformation_system_tags(self, arn: str, tags: dict[str, str]) -> None: ...
