"""Synthesizes an app, and finds its stacks and what `cdk deploy` would check and upload for them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from aws_cdk import NestedStack, Stack, Stage

from cdk_settle_handlers.deployed.assembly import StackArtifact, read_assembly_manifest, stacks_in_assembly

from ._errors import LocalCloudError


@dataclass(frozen=True)
class FileAsset:
    file: Path
    bucket: str
    key: str


def synthesize_stack_artifact(stack: Stack) -> StackArtifact:
    folder = _synthesize_app(cast(Stage, Stage.of(stack)))
    manifest = read_assembly_manifest(folder)
    if stack.artifact_id not in manifest["artifacts"]:
        raise LocalCloudError(f"{stack.node.path} was added after its app was synthesized. Use a new App.")
    return StackArtifact(folder, stack.artifact_id, manifest)


def stack_artifacts_in_scope(scope: object) -> list[StackArtifact]:
    """The stack itself, or the stacks of an app or a stage."""
    if isinstance(scope, NestedStack):
        raise LocalCloudError(f"{scope.node.path} is a nested stack. Give the stack that holds it.")
    if isinstance(scope, Stack):
        return [synthesize_stack_artifact(scope)]
    if not isinstance(scope, Stage):
        raise LocalCloudError(f"Give a Stack, a Stage or an App, not {scope!r}.")
    if not (found := list(stacks_in_assembly(_synthesize_app(scope)))):
        raise LocalCloudError(f"{scope.node.path or 'The app'} has no stacks.")
    return found


def missing_context_lookups(stack: StackArtifact) -> list[str]:
    """CDK lists missing context for the whole stage, so it is matched to the stack by account and Region."""
    here, missing = (stack.account, stack.region), stack.manifest.get("missing", [])
    return [one["key"] for one in missing if (one["props"].get("account"), one["props"].get("region")) == here]


def synth_errors(stack: StackArtifact) -> list[str]:
    """Errors are ignored while context is missing, since `cdk` would look it up and synthesize again."""
    return (
        [] if missing_context_lookups(stack) else [f"{path}: {text}" for path, text in stack.metadata("aws:cdk:error")]
    )


def file_assets(stack: StackArtifact) -> Iterator[FileAsset]:
    """The assets that are single files, such as scripts. The test cloud reads no zip archive or image."""
    for folder, asset in stack.assets("files"):
        source = asset["source"]
        is_single_file = source.get("packaging", "file") == "file"
        if is_single_file and source.get("path") not in (None, stack.properties["templateFile"]):
            for destination in asset["destinations"].values():
                yield FileAsset(folder / source["path"], destination["bucketName"], destination["objectKey"])


def _synthesize_app(stage: Stage) -> Path:
    cast(Stage, stage.node.root).synth()  # CDK synthesizes an app only once.
    return Path(stage.outdir)
