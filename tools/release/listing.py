"""The npm package that lists the library on a Construct Hub, which reads nothing else."""

import base64
import gzip
import hashlib
import io
import json
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path

from release.api import PublicClass
from release.jsii_types import JsiiTypes, Json
from release.project import Project

_PEER_MODULES = {"aws-cdk-lib": "aws_cdk", "constructs": "constructs"}
_NPM_EPOCH = 499162500  # The time that npm gives every file of a tarball.
_GITHUB = re.compile(r"https://github\.com/[^/]+/[^/]+")
_FILE_LINK = re.compile(r"\[(?P<text>[^\[\]]+)\]\((?!\w+:)(?P<path>[^)#]+)[^)]*\)")


def write_listing(project: Project, api: Sequence[PublicClass], target: Path) -> None:
    """The same sources give the same bytes, which is how a second publish knows its own upload."""
    files = {
        "package.json": json.dumps(_manifest(project), indent=2) + "\n",
        ".jsii": json.dumps(assembly(project, api), indent=2) + "\n",
        "index.js": _index(project, api),
        "README.md": _readme(project),
        "LICENSE": project.read("LICENSE"),
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, text in files.items():
            entry, content = tarfile.TarInfo(f"package/{name}"), text.encode()
            entry.size, entry.mtime = len(content), _NPM_EPOCH
            tar.addfile(entry, io.BytesIO(content))
    with target.open("wb") as file, gzip.GzipFile(filename="", fileobj=file, mode="wb", mtime=0) as compressed:
        compressed.write(archive.getvalue())


def assembly(project: Project, api: Sequence[PublicClass]) -> Json:
    described = {
        **_identity(project),
        "schema": "jsii/0.10.0",
        "jsiiVersion": "0.0.0 (generated from Python)",
        "author": {"name": project.name, "organization": True, "roles": ["author"]},
        "homepage": project.repository_url,
        "repository": {"type": "git", "url": project.repository_url},
        "readme": {"markdown": _readme(project)},
        "targets": _python_target(project.name, project.module),
        "dependencies": _peers(project),
        "dependencyClosure": {name: {"targets": _python_target(name, one)} for name, one in _PEER_MODULES.items()},
        "types": JsiiTypes(project.name, api).by_fqn,
    }
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode()).digest()
    return {**described, "fingerprint": base64.b64encode(digest).decode()}


def _manifest(project: Project) -> Json:
    return {
        **_identity(project),
        **({"repository": {"type": "git", "url": project.repository_url}} if project.repository_url else {}),
        "author": {"name": project.name, "organization": True},
        "main": "index.js",
        "peerDependencies": _peers(project),
        # The hub's catalog takes its list of languages from here.
        "jsii": {"targets": _python_target(project.name, project.module)},
    }


def _identity(project: Project) -> Json:
    return {
        "name": project.name,
        "version": project.npm_version,
        "description": f"For Python only. {project.metadata['description']}",
        "license": project.metadata["license"],
        "keywords": [*project.metadata["keywords"], "python"],
    }


def _peers(project: Project) -> dict[str, str]:
    return {name: f"^{project.floors[name]}" for name in _PEER_MODULES}


def _python_target(distribution: str, module: str) -> Json:
    return {"python": {"distName": distribution, "module": module}}


def _python_only(project: Project) -> str:
    return (
        f"{project.name} is a library for Python only. Its npm package lists it on Construct Hub, and cannot be used "
        f"from JavaScript or TypeScript. Install it with `pip install {project.name}` from the same repository."
    )


def _index(project: Project, api: Sequence[PublicClass]) -> str:
    # Node looks for an imported name before it runs a module, and without these would only report a missing export.
    exports = "".join(f"exports.{public.name} = undefined;\n" for public in api)
    return f"{exports}throw new Error({json.dumps(_python_only(project))});\n"


def _readme(project: Project) -> str:
    text = project.read(project.metadata["readme"])
    if not _GITHUB.fullmatch(project.repository_url):
        # The hub resolves links to files only against GitHub. Any other would lead to its own 404 page.
        text = _FILE_LINK.sub(lambda link: _in_words(link["text"], link["path"]), text)
    return f"> {_python_only(project)}\n\n{text}"


def _in_words(text: str, path: str) -> str:
    return f"`{text}`" if text.rstrip("/") == path else f"{text} (`{path}`)"
