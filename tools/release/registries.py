"""Reads from and uploads to a repository's PyPI and npm endpoints. Nothing else handles the token."""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

import requests

from release.codeartifact import Access
from release.project import Project, ReleaseError

_USER = "aws"
_TIMEOUT_SECONDS = 60


class Registries:
    def __init__(self, project: Project, access: Access) -> None:
        if shutil.which("npm") is None:
            raise ReleaseError("npm is not on PATH, and the listing is published with it: install Node.js")
        self._project, self._access = project, access
        self._basic = base64.b64encode(f"{_USER}:{access.token}".encode()).decode()

    def holds_same(self, file: Path) -> bool | None:
        """Whether the file that the repository has in this one's place is the same. None if it has none."""
        return self._npm_holds_same(file) if _is_listing(file) else self._pypi_holds_same(file)

    def upload(self, file: Path) -> None:
        if _is_listing(file):
            self._npm_publish(file)
        else:
            self._twine_upload(file)

    def _pypi_holds_same(self, file: Path) -> bool | None:
        index = self._get(f"{self._access.pypi_url}simple/{self._project.name}/", f"Basic {self._basic}", "text/html")
        for link in re.findall(r"""href=["']([^"']+)""", index.text if index else ""):
            address, _, digest = link.partition("#")
            if unquote(address).rpartition("/")[2] == file.name:
                return bool(digest == f"sha256={hashlib.sha256(file.read_bytes()).hexdigest()}")
        return None

    def _npm_holds_same(self, file: Path) -> bool | None:
        url = f"{self._access.npm_url}{self._project.name}"
        package = self._get(url, f"Bearer {self._access.token}", "application/json")
        published = package.json().get("versions", {}).get(self._project.npm_version) if package else None
        if published is None:
            return None
        return bool(published["dist"]["shasum"] == hashlib.sha1(file.read_bytes(), usedforsecurity=False).hexdigest())

    def _get(self, url: str, authorization: str, accept: str) -> requests.Response | None:
        def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = authorization  # As a plain header, ~/.netrc would outrank it.
            return request

        try:
            response = requests.get(url, auth=authorize, headers={"Accept": accept}, timeout=_TIMEOUT_SECONDS)
            if response.status_code == requests.codes.not_found:
                return None
            response.raise_for_status()
        except requests.RequestException as error:
            raise ReleaseError(f"cannot read what is already published: {self._redacted(str(error))}") from None
        return response

    def _twine_upload(self, file: Path) -> None:
        options = ["--non-interactive", "--disable-progress-bar", "--repository-url", self._access.pypi_url]
        command = [sys.executable, "-P", "-m", "twine", "--no-color", "upload", *options, str(file)]
        # twine wraps its messages, and a token that is split over lines would escape redaction.
        self._run(
            "twine", command, {"TWINE_USERNAME": _USER, "TWINE_PASSWORD": self._access.token, "COLUMNS": "100000"}
        )

    def _npm_publish(self, file: Path) -> None:
        url = self._access.npm_url
        options = ["--registry", url, "--ignore-scripts", "--no-dry-run", "--no-update-notifier", "--logs-max=0"]
        options += ["--tag", "next"] if self._project.version.is_prerelease else []
        with tempfile.TemporaryDirectory(prefix="cdk-settle-publish-") as folder:
            # A project's .npmrc leaves the user's proxy settings in force. It names the variable, not the token.
            Path(folder, "package.json").write_text("{}")
            Path(folder, ".npmrc").write_text(f"{url.partition(':')[2]}:_authToken=${{CODEARTIFACT_AUTH_TOKEN}}\n")
            command = ["npm", "publish", str(file), *options, "--cache", folder, "--loglevel=error"]
            self._run("npm", command, {"CODEARTIFACT_AUTH_TOKEN": self._access.token}, folder)

    def _run(self, tool: str, command: list[str], variables: dict[str, str], folder: str | None = None) -> None:
        result = subprocess.run(
            command, cwd=folder, env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if result.returncode:
            raise ReleaseError(
                f"{tool} failed:\n{self._redacted(result.stdout + result.stderr)}\n"
                "Run the same command again: it sends only what is still missing."
            )

    def _redacted(self, output: str) -> str:
        """A server, or a proxy, may quote the request in its error."""
        plain = re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", output)
        plain = plain.replace(self._access.token, "***").replace(self._basic, "***")
        return "\n".join(line.rstrip() for line in plain.strip().splitlines())


def _is_listing(file: Path) -> bool:
    return file.suffix == ".tgz"
