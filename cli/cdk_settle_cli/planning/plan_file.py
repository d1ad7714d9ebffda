"""Reads and writes saved plans. Later releases must be able to read every version of the format."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cdk_settle_handlers.deployed.difference import PropertyDifference
from cdk_settle_handlers.deployed.errors import CommandError

from .digests import sha256_of_json
from .model import DeployPlan, PlanAction, PlanEntry

PLAN_FILE_FORMAT = "cdk-settle-plan"
PLAN_FILE_VERSION = 1


@dataclass(frozen=True)
class SavedPlan:
    plan: DeployPlan
    assembly_folder: Path
    """The folder that the assembly was in. `apply` compares only the assembly's content."""


def write_plan_file(file: Path, saved: SavedPlan) -> None:
    """Write the file atomically."""
    # The path is relative, so that a plan and its assembly can be moved together.
    folder = Path(os.path.relpath(saved.assembly_folder.resolve(), file.resolve().parent))
    document = {
        "format": PLAN_FILE_FORMAT,
        "version": PLAN_FILE_VERSION,
        "assembly_folder": folder.as_posix(),
        "plan": asdict(saved.plan),
    }
    text = json.dumps({**document, "digest": sha256_of_json(document)}, indent=2) + "\n"
    try:
        with tempfile.TemporaryDirectory(dir=file.resolve().parent, prefix=".cdk-settle-") as scratch:
            draft = Path(scratch, "plan")
            with draft.open("w", encoding="utf-8") as stream:
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file.resolve())
    except OSError as error:
        raise CommandError(f"cannot write the plan to {file}: {error.strerror}.") from None


def check_plan_file_is_writable(file: Path) -> None:
    """Check the path before planning. A device such as /dev/stdout must not be replaced by a file."""
    if file.exists() and not file.is_file():
        raise CommandError(f"--out is {file}, but must be a regular file. For standard output, use --json.")
    if not file.resolve().parent.is_dir():
        raise CommandError(f"cannot write the plan to {file}: its folder does not exist.")


def read_plan_file(file: Path) -> SavedPlan:
    damaged = CommandError(f"{file} is damaged, or was edited. Make it again with `cdk-settle plan --out`.")
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise CommandError(f"cannot read the plan {file}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise damaged from None
    if not isinstance(document, dict) or document.get("format") != PLAN_FILE_FORMAT:
        raise CommandError(f"{file} is not a plan of cdk-settle. Make one with `cdk-settle plan --out`.")
    version = document.get("version")
    if isinstance(version, int) and version > PLAN_FILE_VERSION:
        raise CommandError(
            f"{file} is from a newer cdk-settle: it has version {version}, and this one reads up to "
            f"{PLAN_FILE_VERSION}. Upgrade cdk-settle, or plan again."
        )
    if version != PLAN_FILE_VERSION or document.pop("digest", None) != sha256_of_json(document):
        raise damaged
    try:
        plan = DeployPlan(
            **{**document["plan"], "changes": [_plan_entry_from_json(one) for one in document["plan"]["changes"]]}
        )
        return SavedPlan(plan, (file.resolve().parent / document["assembly_folder"]).resolve())
    except (KeyError, TypeError, ValueError):
        raise damaged from None


def _plan_entry_from_json(saved: dict[str, Any]) -> PlanEntry:
    differences = [PropertyDifference(**one) for one in saved["differences"]]
    return PlanEntry(**{**saved, "action": PlanAction(saved["action"]), "differences": differences})
