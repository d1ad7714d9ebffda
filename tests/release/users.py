"""A user's own project: a folder outside the checkout with an app and a virtual environment."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from cdk_settle_handlers.kinds import KINDS
from release.project import ROOT
from tests.release.commands import BIN, run

APP = """
from aws_cdk import App, Stack, aws_batch as batch, aws_ec2 as ec2
from cdk_settle import BatchFargateEnvironment, EcsCluster, EmrCluster

app = App()
stack = Stack(app, "Mine")
public = ec2.SubnetConfiguration(name="Public", subnet_type=ec2.SubnetType.PUBLIC)
vpc = ec2.Vpc(stack, "Vpc", max_azs=2, subnet_configuration=[public])
EcsCluster(stack, "Web", vpc=vpc, cluster_name="mine")
batch.JobQueue(stack, "Queue").add_compute_environment(BatchFargateEnvironment(stack, "Jobs", vpc=vpc), 1)
EmrCluster(stack, "Spark", vpc=vpc, release_label="emr-7.13.0")
app.synth()
"""
LOCKED = ("--constraint", ROOT / "requirements-dev.txt")


@dataclass
class User:
    folder: Path

    @classmethod
    def install(cls, folder, *requirements, python=BIN / "python"):
        user = cls(folder)
        (folder / "app.py").write_text(APP)
        (folder / "cdk.json").write_text(json.dumps({"app": "python app.py"}))
        run(BIN / "uv", "venv", "--no-python-downloads", "--python", python, cwd=folder)
        run(BIN / "uv", "pip", "install", "--python", user.python, *requirements, cwd=folder)
        return user

    @property
    def python(self):
        return self.folder / ".venv/bin/python"

    @property
    def command(self):
        return self.python.with_name("cdk-settle")

    def shell(self, cloud, line, *, check=True):
        """A command line on the local cloud, with the user's environment activated."""
        path = os.pathsep.join([str(self.python.parent), cloud.env["PATH"]])
        env = {"PATH": path, "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "", "CDK_VALIDATION": "false"}
        return cloud.run(["sh", "-c", line], cwd=self.folder, env=env, check=check, timeout=600)


def synthesize(python, app, out):
    """The resources of every stack of an app."""
    run(python, app, cwd=app.parent, env={"CDK_OUTDIR": str(out)})
    return [one for file in out.glob("*.template.json") for one in json.loads(file.read_text())["Resources"].values()]


def settled_kinds(resources):
    return {one["Type"] for one in resources if one["Type"] in KINDS}


def kinds_alive(cloud):
    """What the cloud's own APIs list."""
    emr_states = ["STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING", "TERMINATING"]
    environments = cloud.client("batch").describe_compute_environments()["computeEnvironments"]
    found = {
        "ecs": cloud.client("ecs").list_clusters()["clusterArns"],
        "batch": [one for one in environments if one["status"] != "DELETED"],
        "emr": cloud.client("emr").list_clusters(ClusterStates=emr_states)["Clusters"],
    }
    return {kind for kind, resources in found.items() if resources}
