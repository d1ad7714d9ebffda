"""What pyproject.toml says about a release."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).resolve().parents[2]


class ReleaseError(Exception):
    """A release cannot go on. The message says why, and what to do."""


@dataclass(frozen=True)
class Project:
    root: Path
    metadata: dict[str, Any]

    @classmethod
    def load(cls, root: Path = ROOT) -> Self:
        return cls(root, tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"])

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    @property
    def version(self) -> Version:
        return Version(self.metadata["version"])

    @property
    def npm_version(self) -> str:
        """The version as npm spells it: 1.2.0rc1 is 1.2.0-rc.1."""
        version = self.version
        if (
            len(version.release) != 3
            or version.epoch
            or version.local
            or version.is_postrelease
            or version.is_devrelease
        ):
            raise ReleaseError(f"the version is {version}, which npm cannot express: write it as 1.2.0 or 1.2.0rc1")
        return f"{version.base_version}-{version.pre[0]}.{version.pre[1]}" if version.pre else version.base_version

    @property
    def repository_url(self) -> str:
        return str(self.metadata.get("urls", {}).get("Repository", ""))

    @property
    def floors(self) -> dict[str, str]:
        """The oldest supported version of each dependency."""
        requirements = map(Requirement, self.metadata["dependencies"])
        return {one.name: s.version for one in requirements for s in one.specifier if s.operator in (">=", "==")}

    def read(self, name: str) -> str:
        return (self.root / name).read_text("utf-8")

    def files(self, folder: Path) -> "ReleaseFiles":
        stem = f"{self.module}-{self.version}"
        names = f"{stem}-py3-none-any.whl", f"{stem}.tar.gz", f"{self.name}-{self.npm_version}.tgz"
        return ReleaseFiles(*(folder.resolve() / name for name in names))


@dataclass(frozen=True)
class ReleaseFiles:
    wheel: Path
    sdist: Path
    listing: Path

    @property
    def in_upload_order(self) -> tuple[Path, Path, Path]:
        """The listing goes last, so that the hub never shows a version that pip cannot install."""
        return self.wheel, self.sdist, self.listing
