"""Sets the provider's logical ids, which must never change, since CloudFormation refuses to change a ServiceToken."""

from __future__ import annotations

from aws_cdk import CfnResource
from constructs import IConstruct

PROVIDER_CONSTRUCT_ID = "SettleProvider"


def set_fixed_logical_id(resource: IConstruct | None, name: str) -> None:
    if isinstance(resource, CfnResource):
        resource.override_logical_id(PROVIDER_CONSTRUCT_ID + name)
