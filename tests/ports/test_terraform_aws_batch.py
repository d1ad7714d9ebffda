"""The set-ups of the two examples of terraform-aws-modules/terraform-aws-batch, `ec2` and `fargate`, in CDK.

Two of their settings have no counterpart: `desired_vcpus`, which Batch owns, and which `min_vcpus` brings to the same
4; and `name_prefix`, since a generated name begins with the stack's and the construct's. The VPC endpoints are left
out, as Batch never sees them.
"""

import pytest
from aws_cdk import Duration, Size, Tags
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs

from cdk_settle import BatchEc2Environment, BatchFargateEnvironment, BatchUnmanagedEnvironment
from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from tests.support.stacks import live
from tests.support.templates import synth

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("all_native_types")]


def role(kit, id, service, *policies):
    managed = [iam.ManagedPolicy.from_aws_managed_policy_name(name) for name in policies]
    return kit.role(id, service, path="/batch/", managed_policies=managed)


def shared_props(kit):
    Tags.of(kit.stack).add("Example", "batch")
    vpc = ec2.Vpc(kit.stack, "Vpc", max_azs=3, nat_gateways=1)
    return {
        "vpc": vpc,
        "security_groups": [ec2.SecurityGroup(kit.stack, "Endpoints", vpc=vpc)],
        "service_role": role(kit, "Service", "batch", "service-role/AWSBatchServiceRole"),
    }


def add_queues(kit, low, high):
    shares = [batch.Share(share_identifier=id, weight_factor=weight) for id, weight in (("A1*", 0.1), ("A2", 0.2))]
    fair = {"compute_reservation": 1, "share_decay": Duration.hours(1), "shares": shares}
    for name, priority, environments, policy in (("Low", 1, low, {}), ("High", 99, high, fair)):
        scheduling = batch.FairshareSchedulingPolicy(kit.stack, f"{name}Policy", **policy)
        queue = batch.JobQueue(kit.stack, name, job_queue_name=name, priority=priority, scheduling_policy=scheduling)
        for order, environment in enumerate(environments):
            queue.add_compute_environment(environment, order)


def add_job(kit, container, mebibytes):
    log_group = logs.LogGroup(kit.stack, "Logs", retention=logs.RetentionDays.ONE_DAY)
    listing = container(
        kit.stack,
        "Container",
        image=ecs.ContainerImage.from_registry("public.ecr.aws/runecast/busybox:1.33.1"),
        command=["ls", "-la"],
        cpu=1,
        memory=Size.mebibytes(mebibytes),
        logging=ecs.LogDriver.aws_logs(stream_prefix="example", log_group=log_group),
    )
    exits = ((batch.Action.RETRY, "1"), (batch.Action.EXIT, "0"))
    batch.EcsJobDefinition(
        kit.stack,
        "Job",
        container=listing,
        propagate_tags=True,
        timeout=Duration.minutes(1),
        retry_attempts=3,
        retry_strategies=[
            batch.RetryStrategy.of(action, batch.Reason.custom(on_exit_code=code)) for action, code in exits
        ],
    )


def ec2_example(kit):
    props = shared_props(kit) | {"min_vcpus": 4, "max_vcpus": 16}
    policies = ("service-role/AmazonEC2ContainerServiceforEC2Role", "AmazonSSMManagedInstanceCore")
    props["instance_profile"] = iam.InstanceProfile(kit.stack, "Profile", role=role(kit, "Nodes", "ec2", *policies))
    on_demand = BatchEc2Environment(
        kit.stack,
        "OnDemand",
        allocation_strategy=batch.AllocationStrategy.BEST_FIT,  # The example names none, and this is Batch's default.
        instance_types=["m5.large", "r5.large"],
        instance_tags={"Name": "example", "Type": "Ec2"},
        **props,
    )
    spot = BatchEc2Environment(
        kit.stack,
        "Spot",
        spot=True,
        spot_bid_percentage=20,
        spot_fleet_role=role(kit, "Fleet", "spotfleet", "service-role/AmazonEC2SpotFleetTaggingRole"),
        allocation_strategy=batch.AllocationStrategy.SPOT_CAPACITY_OPTIMIZED,
        instance_types=["m4.large", "m3.large", "r4.large", "r3.large"],
        instance_tags={"Name": "example-spot", "Type": "Ec2Spot"},
        **props,
    )
    unmanaged = BatchUnmanagedEnvironment(kit.stack, "Unmanaged", service_role=props["service_role"], unmanaged_vcpus=0)
    add_queues(kit, low=[spot], high=[on_demand, spot, unmanaged])
    add_job(kit, batch.EcsEc2ContainerDefinition, 1024)


def fargate_example(kit):
    props = shared_props(kit)
    both = [
        BatchFargateEnvironment(kit.stack, id, spot=id == "Spot", max_vcpus=4, **props) for id in ("OnDemand", "Spot")
    ]
    add_queues(kit, low=both, high=both)
    add_job(kit, batch.EcsFargateContainerDefinition, 2048)


@pytest.fixture
def deploy(cloud, stack):
    """Deploys an example, and gives the environments of each queue in their order. It must have no drift, and go."""

    def deploy(example):
        assert (result := stack.deploy(synth(example))).ok, result.failures
        account = Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep)
        assert drift.detect_drift(account, "App").findings == []
        assert len(cloud.batch.describe_job_definitions(status="ACTIVE")["jobDefinitions"]) == 1
        found = cloud.batch.describe_compute_environments()["computeEnvironments"]
        assert {(one["status"], one["tags"]["Example"]) for one in found} == {("VALID", "batch")}
        assert all(":role/batch/App-Service" in one["serviceRole"] for one in found)
        by_arn = {one["computeEnvironmentArn"]: one for one in found}
        return {
            queue["jobQueueName"]: [by_arn[entry["computeEnvironment"]] for entry in queue["computeEnvironmentOrder"]]
            for queue in cloud.batch.describe_job_queues()["jobQueues"]
        }

    yield deploy
    stack.delete()
    assert live(cloud) == []


def settings(environment, *names):
    return [environment["computeResources"].get(name) for name in names]


def test_ec2(deploy):
    queues = deploy(ec2_example)

    on_demand, spot, unmanaged = queues["High"]
    assert (queues["Low"], unmanaged["type"]) == ([spot], "UNMANAGED")
    names = ("type", "allocationStrategy", "bidPercentage", "instanceTypes", "tags")
    assert settings(on_demand, *names) == [
        "EC2",
        "BEST_FIT",
        None,
        ["m5.large", "r5.large"],
        {"Name": "example", "Type": "Ec2"},
    ]
    assert settings(spot, *names) == [
        *("SPOT", "SPOT_CAPACITY_OPTIMIZED", 20),
        ["m3.large", "m4.large", "r3.large", "r4.large"],
        {"Name": "example-spot", "Type": "Ec2Spot"},
    ]
    assert ":role/batch/App-Fleet" in spot["computeResources"]["spotIamFleetRole"]
    for environment in (on_demand, spot):
        assert settings(environment, "minvCpus", "desiredvCpus", "maxvCpus") == [4, 4, 16]


def test_fargate(deploy):
    queues = deploy(fargate_example)

    assert queues["Low"] == queues["High"]
    assert [settings(one, "type", "maxvCpus") for one in queues["High"]] == [["FARGATE", 4], ["FARGATE_SPOT", 4]]
