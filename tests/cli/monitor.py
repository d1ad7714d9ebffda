"""Runs `status` and `watch` in process. While they sleep, the test cloud's deploys go on."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from unittest.mock import patch

from aws_cdk import NestedStack
from aws_cdk.assertions import Template

from cdk_settle import EmrBootstrapAction, EmrCluster
from cdk_settle_cli import main
from cdk_settle_cli.output.terminal import Terminal
from cdk_settle_cli.watching.commands import StackMonitor
from cdk_settle_testing import AwsError, Timings
from tests.support.templates import ID, Kit, emr_cluster

QUICK = replace(
    Timings.instant(throttling=True),
    emr_starting=30,
    emr_bootstrapping=30,
    emr_resizing=30,
    emr_step=30,
    emr_terminating=30,
    batch_creating=10,
)
SECRET = "correct-horse"
LOGGING = {
    "bootstrap_actions": [EmrBootstrapAction("join", "s3://scripts/join.sh", [SECRET])],
    "log_uri": "s3://logs/emr/",
}


def spark(**props):
    """A cluster that keeps its logs."""
    return emr_cluster(**LOGGING, **props)


@cache
def _inner():
    nested = NestedStack(Kit().stack, "Inner")
    EmrCluster(nested, ID, **emr_cluster.defaults, **LOGGING)
    return Template.from_stack(nested).to_json()


def nested_spark(cloud):
    """A template whose nested stack Inner has an EMR cluster that keeps its logs."""
    s3 = cloud.client("s3")
    s3.create_bucket(Bucket="templates")
    s3.put_object(Bucket="templates", Key="inner", Body=json.dumps(_inner()))
    properties = {"TemplateURL": "https://templates.s3.amazonaws.com/inner"}
    return {"Resources": {"Inner": {"Type": "AWS::CloudFormation::Stack", "Properties": properties}}}


class Screen(io.StringIO):
    def isatty(self):
        return True


class MonitorRunner:
    def __init__(self, world):
        self._world, self._cloud = world, world.cloud
        self.succeeded = None
        self.calls = []
        """The AWS calls of the last command."""

    def status(self, name="App", *, logs=False):
        return json.loads(self._run(lambda command: command.status(name, with_logs=logs), as_json=True))

    def report(self, name="App", *, logs=False, stream=io.StringIO):
        return self._run(lambda command: command.status(name, with_logs=logs), stream=stream)

    def watch(self, name="App", *, wait=0, stream=io.StringIO):
        return self._run(lambda command: command.watch(name, wait=wait), stream=stream)

    def events(self, name="App", *, wait=0):
        lines = self._run(lambda command: command.watch(name, wait=wait), as_json=True)
        return [json.loads(line) for line in lines.splitlines()]

    def run(self, *arguments):
        """Run the whole command line, and return its exit status."""
        cloud = self._cloud

        def on_the_test_cloud(_session, terminal):
            return StackMonitor(cloud.session("operator"), terminal, cloud.clock.now, self._world.run_for)

        with patch("cdk_settle_cli.commands.StackMonitor", on_the_test_cloud):
            return main.run(["--region", cloud.region, *arguments])

    def deny(self, *operations):
        def refuse(call):
            if call.principal == "operator" and call.operation in operations:
                code = "AccessDenied" if call.service == "s3" else "AccessDeniedException"
                raise AwsError(code, f"operator is not authorized to perform {call.operation} on {call.params}", 403)

        self._cloud.before_call.append(refuse)

    def _run(self, command, *, as_json=False, stream=io.StringIO):
        cloud, first_call, out, errors = self._cloud, len(self._cloud.calls), stream(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(errors):
            terminal = Terminal(as_json=as_json)
            self.succeeded = command(
                StackMonitor(cloud.session("operator"), terminal, cloud.clock.now, self._world.run_for)
            )
        self.calls = [call for call in cloud.calls[first_call:] if call.principal == "operator"]
        assert errors.getvalue() == ""
        assert [call for call in self.calls if call.is_write] == []
        assert [word for word in ("Signature", "custom-resource-response", SECRET) if word in out.getvalue()] == []
        return out.getvalue()
