import ast
import json
import subprocess
import sys
from pathlib import Path

from aws_cdk import App
from aws_cdk.assertions import Template

from examples.fargate_estate import app, plain_cdk


def lines_of_code(module):
    """Without blanks, comments and docstrings, and formatted so that neither file chooses its own line breaks."""
    tree = ast.parse(Path(module.__file__).read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    ruff = [sys.executable, "-m", "ruff", "format", "--stdin-filename", module.__file__]
    formatted = subprocess.run(ruff, input=ast.unparse(tree), capture_output=True, text=True, check=True).stdout
    return sum(bool(line.strip()) for line in formatted.splitlines())


def test_the_estate_takes_at_most_half_the_lines():
    assert 2 * lines_of_code(app) <= lines_of_code(plain_cdk)


def split(stack):
    """The cluster's properties, and the template without the three stated differences.

    1. The cluster is a custom resource with a hash in Metadata, or two native ones. References to its name differ.
    2. Only ours has a provider.
    3. The plain service's role and scaling also wait for the cluster.
    """
    template = Template.from_stack(stack).to_json()
    name = json.dumps(stack.resolve(stack.cluster.cluster_name))
    template = json.loads(json.dumps(template).replace(name, '"the cluster"'))
    assert all(key.startswith("ReplacedIfThisChanges:") for key in template.pop("Metadata", {}))
    resources = template["Resources"]
    cluster = {}
    for id in [id for id in resources if id.startswith(stack.cluster.node.id)]:
        cluster |= resources.pop(id).get("Properties", {})
    for id in [id for id in resources if id.startswith("SettleProvider")]:
        del resources[id]
    for resource in resources.values():
        resource["DependsOn"] = [id for id in resource.get("DependsOn", []) if id in resources]
    return cluster, template


def test_both_declare_the_same_estate():
    our_cluster, ours = split(app.FargateEstate(App(), "FargateEstate"))
    plain_cluster, plain = split(plain_cdk.PlainFargateEstate(App(), "FargateEstate"))

    assert ours == plain
    assert [one["Type"] for one in ours["Resources"].values()].count("AWS::EC2::Subnet") == 6
    for prop in "ClusterName", "CapacityProviders", "DefaultCapacityProviderStrategy":
        assert our_cluster[prop] == plain_cluster[prop]
    assert our_cluster["ContainerInsights"] == plain_cluster["ClusterSettings"][0]["Value"] == "enabled"
