from dataclasses import replace

import pytest
from botocore.config import Config
from botocore.exceptions import ParamValidationError, ReadTimeoutError

from cdk_settle_testing import AwsError, Cloud, Timings


def lose_reply(call):
    raise ReadTimeoutError(endpoint_url="https://example.invalid")


def test_clients_validate_raise_and_paginate_as_botocore_does(cloud, once):
    ecs = once("ecs")
    with pytest.raises(ParamValidationError):
        ecs.create_cluster(clusterName=1)
    with pytest.raises(ecs.exceptions.ClusterNotFoundException):
        ecs.delete_cluster(cluster="missing")
    for index in range(101):
        cloud.ecs.create_cluster(clusterName=f"c{index}")

    assert [len(page["clusterArns"]) for page in ecs.get_paginator("list_clusters").paginate()] == [100, 1]
    first = cloud.calls[0]
    assert (first.principal, first.operation, first.error) == ("handler", "DeleteCluster", "ClusterNotFoundException")
    assert (first.is_write, cloud.calls[-1].is_write) == (True, False)


@pytest.mark.parametrize(
    ("retries", "sent"),
    [(None, 5), ({"mode": "standard"}, 3), ({"total_max_attempts": 1}, 1), ({"max_attempts": 1}, 2)],
)
def test_a_lost_reply_is_sent_again_as_the_config_says(cloud, retries, sent):
    cloud.after_call.append(lose_reply)
    ecs = cloud.session("handler").client("ecs", config=Config(retries=retries))
    with pytest.raises(ReadTimeoutError):
        ecs.register_task_definition(family="f", containerDefinitions=[{"name": "app"}])

    assert [call.reply_lost for call in cloud.calls] == [True] * sent
    assert len(cloud.ecs.list_task_definitions()["taskDefinitionArns"]) == sent


def test_a_hook_can_refuse_or_kill_but_never_sees_the_admin(cloud, once, refused):
    class Killed(BaseException):
        pass

    def hook(call):
        raise Killed if call.service == "ecs" else AwsError("AccessDenied", "no", 403)

    cloud.before_call.append(hook)
    with pytest.raises(Killed):
        once("ecs").create_cluster()
    with refused("AccessDenied"):
        once("iam").list_roles()

    assert cloud.ecs.list_clusters()["clusterArns"] == []


def test_a_registered_service_answers_through_the_same_clients(cloud, once):
    class Machines:
        def start_execution(self, **params):
            raise AwsError("ExecutionAlreadyExists", params["name"])

    cloud.register_api_implementation("stepfunctions", Machines())
    states = once("stepfunctions")
    with pytest.raises(states.exceptions.ExecutionAlreadyExists, match="again"):
        states.start_execution(stateMachineArn="arn", name="again")


def test_reads_are_stale_after_a_write(cloud, once):
    cloud.timings = Timings()
    ecs = once("ecs")

    def tags(client):
        return [found["tags"] for found in client.describe_clusters(clusters=["a"], include=["TAGS"])["clusters"]]

    arn = ecs.create_cluster(clusterName="a")["cluster"]["clusterArn"]
    assert (tags(ecs), tags(cloud.ecs)) == ([], [[]])
    cloud.clock.advance(2)
    ecs.tag_resource(resourceArn=arn, tags=[{"key": "k", "value": "v"}])
    assert tags(ecs) == [[]]
    cloud.clock.advance(2)
    assert tags(ecs) == [[{"key": "k", "value": "v"}]]


def test_emr_throttles_after_a_burst_and_refills(cloud, once, refused):
    cloud.timings = replace(cloud.timings, throttling=True)
    emr = once("emr")
    for _ in range(10):
        emr.list_clusters()
    with refused("ThrottlingException"):
        emr.list_clusters()
    cloud.emr.list_clusters()
    cloud.clock.advance(2)
    emr.list_clusters()
    with refused("ThrottlingException"):
        emr.list_clusters()


def test_calls_can_be_failed_or_ignored(cloud, once, refused):
    ecs = once("ecs")
    cloud.faults.fail_next("ecs", "CreateCluster", "ServerException")
    cloud.faults.ignore_next("ecs", "CreateCluster")
    cloud.faults.ignore_next("ecs", "DeleteCluster")
    with refused("ServerException"):
        ecs.create_cluster()
    ecs.create_cluster()
    assert cloud.live_resources() == []
    ecs.create_cluster()
    ecs.delete_cluster(cluster="default")
    cloud.clock.advance(10_000)
    assert [resource.status for resource in cloud.live_resources()] == ["ACTIVE"]
    with pytest.raises(ValueError, match="create_cluster"):
        cloud.faults.fail_next("ecs", "create_cluster", "ServerException")


def test_the_seed_decides_how_long_things_take():
    def settle_time(seed):
        with Cloud(seed=seed) as cloud:
            start = cloud.clock.now()
            cloud.ecs.create_cluster(capacityProviders=["FARGATE"])
            assert cloud.time_resource_became_ready("default") is None
            cloud.clock.advance(20)
            return cloud.time_resource_became_ready("default") - start

    assert 1 <= settle_time(1) == settle_time(1) != settle_time(2)


def test_open_clouds_share_nothing(cloud):
    cloud.client("s3").create_bucket(Bucket="logs")
    cloud.client("s3").put_object(Bucket="logs", Key="k", Body=b"mine")
    with Cloud() as other:
        other.client("s3").create_bucket(Bucket="logs")
        assert other.client("s3").list_objects_v2(Bucket="logs")["KeyCount"] == 0

    assert cloud.client("s3").get_object(Bucket="logs", Key="k")["Body"].read() == b"mine"


@pytest.mark.parametrize(("region", "partition"), [("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")])
def test_other_partitions(region, partition):
    with Cloud(region=region, account="111122223333", timings=Timings.instant()) as cloud:
        role = cloud.iam.create_role(RoleName="role", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
        cloud.batch.create_compute_environment(computeEnvironmentName="e", type="UNMANAGED", serviceRole=role)

        environment = cloud.live_resources()[0]
        assert environment.arn == f"arn:{partition}:batch:{region}:111122223333:compute-environment/e"
        assert environment.status == "VALID"


def test_the_calls_that_change_ecs_clusters_share_one_bucket(cloud, once, refused):
    cloud.timings = replace(cloud.timings, throttling=True)
    ecs = once("ecs")
    for number in range(20):
        ecs.create_cluster(clusterName=f"web-{number}")

    with refused("ThrottlingException"):
        ecs.delete_cluster(cluster="web-0")
    assert len(ecs.list_clusters()["clusterArns"]) == 20
