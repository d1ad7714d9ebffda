"""The code that all constructs share names no kind, so a new kind needs only its own folder and its exports."""

import ast
import re
from pathlib import Path

import pytest

import cdk_settle
from cdk_settle_handlers.kinds import KINDS

PACKAGE = Path(cdk_settle.__file__).parent
SHARED_FOLDERS = ("drift_check", "nag", "props", "provider", "resource", "synth")
SERVICE_NAMES = {"batch", "ecs", "elasticmapreduce", "emr"}
PROPS_OF_ALL_KINDS = set.intersection(*(set(kind.model.fields) for kind in KINDS.values()))
# The excluded names are general EC2 and IAM terms, and do not identify a kind.
PROPS_OF_ONE_KIND = {name for kind in KINDS.values() for name in kind.model.fields if "_" in name} - {
    *PROPS_OF_ALL_KINDS,
    *("availability_zones", "security_groups", "instance_profile", "instance_type"),
}


def code_of(source):
    """The source without its docstrings and the descriptions that users see in the console."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or (isinstance(node, ast.keyword) and node.arg == "description"):
            node.value = ast.Constant("")
    return ast.unparse(tree)


def names_of_kinds_in(source):
    code = code_of(source)
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", code)}
    return (words & SERVICE_NAMES) | (set(re.findall(r"\w+", code)) & PROPS_OF_ONE_KIND)


@pytest.mark.parametrize("folder", SHARED_FOLDERS)
def test_shared_code_names_no_kind(folder):
    found = {file.name: names_of_kinds_in(file.read_text()) for file in (PACKAGE / folder).glob("*.py")}

    assert found
    assert {name: words for name, words in found.items() if words} == {}


@pytest.mark.parametrize(
    "source",
    ["from ..emr.cluster import X", "POLICY = 'EcsDrain'", "x = 'AWS::Batch::JobQueue'", "x['delete_job_queues']"],
)
def test_the_search_finds_imports_names_types_and_props(source):
    assert names_of_kinds_in(source)
