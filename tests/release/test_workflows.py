import shutil

import pytest
import yaml

from cdk_settle_cli.output.pull_request_comment import PULL_REQUEST_COMMENT_IDENTIFIER
from release.project import ROOT
from tests.release import workflows
from tests.release.commands import run


@pytest.fixture(scope="module")
def actionlint(tmp_path_factory):
    if found := shutil.which("actionlint"):
        return found
    if not shutil.which("micromamba"):
        pytest.fail("This check needs actionlint on PATH, or micromamba to install it from conda-forge.")
    prefix = tmp_path_factory.mktemp("actionlint") / "env"
    run("micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "-c", "conda-forge", "actionlint")
    return prefix / "bin/actionlint"


@pytest.fixture(scope="module")
def release_jobs():
    return workflows.jobs(ROOT / ".github/workflows/release.yml")


@pytest.mark.release
@pytest.mark.parametrize(
    "file", [*workflows.OURS, workflows.EXAMPLE, workflows.PLAN_EXAMPLE], ids=lambda file: file.name
)
def test_actionlint_finds_nothing(actionlint, file):
    result = run(actionlint, file, cwd=ROOT, check=False)

    assert (result.returncode, result.stdout) == (0, "")


def test_a_release_is_published_only_after_its_tag_and_its_tests(release_jobs):
    assert (release_jobs["publish"]["needs"], release_jobs["test"]["needs"]) == ("test", "check-tag")
    assert [name for name, job in release_jobs.items() if "id-token" in job.get("permissions", {})] == ["publish"]


def test_the_tag_must_name_the_version(release_jobs, project):
    command = workflows.command_of(release_jobs["check-tag"], "Check that the tag names the version")

    def check(tag):
        return run("sh", "-c", command, cwd=ROOT, env={"GITHUB_REF_NAME": tag}, check=False)

    assert check(f"v{project.version}").returncode == 0
    wrong = check("v0.0.0")
    assert wrong.returncode == 1
    assert f"the tag is 'v0.0.0', but pyproject.toml's version needs v{project.version}" in wrong.stderr


@pytest.mark.parametrize(("owner", "more"), [("", []), ("111122223333", ["--domain-owner", "111122223333"])])
def test_the_example_names_the_domains_owner_only_if_there_is_one(owner, more):
    command = workflows.command_of(workflows.jobs(workflows.EXAMPLE)["synth"], "Point pip at CodeArtifact")
    variables = {"DOMAIN": "acme", "REPOSITORY": "tools", "OWNER": owner}

    arguments = run("bash", "-ec", f"aws() {{ printf '%s\\n' \"$@\"; }}; {command}", env=variables).stdout.splitlines()

    assert arguments == ["codeartifact", "login", "--tool", "pip", "--domain", "acme", "--repository", "tools", *more]


def test_in_the_plan_example_the_pull_requests_code_cannot_write_and_no_script_holds_an_expression():
    workflow = yaml.safe_load(workflows.PLAN_EXAMPLE.read_text())
    plan, comment = workflow["jobs"]["plan"], workflow["jobs"]["comment"]

    assert (workflow["permissions"], plan["permissions"]) == ({}, {"contents": "read", "id-token": "write"})
    assert comment["permissions"] == {"pull-requests": "write"}
    assert not any("checkout" in step.get("uses", "") for step in comment["steps"])
    assert not any("${{" in step.get("run", "") for step in (*plan["steps"], *comment["steps"]))
    assert comment["steps"][-1]["env"]["MARKER"] == PULL_REQUEST_COMMENT_IDENTIFIER


@pytest.mark.parametrize(
    ("written", "earlier", "request_line", "posted"),
    [
        ("$(plan) `text`", "", "POST repos/acme/app/issues/7/comments", "$(plan) `text`"),
        (
            "",
            "41\n42",
            "PATCH repos/acme/app/issues/comments/42",
            f"{PULL_REQUEST_COMMENT_IDENTIFIER}\n\nThe plan could not be made. See run.\n",
        ),
    ],
)
def test_the_plan_example_keeps_one_comment_current(tmp_path, written, earlier, request_line, posted):
    command = workflows.command_of(workflows.jobs(workflows.PLAN_EXAMPLE)["comment"], "Post the comment")
    (tmp_path / "comment.md").write_text(written)
    gh = 'gh() { if [ "$2" = --paginate ]; then printf %s "$EARLIER"; else echo "$@"; fi; }'
    variables = {
        "GH_REPO": "acme/app",
        "NUMBER": "7",
        "MARKER": PULL_REQUEST_COMMENT_IDENTIFIER,
        "RUN_URL": "run",
        "EARLIER": earlier,
    }

    sent = run("bash", "-eo", "pipefail", "-c", f"{gh}\n{command}", cwd=tmp_path, env=variables).stdout

    assert sent == f"api --silent --method {request_line} --field body=@comment.md\n"
    assert (tmp_path / "comment.md").read_text() == posted
