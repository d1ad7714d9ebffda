"""Emulates one account in one Region, and deploys stacks into it as the `cdk` command would."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cdk_settle_handlers.deployed.assembly import StackArtifact, replace_environment_placeholders
from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation import records
from cdk_settle_testing.shared_faults import SharedFaults

from . import _inventory
from ._assembly import file_assets, missing_context_lookups
from ._construct_paths import ConstructPaths
from ._errors import LocalCloudError
from ._handlers import emulator_with_lambda_handlers
from ._results import Call, LostWork, Placeholder, Result

CDK_START_UP_SECONDS = 3
"""The least time that a `cdk` command takes to start. Reads after the previous command are stale for this long."""


@dataclass
class DeployedStackRecord:
    artifact: StackArtifact
    recorded_resources: _inventory.StackResourceSnapshots = field(default_factory=dict)


class EmulatedAccountRegion:
    def __init__(self, account: str, region: str, faults: SharedFaults) -> None:
        self.cloud = Cloud(region=region, account=account, shared_faults=faults)
        self.world = emulator_with_lambda_handlers(self.cloud, for_any_stack=True)
        self.deployed: dict[str, DeployedStackRecord] = {}
        """The deployed stacks, by name."""

    def deploy_stack(
        self, artifact: StackArtifact, parameters: Mapping[str, str], options: Mapping[str, Any]
    ) -> Result:
        stack, declared = self.world.stack(artifact.stack_name), artifact.template.get("Parameters", {})
        previous = stack.template.parameters if stack.template else {}  # `cdk deploy` reuses these values.
        values = {name: value for name, value in {**previous, **parameters}.items() if name in declared}
        self._publish_assets(artifact)
        self.world.run_for(CDK_START_UP_SECONDS, strict=False)
        outcome = stack.deploy(artifact.template, parameters=values, tags=artifact.tags, strict=False, **options)
        stack.has_termination_protection = artifact.has_termination_protection and stack.template is not None
        result = self._build_deploy_result(
            self.deployed.setdefault(stack.name, DeployedStackRecord(artifact)), artifact, outcome
        )
        reason = "The context does not have it, so CDK used its dummy value."
        lookups = [Placeholder(name=key, type="lookup", reason=reason) for key in missing_context_lookups(artifact)]
        return replace(result, placeholders=[*result.placeholders, *lookups])

    def destroy_stack(self, stack_name: str) -> Result:
        stack, deployed = self.world.stack(stack_name), self.deployed[stack_name]
        if stack.has_termination_protection:
            raise LocalCloudError(f"{stack_name} has termination protection. Deploy it without, and then destroy it.")
        self.world.run_for(CDK_START_UP_SECONDS, strict=False)
        result = self._build_deploy_result(deployed, deployed.artifact, stack.destroy(strict=False))
        if result.ok:
            del self.deployed[stack_name]
        return result

    def resolve_template_expression(self, stack_name: str, nested: Sequence[str], expression: Any) -> Any:
        """`nested` has the logical ids of the nested stacks that lead to the stack that has the expression."""
        stack = self.world.stacks.get(stack_name)
        for logical_id in nested:
            resource = stack.resources.get(logical_id) if stack else None
            stack = self.world.find_stack(resource.physical_id) if resource else None
        if not (stack and stack.template):
            raise LocalCloudError(f"{'/'.join([stack_name, *nested])} is not deployed.")
        return stack.template.resolve_intrinsics(expression)

    def _publish_assets(self, artifact: StackArtifact) -> None:
        """Upload the assets to the bucket that the stack's synthesizer names, and create that bucket if needed."""
        for asset in file_assets(artifact):
            s3, bucket, region = (
                self.cloud.client("s3"),
                self._substitute_account_and_region(asset.bucket),
                self.cloud.region,
            )
            if bucket not in (one["Name"] for one in s3.list_buckets()["Buckets"]):
                place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
                s3.create_bucket(Bucket=bucket, **place)
            s3.put_object(
                Bucket=bucket, Key=self._substitute_account_and_region(asset.key), Body=asset.file.read_bytes()
            )

    def _substitute_account_and_region(self, text: str) -> str:
        cloud = self.cloud
        return replace_environment_placeholders(
            text, partition=cloud.partition, account=cloud.account, region=cloud.region
        )

    def _build_deploy_result(
        self, deployed: DeployedStackRecord, artifact: StackArtifact, outcome: records.StackOperationResult
    ) -> Result:
        stack, before = self.world.stack(artifact.stack_name), deployed.recorded_resources
        paths = ConstructPaths(artifact)
        after = deployed.recorded_resources = _inventory.snapshot_stack_resources(stack, paths, before)
        if outcome.ok:
            deployed.artifact = artifact
        assert self.world.placeholders
        return Result(
            stack_name=stack.name,
            status=outcome.status,
            reason=_first_failure_reason(outcome, paths),
            duration=outcome.duration,
            outputs=dict(stack.outputs),
            calls=[
                Call(service=c.service, operation=c.operation, params=c.params, error=c.error, is_write=c.is_write)
                for c in outcome.calls
                if c.service != "stepfunctions"
            ],
            changes=list(_inventory.resource_changes_between(before, after, outcome.retained, self.cloud.region)),
            lost_work=[
                LostWork(kind=one.kind, name=one.name, cause=one.cause)
                for one in outcome.losses
                if not one.is_stack_owned
            ],
            placeholders=list(
                _inventory.placeholders_for_unemulated_resources(after.values(), self.world.placeholders)
            ),
        )


def _first_failure_reason(outcome: records.StackOperationResult, paths: ConstructPaths) -> str:
    if not outcome.failures:
        return ""
    logical_id, reason = outcome.failures[0]
    return f"{paths.path_of_logical_id(logical_id) or logical_id}: {reason.removeprefix(f'{logical_id}: ')}"
