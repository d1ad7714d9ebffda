import inspect
import json
import shutil
import tarfile
from importlib import resources

import pytest

import cdk_settle
from release.api import public_api
from release.listing import assembly
from release.project import Project, ReleaseError
from tests.release import sample_api
from tests.release.commands import run

pytestmark = pytest.mark.e2e

RENDER = """
const { Documentation, Language } = require("jsii-docgen");
Documentation.forProject(process.argv[1], { assembliesDir: process.argv[2] }).then(async (docs) => {
  const options = { language: Language.PYTHON, readme: true };
  const [json, markdown] = [await docs.toJson(options), await docs.toMarkdown(options)];
  console.log(JSON.stringify({ ...json.content, markdown: markdown.render() }));
});
"""


@pytest.fixture(scope="module")
def rendered(listing, npm_tools, tmp_path_factory):
    """The Python docs, rendered against the assemblies that the installed aws-cdk-lib and constructs carry."""
    folder = tmp_path_factory.mktemp("assemblies")
    for module in ("aws_cdk", "constructs"):
        [tarball] = [one for one in resources.files(f"{module}._jsii").iterdir() if one.name.endswith(".tgz")]
        with tarfile.open(tarball) as tar:
            wanted = ("package/.jsii", "package/.jsii.gz", "package/package.json")
            tar.extractall(folder / module, (one for one in tar if one.name in wanted), filter="data")
    ours = shutil.copytree(listing, folder / "ours")
    return json.loads(run("node", "-e", RENDER, ours, folder, cwd=npm_tools.parent).stdout)


@pytest.fixture(scope="module")
def classes(rendered):
    reference = rendered["apiReference"]
    return {one["displayName"]: one for one in reference["constructs"] + reference["classes"] + reference["enums"]}


def names(items):
    return [item["displayName"] for item in items]


def parameter_names(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def validate(file, npm_tools):
    script = "require('@jsii/spec').loadAssemblyFromFile(process.argv[1], true)"
    return run("node", "-e", script, file, cwd=npm_tools.parent, check=False)


def test_the_assembly_is_valid(listing, npm_tools):
    result = validate(listing / ".jsii", npm_tools)

    assert result.returncode == 0, result.stderr


def test_the_validator_takes_every_shape_of_class_and_refuses_a_broken_one(project, npm_tools, tmp_path):
    sample = assembly(project, public_api(sample_api))
    (tmp_path / "sound").write_text(json.dumps(sample))
    del sample["types"]["cdk-settle.Paint"]["kind"]
    (tmp_path / "broken").write_text(json.dumps(sample))

    assert validate(tmp_path / "sound", npm_tools).stderr == ""
    assert "Invalid assembly" in validate(tmp_path / "broken", npm_tools).stderr


def test_the_docs_show_exactly_the_exported_classes(classes):
    assert sorted(classes) == sorted(cdk_settle.__all__)


@pytest.mark.parametrize("name", cdk_settle.__all__)
def test_the_docs_show_every_member_and_parameter_under_its_python_name(classes, name):
    cls, shown = getattr(cdk_settle, name), classes[name]
    ours = [base for base in cls.__mro__ if base.__module__.startswith("cdk_settle.")]
    expected = {member for base in ours for member in vars(base) if not member.startswith("_")}
    methods = shown.get("instanceMethods", []) + shown.get("staticMethods", [])
    members = names(methods + shown.get("properties", []) + shown.get("constants", []) + shown.get("members", []))

    assert shown["docs"]["summary"].startswith(cls.__doc__.splitlines()[0])
    assert expected <= set(members)
    assert len(members) == len(set(members))
    for method in methods:
        if method["displayName"] in expected:
            assert names(method["parameters"]) == parameter_names(getattr(cls, method["displayName"]))
    if any("__init__" in vars(base) for base in ours):
        assert names(shown["initializer"]["parameters"]) == parameter_names(cls.__init__)


def test_a_prop_shows_its_type_default_and_doc(classes):
    props = {one["displayName"]: one for one in classes["EmrCluster"]["initializer"]["parameters"]}

    assert "optional" not in props["release_label"]
    assert "emr-" in props["release_label"]["docs"]["summary"]
    assert (props["step_concurrency_level"]["optional"], props["step_concurrency_level"]["default"]) == (True, "1")
    assert props["vpc_subnets"]["type"]["types"][0]["fqn"] == "aws_cdk.aws_ec2.SubnetSelection"
    assert "aws_cdk.aws_ecs.ICluster" in [one["fqn"] for one in classes["EcsCluster"]["interfaces"]]


def test_the_page_says_python_only_and_goes_on_with_the_readme(rendered, project):
    assert rendered["markdown"].lstrip().startswith("> cdk-settle is a library for Python only.")
    # The renderer writes list items with asterisks.
    unlinked = [line for line in project.read("README.md").replace("\n- ", "\n* ").splitlines() if "](" not in line]
    assert set(unlinked) <= set(rendered["readme"].splitlines())
    assert "cdk_settle.EcsCluster(\n  scope: Construct,\n  id: str,\n" in rendered["markdown"]


@pytest.mark.parametrize("repository", ["", "https://git.example.com/acme/settle", "https://github.com/acme/settle"])
def test_links_to_files_stay_links_only_where_the_hub_can_follow_them(project, tmp_path, repository):
    others = "[top](#top) [AWS](https://aws.amazon.com)"
    (tmp_path / "README.md").write_text(f"[IAM](docs/iam.md#ecs) [examples/](examples) {others}")
    elsewhere = Project(tmp_path, {**project.metadata, "urls": {"Repository": repository}})

    shown = assembly(elsewhere, [])["readme"]["markdown"].splitlines()[-1]

    assert shown == (
        elsewhere.read("README.md") if "github" in repository else f"IAM (`docs/iam.md`) `examples/` {others}"
    )


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("commonjs", "require('cdk-settle')"),
        ("module", "import 'cdk-settle'"),
        ("module", "import settle from 'cdk-settle'"),
        ("module", "import { EcsCluster } from 'cdk-settle'"),
    ],
)
def test_javascript_is_told_that_the_library_is_for_python(listing, kind, source):
    result = run("node", f"--input-type={kind}", "-e", source, cwd=listing.parents[1], check=False)

    assert result.returncode == 1
    assert "\nError: cdk-settle is a library for Python only." in result.stderr


@pytest.mark.parametrize(("python", "npm"), [("1.2.0", "1.2.0"), ("1.2.0rc1", "1.2.0-rc.1"), ("2.0.0a3", "2.0.0-a.3")])
def test_the_version_is_spelt_for_npm(tmp_path, python, npm):
    assert Project(tmp_path, {"version": python}).npm_version == npm


@pytest.mark.parametrize("version", ["1.2", "1.2.0.post1", "1.2.0.dev1", "1.2.0+local", "1!1.2.0"])
def test_a_version_that_npm_cannot_express_is_refused(tmp_path, version):
    with pytest.raises(ReleaseError, match="npm cannot express"):
        _ = Project(tmp_path, {"version": version}).npm_version
