"""Reads the stacks of a cloud assembly, for the command and for LocalCloud."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..model.types import ValuesByName
from .errors import CommandError

_MANIFEST_FILE = "manifest.json"
_STACK_ARTIFACT_TYPE = "aws:cloudformation:stack"


@dataclass(frozen=True)
class StackArtifact:
    """One stack of a cloud assembly."""

    folder: Path
    """The folder of the app's assembly, or of the Stage that has the stack."""
    id: str
    manifest: ValuesByName = field(compare=False, repr=False)

    @classmethod
    def find(cls, folder: Path, name: str) -> StackArtifact:
        """Find a stack by its construct path, as `cdk` does, or else by its name in CloudFormation."""
        stacks = list(stacks_in_assembly(folder))
        found = [one for one in stacks if one.path == name] or [one for one in stacks if one.stack_name == name]
        if len(found) != 1:
            choices = ", ".join(one.path for one in found or stacks) or "none"
            raise CommandError(
                f"the app has {len(found) or 'no'} stacks called {name!r}. Name one of these: {choices}."
            )
        return found[0]

    @classmethod
    def in_deploy_order(cls, folder: Path) -> list[StackArtifact]:
        if stacks := stacks_in_dependency_order(stacks_in_assembly(folder)):
            return stacks
        raise CommandError("the app has no stacks. Check --app and --context.")

    @property
    def dependencies(self) -> list[StackArtifact]:
        """The stacks that `cdk` deploys before this stack. CDK allows only stacks of the same Stage."""
        return [replace(self, id=name) for name in self._dependencies_of_type(_STACK_ARTIFACT_TYPE)]

    @property
    def path(self) -> str:
        return str(self.manifest_entry.get("displayName", self.id))

    @property
    def manifest_entry(self) -> ValuesByName:
        return dict(self.manifest["artifacts"][self.id])

    @property
    def properties(self) -> ValuesByName:
        return dict(self.manifest_entry.get("properties", {}))

    @property
    def stack_name(self) -> str:
        return str(self.properties.get("stackName", self.id))

    @property
    def account(self) -> str | None:
        return self._account_and_region[0]

    @property
    def region(self) -> str | None:
        return self._account_and_region[1]

    @property
    def tags(self) -> dict[str, str]:
        return dict(self.properties.get("tags", {}))

    @property
    def has_termination_protection(self) -> bool:
        return bool(self.properties.get("terminationProtection"))

    @property
    def template_file(self) -> Path:
        return self.folder / str(self.properties["templateFile"])

    @cached_property
    def template(self) -> ValuesByName:
        return _load_json(self.template_file)

    def nested_template(self, url: Any) -> ValuesByName | None:
        """The template that will be uploaded to this URL. The URL may be an unevaluated expression."""
        text = json.dumps(url)
        for folder, asset in self.assets("files"):
            if any(destination["objectKey"] in text for destination in asset["destinations"].values()):
                return _load_json(folder / asset["source"]["path"])
        return None

    def assets(self, section: str) -> list[tuple[Path, ValuesByName]]:
        """The "files" or "dockerImages" of the stack, each with the folder that its source path is relative to."""
        manifests = self._dependencies_of_type("cdk:asset-manifest").values()
        files = [self.folder / one["properties"]["file"] for one in manifests]
        by_id = {id: (file.parent, asset) for file in files for id, asset in _load_json(file).get(section, {}).items()}
        return list(by_id.values())

    def metadata(self, entry_type: str) -> Iterator[tuple[str, str]]:
        """The construct path and the data of each metadata entry of this type."""
        file = self.manifest_entry.get("additionalMetadataFile")
        by_path = {**self.manifest_entry.get("metadata", {}), **(_load_json(self.folder / file) if file else {})}
        for path, entries in by_path.items():
            yield from ((path.lstrip("/"), one["data"]) for one in entries if one["type"] == entry_type)

    @property
    def _account_and_region(self) -> list[str | None]:
        environment = self.manifest_entry.get("environment", "aws://unknown-account/unknown-region")
        return [None if part.startswith("unknown-") else part for part in environment.split("/")[2:]]

    def _dependencies_of_type(self, artifact_type: str) -> dict[str, ValuesByName]:
        found = {id: self.manifest["artifacts"].get(id, {}) for id in self.manifest_entry.get("dependencies", [])}
        return {id: artifact for id, artifact in found.items() if artifact.get("type") == artifact_type}


def read_assembly_manifest(folder: Path) -> ValuesByName:
    if not (folder / _MANIFEST_FILE).is_file():
        raise CommandError(f"{folder} is no cloud assembly: it has no {_MANIFEST_FILE}. Give one with --app.")
    return _load_json(folder / _MANIFEST_FILE)


def stacks_in_assembly(folder: Path) -> Iterator[StackArtifact]:
    """The stacks of an app or a Stage, with those of the Stages in it."""
    manifest = read_assembly_manifest(folder)
    for id, artifact in manifest.get("artifacts", {}).items():
        if artifact.get("type") == _STACK_ARTIFACT_TYPE:
            yield StackArtifact(folder, id, manifest)
        elif artifact.get("type") == "cdk:cloud-assembly":
            yield from stacks_in_assembly(folder / artifact["properties"]["directoryName"])


def stacks_in_dependency_order(stacks: Iterable[StackArtifact]) -> list[StackArtifact]:
    """List each stack once, after the stacks that it depends on, and otherwise in the given order."""
    ordered: dict[StackArtifact, None] = {}

    def add(stack: StackArtifact, dependants: Sequence[StackArtifact]) -> None:
        if stack in dependants:
            raise CommandError(f"stack {stack.path} depends on itself. Break that cycle in the app.")
        if stack not in ordered:
            for dependency in stack.dependencies:
                add(dependency, [*dependants, stack])
            ordered[stack] = None

    for stack in stacks:
        add(stack, [])
    return list(ordered)


def replace_environment_placeholders(text: str, *, partition: str, account: str, region: str) -> str:
    """Fill in the placeholders, such as ${AWS::Region}, that a manifest has in ARNs and bucket names."""
    for name, value in {"Partition": partition, "AccountId": account, "Region": region}.items():
        text = text.replace(f"${{AWS::{name}}}", value)
    return text


def _load_json(file: Path) -> ValuesByName:
    try:
        document = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise CommandError(f"cannot read {file}: {error}. Synthesize the app again.") from None
    if not isinstance(document, dict):
        raise CommandError(f"{file} holds no JSON object. Synthesize the app again.")
    return document
