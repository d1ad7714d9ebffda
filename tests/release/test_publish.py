import base64
import gzip
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from release.codeartifact import Destination
from release.project import ReleaseError
from release.publish import publish
from tests.release import stand_in_codeartifact
from tests.release.commands import make, run

pytestmark = pytest.mark.e2e

VARIABLES = {"DOMAIN": "acme", "REPOSITORY": "tools", "REGION": "eu-west-1"}
DESTINATION = Destination.from_variables(VARIABLES)


@pytest.fixture(scope="module")
def running(npm_tools, tmp_path_factory):
    with stand_in_codeartifact.running(tmp_path_factory.mktemp("registries"), npm_tools) as stand_in:
        yield stand_in


@pytest.fixture
def repository(running, monkeypatch):
    running.reset()
    monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
    monkeypatch.setenv("NO_PROXY", "*")
    return running


def contents(*files):
    return {file.name: file.read_bytes() for file in files}


def leaks(text, token):
    """Even a part of the token, as it is or as HTTP's basic authentication encodes it."""
    secrets = token, base64.b64encode(f"aws:{token}".encode()).decode()
    return any(secret[start : start + 20] in text for secret in secrets for start in range(0, len(secret) - 20, 10))


def test_make_publish_uploads_what_pip_and_npm_then_install(repository, project, files, tmp_path):
    for name in ("home", "temp", "user"):
        (tmp_path / name).mkdir()
    config = tmp_path / "config"
    config.write_text("[profile 'my team']\nregion=eu-north-1\naws_access_key_id=TEAM\naws_secret_access_key=test\n")
    env = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temp"), "AWS_CONFIG_FILE": str(config)}
    shutil.copytree(files.wheel.parent, tmp_path / "dist")
    variables = "DOMAIN=acme", "REPOSITORY=tools", "DOMAIN_OWNER=111122223333", "PROFILE=my team"

    result = make("--old-file=dist", "publish", *variables, cwd=tmp_path, env=env)

    assert repository.stored() == contents(*files.in_upload_order)
    assert {call["domain-owner"] for call in repository.api_calls} == {"111122223333"}
    assert all("=TEAM/" in call["signature"] and "/eu-north-1/" in call["signature"] for call in repository.api_calls)
    left_behind = "".join(file.read_text("latin-1") for file in tmp_path.rglob("*") if file.is_file())
    assert not leaks(result.stdout + result.stderr + left_behind, repository.token)

    user = tmp_path / "user"
    index = f"--index-url={repository.backends['pypi']}/simple"
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--disable-pip-version-check", "--no-cache-dir"]
    run(*pip, "--no-deps", "--pre", index, "--target", user, "cdk-settle", env={"PIP_CONFIG_FILE": os.devnull})
    assert (user / f"cdk_settle-{project.version}.dist-info").is_dir()
    npm = ["npm", "install", "--legacy-peer-deps", "--no-audit", "--no-update-notifier", "--prefix", user]
    run(*npm, f"--registry={repository.backends['npm']}", f"cdk-settle@{project.npm_version}", env=env)
    assert (user / "node_modules/cdk-settle/.jsii").is_file()


@pytest.mark.parametrize(
    ("failing", "stored_anyway"), [(2, False), (3, True), pytest.param(3, False, marks=pytest.mark.release)]
)
def test_a_second_run_finishes_an_upload_that_broke_off(
    repository, project, files, capfd, monkeypatch, failing, stored_anyway
):
    commands, start = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **more: commands.append(command) or start(command, **more))
    repository.failing_upload, repository.stores_failing_upload = failing, stored_anyway
    with pytest.raises(ReleaseError, match=r"(?s)403.*Denied \*\*\*.*Run the same command again") as failure:
        publish(project, files, DESTINATION)
    arrived = failing if stored_anyway else failing - 1
    assert repository.stored() == contents(*files.in_upload_order[:arrived])

    publish(project, files, DESTINATION)

    assert repository.stored() == contents(*files.in_upload_order)
    assert repository.uploads == len(commands) == failing + 3 - arrived
    assert not leaks(f"{failure.value}{capfd.readouterr()}{commands}", repository.token)


@pytest.mark.parametrize("changed", ["wheel", "listing"])
def test_a_different_file_under_the_same_version_stops_everything(repository, project, files, tmp_path, changed):
    publish(project, files, DESTINATION)
    (repository.folder / "pypi" / files.sdist.name).unlink()
    before, file = repository.stored(), getattr(files, changed)
    other = tmp_path / file.name
    other.write_bytes(file.read_bytes() + gzip.compress(b""))

    with pytest.raises(ReleaseError, match=f"already has a different {file.name}, so nothing was uploaded"):
        publish(project, replace(files, **{changed: other}), DESTINATION)

    assert repository.stored() == before


def test_a_repository_that_cannot_be_read_is_not_taken_for_empty(repository, project, files):
    repository.denies_reading = True

    with pytest.raises(ReleaseError, match="cannot read what is already published: 403") as failure:
        publish(project, files, DESTINATION)

    assert repository.uploads == 0
    assert not leaks(str(failure.value), repository.token)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"REPOSITORY": "other"}, "cannot sign in to acme/other in eu-west-1: .*Repository not found"),
        ({"PROFILE": "nobody"}, r"profile \(nobody\) could not be found"),
        ({"REGION": ""}, "no AWS region is configured: give one, such as REGION="),
    ],
)
def test_a_failed_sign_in_says_why(repository, project, files, variables, message):
    with pytest.raises(ReleaseError, match=message):
        publish(project, files, Destination.from_variables(VARIABLES | variables))


def test_a_dry_run_builds_the_same_bytes_again_and_contacts_nothing(repository, files, tmp_path):
    result = make("publish", "DOMAIN=acme", "REPOSITORY=tools", "DRY_RUN=1", cwd=tmp_path)

    assert contents(*(tmp_path / "dist").iterdir()) == contents(*files.in_upload_order)
    assert all(f"Would upload {file.name} to acme/tools" in result.stdout for file in files.in_upload_order)
    assert (repository.api_calls, repository.stored()) == ([], {})


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("DOMAIN=", "DOMAIN is missing"),
        ("REPOSITORY=", "REPOSITORY is missing"),
        ("DOMAIN=$(shell touch ran)", "DOMAIN is '$(shell touch ran)', but must be"),
        ("REPOSITORY=a'; touch ran; `touch ran`", '; touch ran; `touch ran`", but must be'),
        ("DOMAIN_OWNER=1111-2222-3333", "DOMAIN_OWNER is '1111-2222-3333', but must be an account id"),
        ("REGION=Ireland", "REGION is 'Ireland', but must be a region"),
        ("DRY_RUN=true", "DRY_RUN is 'true', but must be 1"),
        ("DRYRUN=1", "publish does not know DRYRUN"),
        ("DRY_RUN", "publish does not know DRY_RUN. Give NAME=value"),
    ],
)
def test_a_bad_variable_is_named_before_anything_is_built_or_run(repository, tmp_path, variable, message):
    good = [f"{name}={value}" for name, value in VARIABLES.items()]

    result = make("publish", *good, variable, cwd=tmp_path, check=False)

    assert result.returncode != 0
    assert message in result.stderr
    assert (list(tmp_path.iterdir()), repository.api_calls) == ([], [])
