"""Tests the `cdk` commands that the demo and the examples do not use, and the environment of a Lambda function."""

import json

import pytest

from local_cloud import FAILING_RESOURCE

pytestmark = pytest.mark.e2e

TRUST = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}
CURIOUS = """
import importlib.util, json, time, urllib.request, boto3

def handler(event, context):
    started = time.time()
    time.sleep(600)
    try:
        refusal = boto3.client("ecs").list_clusters() and "none"
    except Exception as error:
        refusal = error.response["Error"]["Code"]
    seen = {"slept": time.time() - started >= 600, "refusal": refusal}
    print(json.dumps(seen | {"checkout": bool(importlib.util.find_spec("cdk_settle_handlers"))}))
    answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    body = json.dumps(answer | {"Status": "SUCCESS", "PhysicalResourceId": "it"}).encode()
    urllib.request.urlopen(urllib.request.Request(event["ResponseURL"], body, method="PUT"))
"""


@pytest.fixture
def cdk(running_cloud, tmp_path):
    """Run a `cdk` command on a cloud assembly that has one stack with these resources."""

    def run(resources, *arguments):
        stack = {"type": "aws:cloudformation:stack", "environment": "aws://unknown-account/unknown-region"}
        stack["properties"] = {"templateFile": "template.json"}
        (tmp_path / "manifest.json").write_text(json.dumps({"version": "36.0.0", "artifacts": {"Mine": stack}}))
        (tmp_path / "template.json").write_text(json.dumps({"Resources": resources}))
        done = running_cloud.run(["cdk", *arguments, "--app", "."], cwd=tmp_path, check=False, timeout=120)
        return done.returncode, done.stdout + done.stderr

    yield run
    assert run(cluster("any"), "destroy", "--force")[0] == 0


def cluster(name, **others):
    return {"Cluster": {"Type": "AWS::ECS::Cluster", "Properties": {"ClusterName": name}}, **others}


def test_diff_and_a_deploy_without_rollback_that_is_rolled_back_later(running_cloud, cdk):
    assert cdk(cluster("first"), "deploy")[0] == 0

    status, diff = cdk(cluster("second"), "diff", "--method=change-set")
    assert (status, "ClusterName (requires replacement)" in diff) == (0, True), diff

    broken = cluster("first", Bad=FAILING_RESOURCE)
    status, output = cdk(broken, "deploy", "--no-rollback", "--require-approval=never")
    assert (status, "InvalidGroup.NotFound" in output) == (1, True), output

    status, output = cdk(broken, "rollback")
    assert status == 0, output
    (stack,) = running_cloud.client("cloudformation").describe_stacks(StackName="Mine")["Stacks"]
    assert stack["StackStatus"] == "UPDATE_ROLLBACK_COMPLETE"


def test_a_function_has_the_clouds_time_its_roles_rights_and_none_of_the_checkout(running_cloud, cdk):
    trust = {"Version": "2012-10-17", "Statement": [TRUST]}
    function = {"Runtime": "python3.13", "Handler": "index.handler", "Timeout": 900, "Code": {"ZipFile": CURIOUS}}
    function |= {"Role": {"Fn::GetAtt": ["Role", "Arn"]}, "LoggingConfig": {"LogGroup": {"Ref": "Logs"}}}
    resources = {
        "Logs": {"Type": "AWS::Logs::LogGroup", "Properties": {"LogGroupName": "curious"}},
        "Role": {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": trust}},
        "Function": {"Type": "AWS::Lambda::Function", "Properties": function},
        "It": {"Type": "Custom::It", "Properties": {"ServiceToken": {"Fn::GetAtt": ["Function", "Arn"]}}},
    }

    status, output = cdk(resources, "deploy", "--require-approval=never", "--method=direct")

    assert status == 0, output
    (line,) = running_cloud.client("logs").filter_log_events(logGroupName="curious")["events"]
    assert json.loads(line["message"]) == {"slept": True, "refusal": "AccessDeniedException", "checkout": False}
    assert "not authorized to perform: ecs:ListClusters" in running_cloud.logs()
