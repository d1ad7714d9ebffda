"""Runs programs as a user's shell would: with nothing of this test run's make, pytest or virtual environment."""

import os
import subprocess
import sys
from pathlib import Path

from release.project import ROOT

BIN = Path(sys.executable).parent
# Without bytecode, every import of an older aws-cdk-lib takes half a minute.
_INHERITED = ("MAKEFLAGS", "MAKELEVEL", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "VIRTUAL_ENV")
_DESTINATION = ("DOMAIN", "REPOSITORY", "DOMAIN_OWNER", "REGION", "PROFILE", "DRY_RUN")


def run(*command, cwd=None, env=None, check=True):
    kept = {name: value for name, value in os.environ.items() if name not in _INHERITED + _DESTINATION}
    result = subprocess.run(
        command, cwd=cwd, env=kept | (env or {}), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
    )
    assert not (check and result.returncode), f"{command} failed:\n{result.stdout}{result.stderr}"
    return result


def make(*arguments, cwd, **options):
    """The project's Makefile in another folder, which is where dist/ then goes."""
    return run("make", "-f", ROOT / "Makefile", "--old-file=setup", f"BIN={BIN}", *arguments, cwd=cwd, **options)
