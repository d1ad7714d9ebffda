"""Tests giving `configurations` as the path of a JSON file from the EMR console or the AWS CLI."""

import json
import time

import pytest

from cdk_settle.emr.configurations import (
    MAX_CONFIGURATION_NESTING_DEPTH,
    MAX_CONFIGURATIONS_FILE_BYTES,
    read_emr_configurations,
)
from cdk_settle.props.errors import InvalidProps
from tests.support.templates import LOGICAL_ID, emr_cluster

INLINE = [
    {"Classification": "spark-defaults", "Properties": {"cores": "4", "share": "0.10", "on": "true", "by": "Zoë"}},
    {"Classification": "spark-env", "Configurations": [{"Classification": "export", "Properties": {"TZ": "UTC"}}]},
]
TEXT = json.dumps(INLINE, indent=2, ensure_ascii=False)
LOWER_CASE = TEXT.replace('"Class', '"class').replace('"Prop', '"prop').replace('"Conf', '"conf')
EQUIVALENT_FILES = {
    "plain": TEXT.encode(),
    "lower-case keys": LOWER_CASE.encode(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16 from PowerShell": TEXT.encode("utf-16"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "numbers and booleans": TEXT.replace('"4"', "4").replace('"0.10"', "0.10").replace('"true"', "true").encode(),
    "describe-cluster": json.dumps({"Cluster": {"Id": "j-1", "Configurations": INLINE}}).encode(),
    "empty parts": json.dumps([{"Properties": {}, "Configurations": [], **one} for one in INLINE]).encode(),
}


def one(properties):
    return b'[{"Classification": "a", "Properties": %s}]' % properties


def nested(depth):
    return b'[{"Classification": "a", "Configurations": ' * depth + b"[]" + b"}]" * depth


INVALID_FILES = {
    "line 1, column 1: not valid JSON (the file is empty)": b"",
    "line 2, column 20: not valid JSON": b'[\n  {"Classification"}\n]',
    "line 1, column 1: not valid JSON (remove the Markdown fence)": b"```json\n[]\n```",
    "line 2, column 3: not valid JSON (remove the comment)": b"[\n  // None yet.\n]",
    "comma before": one(b'{"k": "hunter2",}'),
    "$[0].Classification is 'export.', but must be ASCII": b'[{"Classification": "export."}]',
    "line 2: the text is not UTF-8": '[\n"Zoë"]'.encode("cp1252"),
    "$ is an object, but must be a list": b'{"Classification": "a"}',
    "$[0] has the key 'Property', but only Classification": b'[{"Classification": "a", "Property": {}}]',
    "$[0] has Classification twice": b'[{"Classification": "a", "classification": "b"}]',
    "$[0] needs a Classification": b'[{"Properties": {}}]',
    "$[1] repeats the classification 'a'": b'[{"Classification": "a"}, {"Classification": "a"}]',
    "$[0].Properties has the key 'k'": one(b'{"k": "hunter2", "k": "2"}'),
    "$[0].Properties['k'] is null, but must be text": one(b'{"k": null}'),
    "$[0].Properties['k'] is a list, but must be text": one(b'{"k": ["hunter2"]}'),
    "$[0].Properties['k'] is not a finite number": one(b'{"k": NaN}'),
    "$[0].Properties['k'] is only asterisks": one(b'{"k": "********"}'),
    "is larger than 256 KiB": b" " * MAX_CONFIGURATIONS_FILE_BYTES + b"[]",
    "Configurations is nested too deeply: at most 5 levels": nested(MAX_CONFIGURATION_NESTING_DEPTH + 1),
    "is nested too deeply": b"[" * 100_000 + b"]" * 100_000,
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "emr.json"


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_each_form_reads_as_the_inline_list(file, form):
    file.write_bytes(EQUIVALENT_FILES[form])

    assert read_emr_configurations(file) == read_emr_configurations(INLINE)


def test_a_file_reaches_the_template_with_its_values_as_written(file):
    file.write_bytes(EQUIVALENT_FILES["numbers and booleans"])

    assert emr_cluster(configurations=str(file))["Resources"][LOGICAL_ID]["Properties"]["Configurations"] == INLINE


@pytest.mark.parametrize("message", INVALID_FILES)
def test_an_invalid_file_is_reported_with_its_location_and_cause_but_no_value(file, message):
    file.write_bytes(INVALID_FILES[message])
    began = time.process_time()
    with pytest.raises(InvalidProps) as raised:
        read_emr_configurations(file)

    assert time.process_time() - began < 1
    assert str(raised.value).startswith(f"configurations file {str(file)!r}: ")
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_the_stated_size_and_depth_are_allowed(file):
    file.write_bytes(nested(MAX_CONFIGURATION_NESTING_DEPTH).ljust(MAX_CONFIGURATIONS_FILE_BYTES))

    assert repr(read_emr_configurations(file)).count("classification") == MAX_CONFIGURATION_NESTING_DEPTH


@pytest.mark.parametrize(("source", "message"), [("missing.json", "cannot be read from"), (TEXT, "is JSON text")])
def test_a_path_that_is_not_a_file_is_refused_with_the_constructs_path(source, message):
    with pytest.raises(InvalidProps, match=f"^App/It: configurations.* {message}"):
        emr_cluster(configurations=source)
