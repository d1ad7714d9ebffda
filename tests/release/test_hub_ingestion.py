"""Construct Hub's own Lambdas, from its npm package, against moto's S3 and Step Functions."""

import json

import boto3
import pytest

from tests.release.commands import BIN, run
from tests.release.servers import LOOPBACK, free_port, serving

pytestmark = pytest.mark.e2e

INVOKE = """
const context = { awsRequestId: "1", logGroupName: "g", logStreamName: "s", getRemainingTimeInMillis: () => 900000 };
require(process.argv[1]).handler(JSON.parse(process.argv[2]), context);
"""
SIGN = """
const { integrity } = require(process.argv[1]);
const message = { tarballUri: "s3://staging/package.tgz", time: "2030-01-01T00:00:00Z" };
console.log(JSON.stringify(integrity(message, require("fs").readFileSync(process.argv[2]))));
"""


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    port = free_port()
    command = [BIN / "moto_server", "--host", LOOPBACK, "--port", str(port)]
    with serving(command, port, tmp_path_factory.mktemp("moto") / "log") as url:
        yield url


def test_the_hub_catalogues_it_as_a_python_library_for_cdk_2(endpoint, files, npm_tools, project):
    s3, states = (boto3.client(name, "us-east-1", endpoint_url=endpoint) for name in ("s3", "stepfunctions"))
    for bucket in ("staging", "packages"):
        s3.create_bucket(Bucket=bucket)
    s3.upload_file(files.listing, "staging", "package.tgz")
    machine = states.create_state_machine(
        name="orchestration",
        definition=json.dumps({"StartAt": "Done", "States": {"Done": {"Type": "Succeed"}}}),
        roleArn="arn:aws:iam::123456789012:role/hub",
    )["stateMachineArn"]
    env = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        # Without these two, the Lambdas look for agents on other hosts.
        "AWS_EMF_ENVIRONMENT": "Local",
        "AWS_XRAY_SDK_DISABLED": "true",
        "BUCKET_NAME": "packages",
        "STATE_MACHINE_ARN": machine,
        "CONFIG_BUCKET_NAME": "staging",
        "CONFIG_FILE_KEY": "config.json",
        "DENY_LIST_BUCKET_NAME": "staging",
        "DENY_LIST_OBJECT_KEY": "deny-list.json",
    }
    backend = npm_tools / "construct-hub/lib/backend"

    def invoke(name, event):
        result = run("node", "-e", INVOKE, backend / name / f"{name}.lambda.bundle", json.dumps(event), env=env)
        return result.stdout + result.stderr

    message = run("node", "-e", SIGN, backend / "shared/integrity.lambda-shared.js", files.listing).stdout
    log = invoke("ingestion", {"Records": [{"body": message}]})
    started = states.list_executions(stateMachineArn=machine)["executions"]
    assert len(started) == 1, log
    invoke("catalog-builder", json.loads(states.describe_execution(executionArn=started[0]["executionArn"])["input"]))

    [entry] = json.load(s3.get_object(Bucket="packages", Key="catalog.json")["Body"])["packages"]
    assert (entry["name"], entry["version"], entry["license"]) == ("cdk-settle", project.npm_version, "Apache-2.0")
    assert entry["description"].startswith("For Python only.")
    assert entry["languages"] == {"python": {"distName": "cdk-settle", "module": "cdk_settle"}}
    assert entry["metadata"]["constructFrameworks"] == [{"name": "aws-cdk", "majorVersion": 2}]
    metadata = s3.get_object(Bucket="packages", Key=f"data/cdk-settle/v{project.npm_version}/metadata.json")
    assert json.load(metadata["Body"])["licenseText"] == project.read("LICENSE")
