"""Builds the three files of a release."""

import subprocess
import sys
from pathlib import Path

from release.api import public_api
from release.listing import write_listing
from release.project import Project, ReleaseError, ReleaseFiles


def build(project: Project, folder: Path) -> ReleaseFiles:
    files = project.files(folder)
    # The wheel is made from the sdist. Without isolation, the pinned hatchling makes the same bytes every time.
    _run("build", "--no-isolation", "--outdir", str(folder.resolve()), str(project.root))
    _run("twine", "--no-color", "check", "--strict", str(files.wheel), str(files.sdist))
    write_listing(project, public_api(), files.listing)
    return files


def _run(module: str, *arguments: str) -> None:
    result = subprocess.run([sys.executable, "-P", "-m", module, *arguments], capture_output=True, text=True)
    if result.returncode:
        raise ReleaseError(f"{module} failed:\n{result.stdout}{result.stderr}")
