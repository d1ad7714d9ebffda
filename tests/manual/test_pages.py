"""The manual's samples run, its tables are current, and the messages that it quotes exist."""

import re
import subprocess
import textwrap

import pytest
from aws_cdk import Environment
from aws_cdk import aws_ec2 as ec2
from aws_cdk.assertions import Template

from manual.constructs import props
from manual.pages import PAGES, ROOT, regenerate
from tests.support.templates import Kit

WHOLE_MANUAL = "".join(page.read_text() for page in PAGES)
SHELL_SAMPLES_RUN_BY = {
    "README.md": "tests/examples/test_demo.py and .ci/run",
    "cli.md": "tests/cli/test_commands_end_to_end.py",
    "drift-checks.md": "tests/cli/test_commands_end_to_end.py",
    "publishing.md": "tests/release/test_publish.py",
    "pull-requests.md": "tests/cli/test_comment.py",
    "real-account.md": "tests/acceptance/test_commands.py",
    "testing.md": "this file",
    "tutorial.md": "tests/manual/test_tutorial.py",
}


def samples(page, language):
    return [textwrap.dedent(code) for code in re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", page.read_text())]


def pages(condition=lambda page: True):
    return pytest.mark.parametrize("page", list(filter(condition, PAGES)), ids=lambda page: page.name)


@pages(lambda page: samples(page, "python") and page.name != "testing-your-stacks.md")
def test_python_samples_synthesize(page):
    kit = Kit(env=Environment(region="us-east-1"))
    names = {"stack": kit.stack, "vpc": ec2.Vpc(kit.stack, "Vpc")}
    for code in samples(page, "python"):
        exec(compile(code, page.name, "exec"), names)

    types = {resource["Type"] for resource in Template.from_stack(names["stack"]).to_json()["Resources"].values()}
    assert any(name.startswith("Custom::Settle") for name in types)


@pages()
def test_no_sample_goes_untested(page):
    languages = set(re.findall(r"(?m)^ *```(\w+)", page.read_text()))

    tested = {"sh": page.name in SHELL_SAMPLES_RUN_BY, "py": page.name == "architecture.md"}
    assert languages <= {"python", "text", *(language for language in tested if tested[language])}


def test_the_field_that_the_architecture_shows_is_real_and_one_handler_file_names_it():
    (declaration,) = samples(ROOT / "docs/contributing/architecture.md", "py")
    naming = [
        path for path in ROOT.glob("lambda_handlers/**/*.py") if re.search("key_name|Ec2KeyName", path.read_text())
    ]

    assert naming == [ROOT / "lambda_handlers/cdk_settle_handlers/kinds/emr_cluster/model/cluster.py"]
    assert textwrap.indent(declaration, "    ") in naming[0].read_text()
    constructor = (ROOT / "constructs/cdk_settle/emr/cluster.py").read_text()
    quoted = re.findall(r"`(key_\w+[:=].*?)`", (ROOT / "docs/contributing/architecture.md").read_text())
    assert [code in constructor for code in quoted] == [True, True]


@pytest.mark.e2e
def test_the_local_cloud_sample_runs():
    (script,) = samples(ROOT / "docs/contributing/testing.md", "sh")

    result = subprocess.run(["bash", "-ec", script], cwd=ROOT, capture_output=True, text=True, check=True)

    assert "us-east-1" in result.stdout


@pages(lambda page: "<!-- generated" in page.read_text())
def test_generated_tables_are_current(page):
    assert regenerate(page.read_text()) == page.read_text(), "run `make docs`"


@pytest.mark.parametrize("name", re.findall(r"<!-- generated: props (\w+)", WHOLE_MANUAL))
def test_each_prop_is_in_the_table_of_its_class_or_in_the_shared_table(name):
    tables = re.findall(rf"(?s)<!-- generated: (?:props {name}|common_props all) -->(.*?)<!-- end -->", WHOLE_MANUAL)
    _header, *rows = props(name)

    assert [prop for prop, *_ in rows if f"\n| {prop} |" not in "".join(tables)] == []


def test_the_messages_that_troubleshooting_quotes_are_in_the_handlers():
    source = " ".join(path.read_text() for path in ROOT.glob("lambda_handlers/**/*.py"))
    source = re.sub(r'"\s+f?"', "", source)
    cells = re.findall(r"(?m)^\| ([^|]*) \|", (ROOT / "docs/troubleshooting.md").read_text())
    quotes = [
        part for cell in cells for quote in re.findall("`(.*?)`", cell) for part in re.split(r"\.\.\.|, but ", quote)
    ]

    assert len(quotes) > 20
    assert [quote for quote in quotes if quote.strip(" ,").removeprefix("failed with ") not in source] == []
