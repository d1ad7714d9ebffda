"""One fresh account, and the commands that stages run in it."""

import json
import pickle
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gauntlet import inventory
from gauntlet.assemblies import Assemblies
from gauntlet.blueprints import Blueprint, Estate
from local_cloud import LocalCloud

_COMMAND_SECONDS = 300


@dataclass(frozen=True)
class Answer:
    """What `cdk-settle --json` said. Stages hold it against the APIs."""

    status: int
    result: Any


class Trial:
    def __init__(self, cloud: LocalCloud, folder: Path, assemblies: Assemblies, *, planted: bool) -> None:
        self.cloud = cloud
        self.folder = folder
        self.assemblies = assemblies
        self.planted = planted
        """Whether the stage is to plant its control."""
        self.pristine = inventory.take(cloud)
        self.deployed: Blueprint | None = None

    @classmethod
    @contextmanager
    def start(cls, assemblies: Assemblies, *, planted: bool = False) -> Iterator[Self]:
        with tempfile.TemporaryDirectory(prefix="gauntlet-") as folder, LocalCloud() as cloud:
            yield cls(cloud, Path(folder), assemblies, planted=planted)

    def estate(self, **needs: Any) -> Estate:
        """The deployed estate. It is deployed first only if no earlier stage left one with these values."""
        estate = (self.deployed if isinstance(self.deployed, Estate) else Estate()).but(**needs)
        if estate != self.deployed:
            self.deploy(estate)
        return estate

    def deploy(self, blueprint: Blueprint) -> None:
        self.cloud.run(_deploy(self.assemblies.of(blueprint)), cwd=self.folder, timeout=_COMMAND_SECONDS)
        self.deployed = blueprint

    def try_deploy(self, blueprint: Blueprint) -> int:
        """The exit status of a deploy that may fail."""
        status, _ = self._try(_deploy(self.assemblies.of(blueprint)))
        self.deployed = self.deployed if status else blueprint
        return status

    def try_deploy_from_source(self, blueprint: Blueprint) -> tuple[int, str]:
        """The exit status and output of a deploy in which `cdk` runs the app, and so sees it fail at synth."""
        file = self.folder / "blueprint.pickle"
        file.write_bytes(pickle.dumps(blueprint))
        return self._try(_deploy(shlex.join([sys.executable, "-m", "gauntlet.apps", str(file)])))

    def destroy(self, blueprint: Blueprint) -> int:
        """The exit status."""
        status, _ = self._try(["cdk", "destroy", "--force", "--app", self.assemblies.of(blueprint)])
        self.deployed = self.deployed if status else None
        return status

    def settle(self, *arguments: str | Path, cwd: Path | None = None) -> Answer:
        command = ["cdk-settle", "--json", *arguments]
        done = self.cloud.run(command, cwd=cwd or self.folder, check=False, timeout=_COMMAND_SECONDS)
        if not done.stdout:
            raise RuntimeError(f"cdk-settle {arguments[0]} exited with {done.returncode}: {done.stderr.strip()}")
        return Answer(done.returncode, json.loads(done.stdout))

    def _try(self, command: list[str | Path]) -> tuple[int, str]:
        done = self.cloud.run(command, cwd=self.folder, check=False, timeout=_COMMAND_SECONDS)
        return done.returncode, done.stdout + done.stderr


def _deploy(app: str | Path) -> list[str | Path]:
    return ["cdk", "deploy", "--app", app, "--require-approval", "never"]
