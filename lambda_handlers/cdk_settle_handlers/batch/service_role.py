"""Restores a deleted service role for a teardown. Without its role, Batch can never delete an environment."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..engine.aws import given, ignoring
from ..engine.common import Switch
from ..engine.outcomes import Wait
from ..engine.run import Run
from .grants import SERVICE_POLICY
from .spec import own_service_role

if TYPE_CHECKING:
    from mypy_boto3_iam import IAMClient

_PROPAGATION_SECONDS = 15
_TRUST = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"Service": "batch.amazonaws.com"}, "Action": "sts:AssumeRole"}],
}


class RestorableRole:
    def __init__(self, run: Run, arn: str) -> None:
        self._run = run
        self._iam: IAMClient = run.aws.client("iam")
        # The path is part of the ARN, which must be the one that Batch remembers.
        path, _, self._name = arn.partition(":role")[2].rpartition("/")
        self._path = path + "/"
        self._policy = f"arn:{arn.split(':')[1]}:iam::aws:policy/{SERVICE_POLICY}"

    @classmethod
    def of(cls, run: Run) -> RestorableRole | None:
        values = run.request.values
        arn = own_service_role(values)
        allowed = arn and values["restore_service_role"] and not run.forbids(Switch.RESTORING_ROLES)
        return cls(run, arn) if allowed else None

    def restore(self) -> Wait | None:
        """None when the role is there and has had time to spread."""
        run = self._run
        if run.recently("restore role", _PROPAGATION_SECONDS):
            return Wait(f"waiting for the restored role {self._name} to spread")
        role = self._read()
        if role is None:
            self._iam.create_role(
                RoleName=self._name,
                Path=self._path,
                AssumeRolePolicyDocument=json.dumps(_TRUST),
                Description="Restored by cdk-settle so that Batch can delete a compute environment; removed afterwards",
                Tags=[{"Key": key, "Value": value} for key, value in run.request.owner.tags.items()],
                **given(PermissionsBoundary=run.request.values["restore_boundary"]),
            )
        elif run.count("restore role") or not self._is_ours(role):
            return None
        self._iam.attach_role_policy(RoleName=self._name, PolicyArn=self._policy)
        run.record("restore role")
        return Wait(f"restoring the role {self._name}", _PROPAGATION_SECONDS)

    def drop(self) -> None:
        """Remove the role only if we restored it, not if someone else has made it since."""
        role = self._read()
        if role and self._is_ours(role):
            with ignoring("^NoSuchEntity"):
                self._iam.detach_role_policy(RoleName=self._name, PolicyArn=self._policy)
            with ignoring("^NoSuchEntity"):
                self._iam.delete_role(RoleName=self._name)

    def _read(self) -> Mapping[str, Any] | None:
        # IAM authorises a missing role by its name alone, so a grant on a role with a path does not cover it.
        with ignoring("^NoSuchEntity" if self._path == "/" else "^NoSuchEntity|^AccessDenied"):
            return self._iam.get_role(RoleName=self._name)["Role"]
        return None

    def _is_ours(self, role: Mapping[str, Any]) -> bool:
        return self._run.request.owner.owns({tag["Key"]: tag["Value"] for tag in role.get("Tags", [])})
