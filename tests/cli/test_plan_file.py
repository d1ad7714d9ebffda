import json
import os
from pathlib import Path

import pytest

from cdk_settle_cli.planning import plan_file
from cdk_settle_cli.planning.digests import cloud_assembly_digests
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.errors import CommandError

GOLDEN = Path(__file__).parent / "golden" / "plan-v1.json"


def test_a_plan_of_version_1_is_read():
    saved = plan_file.read_plan_file(GOLDEN)

    (replacement,) = (one for one in saved.plan.changes if one.action == "replace")
    assert (saved.plan.account, saved.plan.region, saved.plan.stack) == ("000000000000", "us-east-1", "Shop")
    assert replacement.forcing == ["spot"]
    assert [(one.path, one.live, one.declared) for one in replacement.differences] == [("spot", False, True)]
    assert saved.assembly_folder == GOLDEN.parent.resolve() / "asm" / "second"


def test_the_format_is_written_as_it_was(tmp_path):
    file = tmp_path / "plan.json"

    plan_file.write_plan_file(
        file, plan_file.SavedPlan(plan_file.read_plan_file(GOLDEN).plan, tmp_path / "asm" / "second")
    )

    assert file.read_text() == GOLDEN.read_text()
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace('"replace"', '"update"'), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer cdk-settle"),
        (lambda text: "[]", "not a plan"),
    ],
)
def test_a_spoilt_file_is_explained(tmp_path, spoil, complaint):
    (tmp_path / "plan").write_text(spoil(GOLDEN.read_text()))

    with pytest.raises(CommandError, match=complaint):
        plan_file.read_plan_file(tmp_path / "plan")


def test_a_failed_write_keeps_the_earlier_plan(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (file := tmp_path / "plan").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(CommandError, match="No space left"):
        plan_file.write_plan_file(file, plan_file.read_plan_file(GOLDEN))
    assert [one.read_text() for one in tmp_path.iterdir()] == ["earlier"]


def test_an_assembly_is_pinned_by_its_content_and_not_its_place(assemble):
    def digests(folder, code):
        root = assemble({"Resources": {}}, folder).folder
        manifest = json.loads((root / "manifest.json").read_text())
        manifest["artifacts"]["App"]["dependencies"] = ["Assets"]
        manifest["artifacts"]["Assets"] = {"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}}
        (root / "manifest.json").write_text(json.dumps(manifest))
        asset = {"source": {"path": str(root / "code")}, "destinations": {"here": {"objectKey": "a.zip"}}}
        (root / "assets.json").write_text(json.dumps({"files": {"a": asset}}))
        (root / "code").mkdir()
        (root / "code" / "index.py").write_text(code)
        return cloud_assembly_digests(StackArtifact.find(root, "App"))

    assert digests("here", "1") == digests("there", "1") != digests("edited", "2")
