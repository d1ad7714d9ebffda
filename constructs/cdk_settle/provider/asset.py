"""Builds the Lambda assets from installed files, without Docker or a network, with the same hash on every machine."""

from __future__ import annotations

import atexit
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import metadata
from pathlib import Path

import cdk_settle_handlers

_BUNDLED_PACKAGES = ("crhelper", "tenacity")
"""The third-party packages that are copied into the asset. boto3 comes from the Lambda runtime."""
_ONLY_FOR_DRIFT_CHECKS = ("deployed/*", "drift_check/*", "kinds/*/repairs.py")


@cache
def asset_folder(*, with_drift_check: bool = False) -> Path:
    """Copy the provider's Lambda code into a temporary folder. A DriftCheck's function also needs the drift modules."""
    folder = Path(tempfile.mkdtemp(prefix="cdk-settle-asset-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for source, name in _source_and_target_paths(() if with_drift_check else _ONLY_FOR_DRIFT_CHECKS):
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        # A Windows checkout may have CRLF line endings, which would change the asset's hash.
        target.write_bytes(source.read_bytes().replace(b"\r\n", b"\n"))
        target.chmod(0o644)
    return folder


def _source_and_target_paths(excluded_patterns: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    handlers = Path(cdk_settle_handlers.__file__).parent
    for source in (*handlers.rglob("*.py"), *handlers.rglob("*.json")):
        if not any(fnmatchcase(source.relative_to(handlers).as_posix(), pattern) for pattern in excluded_patterns):
            yield source, source.relative_to(handlers.parent)
    for name in _BUNDLED_PACKAGES:
        distribution = metadata.distribution(name)
        if not distribution.files:
            raise RuntimeError(f"cdk-settle cannot list the files of {name}: install it again, with pip or uv")
        for file in distribution.files:
            source = Path(str(distribution.locate_file(file)))
            if file.parts[0] == name and file.suffix == ".py":
                yield source, Path(*file.parts)
            elif file.name.startswith(("LICENSE", "NOTICE")):
                yield source, Path("licenses", name, file.name)
