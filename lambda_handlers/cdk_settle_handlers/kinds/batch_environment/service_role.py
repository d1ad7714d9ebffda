"""Temporarily recreates a deleted service role, because Batch cannot delete an environment without its role."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...aws.client import without_empty_params
from ...aws.errors import ignoring_aws_error
from ...model.resource import ForbiddableAction
from ...runtime.decision import WriteTrigger
from ...runtime.journal_keys import JournalEventKey
from ...runtime.obstacles import DeleteBlocker, DeleteSideEffect
from ...runtime.outcomes import PollAfterMinimumDelay, PollAgain, RequestPending
from ...runtime.run import RequestContext
from .iam import BATCH_SERVICE_ROLE_POLICY
from .model import ComputeEnvironmentModel

if TYPE_CHECKING:
    from mypy_boto3_iam import IAMClient

_IAM_PROPAGATION_SECONDS = 15
_BATCH_TRUST_POLICY = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"Service": "batch.amazonaws.com"}, "Action": "sts:AssumeRole"}],
}

_SERVICE_ROLE_WAS_RECREATED = JournalEventKey("restore role")


class MissingServiceRole(DeleteBlocker[ComputeEnvironmentModel]):
    """Blocks an environment's deletion if its custom service role has been deleted."""

    needs_force = True
    fields_set_by_force_flag = (ComputeEnvironmentModel.restore_service_role.name,)

    def destructive_effects(self, situation: WriteTrigger) -> tuple[()]:
        return ()

    def effects(self) -> Iterator[DeleteSideEffect]:
        if self.run.request.desired.has_custom_service_role and (role := BatchServiceRole(self.run)).is_missing():
            yield DeleteSideEffect(f"restore the service role {role.name} for the teardown")

    def clear(self) -> RequestPending | None:
        """Recreate the deleted service role. Return None once the role is usable, or if recreating is not allowed."""
        return BatchServiceRole(self.run).recreate_if_missing() if _may_recreate_service_role(self.run) else None


def delete_recreated_service_role(run: RequestContext[ComputeEnvironmentModel]) -> None:
    if _may_recreate_service_role(run):
        BatchServiceRole(run).delete_if_recreated()


def _may_recreate_service_role(run: RequestContext[ComputeEnvironmentModel]) -> bool:
    declared = run.request.desired
    return (
        declared.has_custom_service_role
        and declared.restore_service_role
        and ForbiddableAction.RECREATING_SERVICE_ROLES not in declared.forbidden
    )


class BatchServiceRole:
    def __init__(self, run: RequestContext[ComputeEnvironmentModel]) -> None:
        self._run = run
        self._iam: IAMClient = run.aws.client("iam")
        arn = str(run.request.desired.service_role)
        # The restored role needs the same path, because its ARN must equal the ARN that Batch has stored.
        path, _, self.name = arn.partition(":role")[2].rpartition("/")
        self._path = path + "/"
        self._policy = f"arn:{arn.split(':')[1]}:iam::aws:policy/{BATCH_SERVICE_ROLE_POLICY}"

    def is_missing(self) -> bool:
        with ignoring_aws_error("^NoSuchEntity"):
            self._iam.get_role(RoleName=self.name)
            return False
        return True

    def recreate_if_missing(self) -> RequestPending | None:
        run = self._run
        if run.was_recorded_within_seconds(_SERVICE_ROLE_WAS_RECREATED, _IAM_PROPAGATION_SECONDS):
            return PollAgain(f"waiting for the restored role {self.name} to spread")
        role = self._get_role()
        if role is None:
            self._iam.create_role(
                RoleName=self.name,
                Path=self._path,
                AssumeRolePolicyDocument=json.dumps(_BATCH_TRUST_POLICY),
                Description="Restored by cdk-settle so that Batch can delete a compute environment; removed afterwards",
                Tags=[{"Key": key, "Value": value} for key, value in run.request.owner.tags.items()],
                **without_empty_params(PermissionsBoundary=run.request.desired.restore_boundary),
            )
        elif run.times_recorded_in_checkpoint(_SERVICE_ROLE_WAS_RECREATED) or not self._has_our_ownership_tags(role):
            return None
        self._iam.attach_role_policy(RoleName=self.name, PolicyArn=self._policy)
        run.record_in_checkpoint(_SERVICE_ROLE_WAS_RECREATED)
        return PollAfterMinimumDelay(f"restoring the role {self.name}", _IAM_PROPAGATION_SECONDS)

    def delete_if_recreated(self) -> None:
        """Delete the service role only if its `settle:*` tags show that this provider recreated it."""
        role = self._get_role()
        if role and self._has_our_ownership_tags(role):
            with ignoring_aws_error("^NoSuchEntity"):
                self._iam.detach_role_policy(RoleName=self.name, PolicyArn=self._policy)
            with ignoring_aws_error("^NoSuchEntity"):
                self._iam.delete_role(RoleName=self.name)

    def _get_role(self) -> Mapping[str, Any] | None:
        # For a missing role with a path, IAM returns AccessDenied, because it then authorizes by the role's name alone.
        with ignoring_aws_error("^NoSuchEntity" if self._path == "/" else "^NoSuchEntity|^AccessDenied"):
            return self._iam.get_role(RoleName=self.name)["Role"]
        return None

    def _has_our_ownership_tags(self, role: Mapping[str, Any]) -> bool:
        return self._run.request.owner.owns({tag["Key"]: tag["Value"] for tag in role.get("Tags", [])})
