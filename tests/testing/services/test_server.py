import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from botocore.config import Config
from moto.server import ThreadedMotoServer

from cdk_settle_testing.api.clients import new_client
from cdk_settle_testing.api.server import Server

pytestmark = pytest.mark.e2e


def client(service, port):
    config = Config(retries={"total_max_attempts": 1}, proxies={})
    return new_client(service, "us-east-1", config, endpoint_url=f"http://127.0.0.1:{port}")


def control(port, method, path, body=None):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, f"/_control/{path}", body)
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else response.status


@pytest.fixture(scope="module")
def neighbours():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
        moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        moto.start()
        yield moto.get_host_and_port()[1]
        moto.stop()


@pytest.fixture
def port(neighbours):
    with Server(0, f"http://127.0.0.1:{neighbours}") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_batch_and_emr_find_their_network_in_the_other_emulator(port, neighbours, make_account, refused):
    account = make_account(client("ec2", neighbours), client("iam", neighbours))
    batch, emr = client("batch", port), client("emr", port)
    for name, subnet in [("good", account.subnet), ("bad", "subnet-0")]:
        resources = {"type": "FARGATE", "maxvCpus": 1, "subnets": [subnet], "securityGroupIds": account.groups}
        arn = batch.create_compute_environment(
            computeEnvironmentName=name, type="MANAGED", computeResources=resources, tags={"a b": "1", "c": "2"}
        )["computeEnvironmentArn"]
    batch.untag_resource(resourceArn=arn, tagKeys=["a b"])
    fields = ("EmrManagedMasterSecurityGroup", "EmrManagedSlaveSecurityGroup", "ServiceAccessSecurityGroup")
    instances = {"MasterInstanceType": "m5.xlarge", "KeepJobFlowAliveWhenNoSteps": True, "Ec2SubnetId": account.subnet}
    instances.update(zip(fields, account.groups, strict=True))
    cluster = emr.run_job_flow(
        Name="c", ReleaseLabel="emr-7.5.0", JobFlowRole="profile", ServiceRole="role", Instances=instances
    )["JobFlowId"]
    control(port, "POST", "advance?seconds=5")

    assert [each["status"] for each in control(port, "GET", "live") if each["service"] == "batch"] == [
        "VALID",
        "INVALID",
    ]
    assert batch.list_tags_for_resource(resourceArn=arn)["tags"] == {"c": "2"}
    assert emr.list_clusters(CreatedAfter="2020-01-01")["Clusters"][0]["Status"]["State"] == "WAITING"
    assert set(control(port, "GET", f"group-in-use?id={account.groups[0]}")["by"]) == {*account.groups[1:], cluster}
    resources.update(type="EC2", minvCpus=0, instanceRole="profile", instanceTypes=["c5"], subnets=[account.subnet])
    resources["launchTemplate"] = {"launchTemplateName": "x"}
    batch.create_compute_environment(computeEnvironmentName="short", type="MANAGED", computeResources=resources)
    control(port, "POST", "advance?seconds=5")
    (short,) = batch.describe_compute_environments(computeEnvironments=["short"])["computeEnvironments"]
    assert "launch template, x, does not exist" in short["statusReason"]
    with refused("ClientException", "does not exist"):
        batch.delete_job_queue(jobQueue="none")


def test_concurrent_calls_are_served_and_logged(port):
    ecs = client("ecs", port)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda index: ecs.create_cluster(clusterName=f"c{index % 10}"), range(40)))
    assert len(ecs.list_clusters()["clusterArns"]) == 10
    control(port, "POST", "fault?name=ecs_role_race", '{"times": 1}')
    with pytest.raises(ecs.exceptions.InvalidParameterException):
        ecs.create_cluster()

    (call,) = control(port, "GET", "calls?since=41")
    assert (call["access_key_id"], call["error"], call["is_write"]) == ("test", "InvalidParameterException", True)
    assert "Botocore" in call["user_agent"]


def test_the_history_of_a_resource_is_on_the_clock_of_the_call_log(port):
    client("ecs", port).create_cluster(clusterName="web", capacityProviders=["FARGATE"])
    control(port, "POST", "advance?seconds=5")

    (call,) = control(port, "GET", "calls")
    ready, state = control(port, "GET", "history?resource=web")[-1]
    assert state == "ACTIVE"
    assert call["time"] <= ready < call["time"] + 5
    assert control(port, "GET", "history?resource=other") == 400


def test_bad_control_requests_are_refused(port):
    assert control(port, "GET", "health")["status"] == "ok"
    assert [control(port, "POST", path) for path in ("advance", "advance?seconds=-1", "nothing")] == [400, 400, 404]
