"""Tests which local files EmrCluster uploads, and which S3 objects the nodes are allowed to read."""

import json
from pathlib import Path

import pytest
from aws_cdk import App, CfnParameter, Stack
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_s3_assets as s3_assets
from aws_cdk.assertions import Annotations, Match

from cdk_settle import EmrBootstrapAction, EmrCluster, EmrStep
from cdk_settle.props.errors import InvalidProps
from tests.constructs.emr.test_emr_wiring import allowed, as_text, props, ref
from tests.support.templates import Kit, emr_cluster

SCRIPT = "#!/bin/bash\necho Zoë\n"
SAVED = {
    "plain": SCRIPT.encode(),
    "CRLF": SCRIPT.replace("\n", "\r\n").encode(),
    "CR": SCRIPT.replace("\n", "\r").encode(),
    "byte-order mark": SCRIPT.encode("utf-8-sig"),
    "both": SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
}
NODES = "ItInstanceRoleDefaultPolicy"


def uploaded(tmp_path, content, name="prepare.sh"):
    """The bytes that `cdk deploy` would upload as the bootstrap action's script."""
    (tmp_path / name).write_bytes(content)
    app = App(outdir=str(tmp_path / "out"))
    action = EmrBootstrapAction("prepare", tmp_path / name)
    EmrCluster(Stack(app, "App"), "It", release_label="emr-7.13.0", bootstrap_actions=[action])
    (declared,) = props(app.synth().get_stack_by_name("App").template)["BootstrapActions"]
    assets = json.loads((tmp_path / "out/App.assets.json").read_text())["files"].values()
    keys = {to["objectKey"]: one["source"]["path"] for one in assets for to in one["destinations"].values()}
    return (tmp_path / "out" / keys[as_text(declared["Path"]).rpartition("/")[2]]).read_bytes()


@pytest.mark.parametrize("saved", SAVED)
def test_a_script_reaches_the_node_as_linux_text(tmp_path, saved):
    assert uploaded(tmp_path, SAVED[saved]) == SCRIPT.encode()


def with_a_script(folder, content):
    folder.mkdir()
    (folder / "prepare.sh").write_bytes(content)
    app = App(outdir=str(folder / "out"))
    action = EmrBootstrapAction("prepare", folder / "prepare.sh")
    EmrCluster(Stack(app, "App"), "It", release_label="emr-7.13.0", bootstrap_actions=[action])
    return app.synth().get_stack_by_name("App").template


def key_in(template):
    return as_text(props(template)["BootstrapActions"][0]["Path"]).rpartition("/")[2].removesuffix(".sh")


def test_the_key_follows_the_bytes_that_are_uploaded(tmp_path):
    keys = {key_in(with_a_script(tmp_path / name, content)) for name, content in SAVED.items()}

    assert len(keys) == 1
    assert key_in(with_a_script(tmp_path / "edited", b"#!/bin/bash\ntrue\n")) not in keys


@pytest.mark.parametrize("saved", ["plain", "both"])
def test_a_cluster_whose_script_has_cdks_own_key_is_not_replaced(cloud, stack, tmp_path, saved):
    """Releases up to 0.2.0 uploaded a script under CDK's own asset hash."""
    template = with_a_script(tmp_path / "now", SAVED[saved])
    own_key = s3_assets.Asset(Stack(App(), "Then"), "Script", path=str(tmp_path / "now/prepare.sh")).asset_hash
    released = json.loads(json.dumps(template).replace(key_in(template), own_key))
    del props(released)["EarlierScriptKeys"]
    cluster = stack.create(released).physical_id

    assert stack.update(template).physical_id == cluster
    assert stack.update(with_a_script(tmp_path / "marked", SAVED["byte-order mark"])).physical_id == cluster


def test_a_program_is_uploaded_as_it_is(tmp_path):
    assert uploaded(tmp_path, b"\x7fELF\0\r\n", "prepare") == b"\x7fELF\0\r\n"


def test_a_script_in_utf_16_is_refused_by_name(tmp_path):
    with pytest.raises(InvalidProps, match=r"prepare\.sh' is saved as UTF-16.*save it as UTF-8"):
        uploaded(tmp_path, SCRIPT.encode("utf-16"))


def test_an_empty_script_gives_a_warning(tmp_path):
    (tmp_path / "empty.sh").write_bytes(b"\xef\xbb\xbf\r\n")
    kit = Kit()
    kit.add(EmrCluster, release_label="emr-7.13.0", bootstrap_actions=[EmrBootstrapAction("a", tmp_path / "empty.sh")])

    Annotations.from_stack(kit.stack).has_warning("/App/It", Match.string_like_regexp(r"empty\.sh' of 'a' is empty"))


def test_a_local_file_among_the_arguments_or_as_the_jar_is_uploaded_and_readable():
    template = emr_cluster(
        bootstrap_actions=[EmrBootstrapAction("a", "s3://b/a.sh", [Path(__file__), "s3://b/as-given"])],
        steps=[EmrStep("s", jar=Path("pyproject.toml"))],
    )

    local, as_given = map(as_text, props(template)["BootstrapActions"][0]["Args"])
    jar = as_text(props(template)["Steps"][0]["Jar"])
    assert (local.endswith(".py"), jar.endswith(".toml"), as_given) == (True, True, "s3://b/as-given")
    readable = {arn.rpartition("/")[2] for arn in allowed(template, NODES, "s3:GetObject")}
    assert readable == {uri.rpartition("/")[2] for uri in (local, jar, "/a.sh")}


def test_the_nodes_may_use_the_key_of_a_bucket_for_logs_and_scripts():
    def bucket(id):
        return lambda kit: s3.Bucket(kit.stack, id, encryption_key=kms.Key(kit.stack, f"{id}Key"))

    template = emr_cluster(
        log_uri=lambda kit: bucket("Logs")(kit).s3_url_for_object("emr/"),
        bootstrap_actions=lambda kit: [EmrBootstrapAction("a", bucket("Code")(kit).s3_url_for_object("a.sh"))],
    )

    assert allowed(template, NODES, "kms:GenerateDataKey") == {ref(template, "LogsKey")}
    assert allowed(template, NODES, "kms:Decrypt") == {ref(template, "LogsKey"), ref(template, "CodeKey")}


def test_the_cloudwatch_agent_may_publish():
    template = emr_cluster(applications=["Spark", "AmazonCloudWatchAgent"])

    assert allowed(template, NODES, "cloudwatch:PutMetricData") == {"*"}


@pytest.mark.parametrize("uri", ["s3://logs/emr", "s3n://logs/emr/"])
def test_the_nodes_may_write_to_a_log_uri_that_is_a_token(cloud, stack, all_native_types, uri):
    stack.create(emr_cluster(log_uri=lambda kit: CfnParameter(kit.stack, "Logs", default=uri).value_as_string))

    (role,) = (one["RoleName"] for one in cloud.iam.list_roles()["Roles"] if "InstanceRole" in one["RoleName"])
    (name,) = cloud.iam.list_role_policies(RoleName=role)["PolicyNames"]
    assert "'arn:aws:s3:::logs/emr/*'" in str(cloud.iam.get_role_policy(RoleName=role, PolicyName=name))
