"""One account in one Region, and what the `cdk` command would do to deploy a stack into it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cdk_settle_handlers.deployed.assembly import StackArtifact, replace_placeholders
from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation import records
from cdk_settle_testing.shared_faults import SharedFaults

from . import _inventory
from ._assembly import file_assets, missing_lookups
from ._construct_paths import ConstructPaths
from ._errors import LocalCloudError
from ._handlers import world_with_handlers
from ._results import Call, LostWork, Placeholder, Result

START_UP_SECONDS = 3
"""No `cdk` command follows another any sooner, and reads are stale for that long."""


@dataclass
class Deployed:
    artifact: StackArtifact
    inventory: _inventory.Inventory = field(default_factory=dict)


class Environment:
    def __init__(self, account: str, region: str, faults: SharedFaults) -> None:
        self.cloud = Cloud(region=region, account=account, shared_faults=faults)
        self.world = world_with_handlers(self.cloud, for_any_stack=True)
        self.deployed: dict[str, Deployed] = {}
        """By stack name."""

    def deploy(self, artifact: StackArtifact, parameters: Mapping[str, str], options: Mapping[str, Any]) -> Result:
        stack, declared = self.world.stack(artifact.stack_name), artifact.template.get("Parameters", {})
        previous = stack.template.parameters if stack.template else {}  # As `cdk deploy --previous-parameters`.
        values = {name: value for name, value in {**previous, **parameters}.items() if name in declared}
        self._publish_assets(artifact)
        self.world.run_for(START_UP_SECONDS, strict=False)
        outcome = stack.deploy(artifact.template, parameters=values, tags=artifact.tags, strict=False, **options)
        stack.protected = artifact.has_termination_protection and stack.template is not None
        result = self._report(self.deployed.setdefault(stack.name, Deployed(artifact)), artifact, outcome)
        reason = "The context does not have it, so CDK used its dummy value."
        lookups = [Placeholder(name=key, type="lookup", reason=reason) for key in missing_lookups(artifact)]
        return replace(result, placeholders=[*result.placeholders, *lookups])

    def destroy(self, stack_name: str) -> Result:
        stack, deployed = self.world.stack(stack_name), self.deployed[stack_name]
        if stack.protected:
            raise LocalCloudError(f"{stack_name} has termination protection. Deploy it without, and then destroy it.")
        self.world.run_for(START_UP_SECONDS, strict=False)
        result = self._report(deployed, deployed.artifact, stack.destroy(strict=False))
        if result.ok:
            del self.deployed[stack_name]
        return result

    def resolve(self, stack_name: str, nested: Sequence[str], expression: Any) -> Any:
        """`nested` are the logical ids of the nested stacks that lead to the expression's own."""
        stack = self.world.stacks.get(stack_name)
        for logical_id in nested:
            resource = stack.resources.get(logical_id) if stack else None
            stack = self.world.find_stack(resource.physical_id) if resource else None
        if not (stack and stack.template):
            raise LocalCloudError(f"{'/'.join([stack_name, *nested])} is not deployed.")
        return stack.template.resolve(expression)

    def _publish_assets(self, artifact: StackArtifact) -> None:
        """Into whichever bucket the stack's synthesizer names, as if the account had been bootstrapped with it."""
        for asset in file_assets(artifact):
            s3, bucket, region = self.cloud.client("s3"), self._fill_in(asset.bucket), self.cloud.region
            if bucket not in (one["Name"] for one in s3.list_buckets()["Buckets"]):
                place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
                s3.create_bucket(Bucket=bucket, **place)
            s3.put_object(Bucket=bucket, Key=self._fill_in(asset.key), Body=asset.file.read_bytes())

    def _fill_in(self, text: str) -> str:
        cloud = self.cloud
        return replace_placeholders(text, partition=cloud.partition, account=cloud.account, region=cloud.region)

    def _report(self, deployed: Deployed, artifact: StackArtifact, outcome: records.Result) -> Result:
        stack, before = self.world.stack(artifact.stack_name), deployed.inventory
        paths = ConstructPaths(artifact)
        after = deployed.inventory = _inventory.take(stack, paths, before)
        if outcome.ok:
            deployed.artifact = artifact
        assert self.world.placeholders
        return Result(
            stack_name=stack.name,
            status=outcome.status,
            reason=_reason(outcome, paths),
            duration=outcome.duration,
            outputs=dict(stack.outputs),
            calls=[
                Call(service=c.service, operation=c.operation, params=c.params, error=c.error, is_write=c.is_write)
                for c in outcome.calls
                if c.service != "stepfunctions"
            ],
            changes=list(_inventory.changes(before, after, outcome.retained, self.cloud.region)),
            lost_work=[
                LostWork(kind=one.kind, name=one.name, cause=one.cause)
                for one in outcome.losses
                if not one.is_stack_owned
            ],
            placeholders=list(_inventory.placeholders(after.values(), self.world.placeholders)),
        )


def _reason(outcome: records.Result, paths: ConstructPaths) -> str:
    if not outcome.failures:
        return ""
    logical_id, reason = outcome.failures[0]
    return f"{paths.of_logical_id(logical_id) or logical_id}: {reason.removeprefix(f'{logical_id}: ')}"
