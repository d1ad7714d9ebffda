"""Assumes the lookup role, which `cdk bootstrap` creates for reading an account."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from botocore import xform_name
from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.client import ApiCall, without_empty_params
from cdk_settle_handlers.aws.errors import aws_error_matches, ignoring_aws_error
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact, replace_environment_placeholders

from .planning.unreadable_fields import UnreadableFields, find_read_outside_read_only_access


def assume_role_parameters(stack: StackArtifact, account_id: str, caller: Account) -> dict[str, Any] | None:
    """The AssumeRole parameters that the CDK CLI would send, or None if the stack has no lookup role."""
    role = stack.properties.get("lookupRole") or {}
    if not (arn := role.get("arn")):
        return None
    arn = replace_environment_placeholders(arn, partition=caller.partition, account=account_id, region=caller.region)
    options = role.get("assumeRoleAdditionalOptions") or {}
    request = {
        "RoleArn": arn,
        "ExternalId": role.get("assumeRoleExternalId"),
        "RoleSessionName": os.environ.get("CDK_ROLE_SESSION_NAME") or "cdk-settle",
        **options,
        "TransitiveTagKeys": [tag["Key"] for tag in options.get("Tags", [])],
    }
    return dict(without_empty_params(**request))


def to_boto_client_credentials(keys: Mapping[str, Any]) -> dict[str, str]:
    """The role's keys are passed to clients of the user's session, so the profile's other settings apply."""
    return {
        "aws_access_key_id": keys["AccessKeyId"],
        "aws_secret_access_key": keys["SecretAccessKey"],
        "aws_session_token": keys["SessionToken"],
    }


def retry_read_with_user_credentials(
    unreadable: UnreadableFields, caller: Account | None, call: ApiCall, error: ClientError
) -> Any:
    """Repeat a read that the role was denied with the user's credentials, or record its field as not checked."""
    if (read := find_read_outside_read_only_access(call)) is None or not aws_error_matches(error, "^AccessDenied"):
        return None
    if caller:
        with ignoring_aws_error("^AccessDenied"):
            return getattr(caller.aws.client(call.service), xform_name(call.operation))(**call.params)
    unreadable.record_denied_read(call.params[read.id_parameter], read)
    return {}
