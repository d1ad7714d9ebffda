"""Chooses the Region and the credentials with which the command reads and writes."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property, partial

import boto3
from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.errors import describe_error, matches
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.errors import CommandError

from .lookup_role import client_arguments, read_as_caller, request_for
from .planning.unread import Unread


class Access:
    def __init__(self, profile: str | None, region: str | None) -> None:
        self._profile, self._region = profile, region
        self._callers: dict[str, Account] = {}

    def account(self, implied_region: str | None = None) -> Account:
        """Under the caller's own credentials."""
        return self._caller_in(self._region or implied_region or self._default_region)

    def look_up(self, stack: StackArtifact, unread: Unread, warn: Callable[[str], None]) -> Account:
        """The stack's own account and Region, reached as `cdk diff` reaches them, but never through a deploy role."""
        caller = self._caller_in(stack.region or self._region or self._default_region)
        wanted = stack.account or caller.id
        is_own = caller.id == wanted
        if (request := request_for(stack, wanted, caller)) is None:
            if is_own:
                return caller
            raise CommandError(
                f"it is for account {wanted} and has no lookup role, but the credentials are for {caller.id}. "
                "Name it by itself, with the matching --profile."
            )
        role = request["RoleArn"]
        try:
            keys = caller.aws.client("sts").assume_role(**request)["Credentials"]
        except ClientError as error:
            if matches(error, "^ExpiredToken"):
                raise
            if is_own:
                warn(f"Could not assume {role}. Going on with your own credentials, which are for that account.")
                return caller
            raise CommandError(
                f"cannot assume {role}: {describe_error(error)}. Allow sts:AssumeRole on it, and bootstrap account "
                f"{wanted} with --trust-for-lookup {caller.id}."
            ) from None
        on_error = partial(read_as_caller, unread, caller if is_own else None)
        account = Account(self._session, region=caller.region, credentials=client_arguments(keys), on_error=on_error)
        if account.id != wanted:
            raise CommandError(f"it is for account {wanted}, but its lookup role {role} is in {account.id}.")
        return account

    def _caller_in(self, region: str) -> Account:
        if region not in self._callers:
            self._callers[region] = Account(self._session, region=region)
        return self._callers[region]

    @property
    def _default_region(self) -> str:
        # `cdk` reads AWS_REGION first, and boto3 does not read it at all.
        if region := os.environ.get("AWS_REGION") or self._session.region_name:
            return region
        raise CommandError("no Region is set. Give --region, or set AWS_REGION or the profile's region.")

    @cached_property
    def _session(self) -> boto3.Session:
        """One for all Regions, so that a profile with MFA asks once."""
        return boto3.Session(profile_name=self._profile, region_name=self._region)
