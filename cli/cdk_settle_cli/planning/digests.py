"""Computes the SHA-256 digests in a saved plan. The computation is frozen, so that saved plans stay valid."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from cdk_settle_handlers.deployed.assembly import StackArtifact

SHA256_DIGEST_PREFIX = "sha256:"


def sha256_of_json(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return SHA256_DIGEST_PREFIX + hashlib.sha256(text.encode()).hexdigest()


def cloud_assembly_digests(stack: StackArtifact) -> dict[str, str]:
    """Digests of all that a deploy of the stack reads from disk. They do not depend on the assembly's location."""
    assets = []
    for section, key in (("files", "path"), ("dockerImages", "directory")):
        for folder, asset in stack.assets(section):
            source = dict(asset["source"])
            content = _sha256_of_files(folder / source.pop(key)) if key in source else None
            assets.append(sha256_of_json([source, content, asset["destinations"]]))
    return {
        "template": _sha256_of_files(stack.template_file),
        "settings": sha256_of_json([stack.manifest_entry.get("environment"), stack.properties]),
        "assets": sha256_of_json(sorted(assets)),
    }


def _sha256_of_files(path: Path) -> str:
    contents = {}
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                contents[file.relative_to(path).as_posix()] = hashlib.file_digest(stream, "sha256").hexdigest()
    return sha256_of_json(contents)
