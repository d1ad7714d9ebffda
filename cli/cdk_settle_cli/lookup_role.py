"""The role that `cdk bootstrap` makes for reading an account, and that the assembly names for each stack."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from botocore import xform_name
from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.client import ApiCall, without_empty
from cdk_settle_handlers.aws.errors import ignoring, matches
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact, replace_placeholders

from .planning.unread import Unread, restricted_read_for


def request_for(stack: StackArtifact, account_id: str, caller: Account) -> dict[str, Any] | None:
    """The parameters of AssumeRole, as the CDK CLI makes them. None if the stack's synthesizer names no role."""
    role = stack.properties.get("lookupRole") or {}
    if not (arn := role.get("arn")):
        return None
    arn = replace_placeholders(arn, partition=caller.partition, account=account_id, region=caller.region)
    options = role.get("assumeRoleAdditionalOptions") or {}
    request = {
        "RoleArn": arn,
        "ExternalId": role.get("assumeRoleExternalId"),
        "RoleSessionName": os.environ.get("CDK_ROLE_SESSION_NAME") or "cdk-settle",
        **options,
        "TransitiveTagKeys": [tag["Key"] for tag in options.get("Tags", [])],
    }
    return dict(without_empty(**request))


def client_arguments(keys: Mapping[str, Any]) -> dict[str, str]:
    """The role's keys go to clients of the caller's session, so the profile's other settings still hold."""
    return {
        "aws_access_key_id": keys["AccessKeyId"],
        "aws_secret_access_key": keys["SecretAccessKey"],
        "aws_session_token": keys["SessionToken"],
    }


def read_as_caller(unread: Unread, caller: Account | None, call: ApiCall, error: ClientError) -> Any:
    """Make a read that the role lacks with the caller's credentials, or else note it as not checked."""
    if (read := restricted_read_for(call)) is None or not matches(error, "^AccessDenied"):
        return None
    if caller:
        with ignoring("^AccessDenied"):
            return getattr(caller.aws.client(call.service), xform_name(call.operation))(**call.params)
    unread.add(call.params[read.id_parameter], read)
    return {}
