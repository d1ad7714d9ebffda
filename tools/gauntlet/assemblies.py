"""Synthesizes each blueprint once, in this process, which saves the seconds that loading CDK takes."""

import tempfile
import threading
from pathlib import Path

from gauntlet.blueprints import Blueprint


class Assemblies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[Blueprint, Path] = {}
        self._one_at_a_time = threading.Lock()  # jsii has one channel to Node.

    def of(self, blueprint: Blueprint, *, afresh: bool = False) -> Path:
        with self._one_at_a_time:
            if afresh or blueprint not in self._known:
                from gauntlet.apps.synthesis import synthesize

                folder = Path(tempfile.mkdtemp(prefix="assembly-", dir=self._folder))
                synthesize(blueprint, folder)
                self._known[blueprint] = folder
            return self._known[blueprint]
