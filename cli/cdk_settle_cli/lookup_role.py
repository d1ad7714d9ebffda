"""The role that `cdk bootstrap` makes for reading an account, and that the assembly names for each stack."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from cdk_settle_handlers.aws.client import given, ignoring
from cdk_settle_handlers.deployed.account import Account

from .planning.assembly import StackArtifact
from .planning.unread import FIELDS_BY_READ, Unread


def request_for(stack: StackArtifact, account_id: str, caller: Account) -> dict[str, Any] | None:
    """The parameters of AssumeRole, as the CDK CLI makes them. None if the stack's synthesizer names no role."""
    role = stack.properties.get("lookupRole") or {}
    if not (arn := role.get("arn")):
        return None
    for name, value in {"Partition": caller.partition, "AccountId": account_id, "Region": caller.region}.items():
        arn = arn.replace(f"${{AWS::{name}}}", value)
    options = role.get("assumeRoleAdditionalOptions") or {}
    request = {
        "RoleArn": arn,
        "ExternalId": role.get("assumeRoleExternalId"),
        "RoleSessionName": os.environ.get("CDK_ROLE_SESSION_NAME") or "cdk-settle",
        **options,
        "TransitiveTagKeys": [tag["Key"] for tag in options.get("Tags", [])],
    }
    return dict(given(**request))


@dataclass(frozen=True)
class LookupSession:
    """The caller's session with the role's keys. The profile's other settings, such as its endpoints, still hold."""

    session: Any
    keys: Mapping[str, Any]
    unread: Unread
    caller: Account | None
    """Set if the caller is in the role's account."""

    def client(self, service: str, **options: Any) -> Any:
        client = self.session.client(
            service,
            aws_access_key_id=self.keys["AccessKeyId"],
            aws_secret_access_key=self.keys["SecretAccessKey"],
            aws_session_token=self.keys["SessionToken"],
            **options,
        )
        if service != "emr":
            return client
        return _Emr([client, *([self.caller.aws.client(service)] if self.caller else [])], self.unread)


class _Emr:
    """Gets by without the reads that the role lacks, which would otherwise fail every stack with an EMR cluster."""

    def __init__(self, clients: list[Any], unread: Unread) -> None:
        self._clients, self._unread = clients, unread

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return partial(self._read, operation) if operation in FIELDS_BY_READ else getattr(self._clients[0], operation)

    def _read(self, operation: str, /, **params: Any) -> Any:
        for client in self._clients:
            with ignoring("^AccessDenied"):
                return getattr(client, operation)(**params)
        self._unread.add(params["ClusterId"], operation)
        return {}
