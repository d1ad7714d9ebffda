"""The four clusters of the private-cluster and public-cluster examples of terraform-aws-modules/terraform-aws-emr.

The module looks up the latest release, which is written out here. Its other examples make no EMR cluster on EC2.
"""

import pytest
from aws_cdk import Duration, Size
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3

from cdk_settle import (
    EmrBootstrapAction,
    EmrGroupOptions,
    EmrInstanceFleet,
    EmrInstanceType,
    EmrSpotSpecification,
    EmrTaskGroup,
    EmrVolume,
)
from cdk_settle_testing import Timings
from tests.handlers.emr.clusters import capacities, fleets, groups
from tests.support.kinds import describe_emr
from tests.support.reconcile import assert_settled
from tests.support.stacks import live
from tests.support.templates import emr_cluster

DISK = [EmrVolume(Size.gibibytes(256))]
JAVA = {"Classification": "export", "Properties": {"JAVA_HOME": "/usr/lib/jvm/java-1.8.0"}}
COMMON = {
    "vpc": lambda kit: kit.vpc,
    "applications": ["spark", "trino"],
    "idle_timeout": Duration.hours(1),
    "bootstrap_actions": [EmrBootstrapAction("Greet", "file:/bin/echo", ["Hello World!"])],
    "configurations": [{"Classification": "spark-env", "Properties": {}, "Configurations": [JAVA]}],
    "root_volume_size": Size.gibibytes(64),
    "log_uri": lambda kit: s3.Bucket(kit.stack, "Logs").s3_url_for_object(),
    "scale_down_behavior": "TERMINATE_AT_TASK_COMPLETION",
    "step_concurrency_level": 3,
    "tags": {"Example": "port"},
}
PLACES = {
    "private": {"release_label": "emr-6.15.0", "unhealthy_node_replacement": True},
    "public": {"release_label": "emr-7.11.0", "vpc_subnets": ec2.SubnetSelection(subnet_type=ec2.SubnetType.PUBLIC)},
}
FULL_PRICE = {"bid_price_as_percentage_of_on_demand_price": 100}
TYPES = ["c4.large", EmrInstanceType("c5.xlarge", 2, volumes=DISK, **FULL_PRICE)]
SPOT = EmrSpotSpecification(allocation_strategy="capacity-optimized", timeout=Duration.minutes(5))


def role(kit, id, policy, service):
    return kit.role(
        id, service, managed_policies=[iam.ManagedPolicy.from_aws_managed_policy_name(f"service-role/{policy}")]
    )


@pytest.fixture
def deploy(cloud, stack):
    """Yields a function that deploys with no drift, and destroys afterwards."""
    cloud.timings = Timings.brief(stale_reads=2)

    def deploy(place, **props):
        template = emr_cluster(cluster_name=place, **COMMON, **PLACES[place], **props)
        cluster = stack.create(template)
        assert_settled(stack, template)
        described = describe_emr(cloud, cluster.physical_id)
        assert (described["EbsRootVolumeSize"], described["StepConcurrencyLevel"]) == (64, 3)
        assert ("ServiceAccessSecurityGroup" in described["Ec2InstanceAttributes"]) == (place == "private")
        return cluster

    yield deploy
    stack.delete()
    assert live(cloud) == []


@pytest.mark.parametrize(("place", "on_demand"), [("private", 1), ("public", 0)])
def test_the_cluster_with_instance_fleets(cloud, deploy, place, on_demand):
    core_types = [*TYPES, EmrInstanceType("c6i.xlarge", 2, **FULL_PRICE)]
    cluster = deploy(
        place,
        primary_fleet=EmrInstanceFleet(["m5.xlarge"], 1, name="master-fleet"),
        core_fleet=EmrInstanceFleet(core_types, 2, 2, name="core-fleet", spot_specification=SPOT),
        task_fleet=EmrInstanceFleet(TYPES, on_demand, 2, name="task-fleet", spot_specification=SPOT),
    )

    assert capacities(cloud, cluster) == {"MASTER": (1, 0), "CORE": (2, 2), "TASK": (on_demand, 2)}
    core = fleets(cloud, cluster)["CORE"]
    disks = [one["EbsBlockDevices"][0]["VolumeSpecification"]["SizeInGB"] for one in core["InstanceTypeSpecifications"]]
    assert (core["Name"], disks) == ("core-fleet", [32, 256, 32])
    assert core["LaunchSpecifications"]["SpotSpecification"]["TimeoutDurationMinutes"] == 5


@pytest.mark.parametrize(
    ("place", "task_type", "price"), [("private", "c5.xlarge", "0.1"), ("public", "c4.xlarge", "0.17")]
)
@pytest.mark.slow
def test_the_cluster_with_instance_groups(cloud, deploy, place, task_type, price):
    cluster = deploy(
        place,
        primary_group_options=EmrGroupOptions(name="master-group"),
        core_instance_type="c4.large",
        core_instance_count=2,
        core_group_options=EmrGroupOptions(name="core-group"),
        task_groups=[EmrTaskGroup("task-group", task_type, 2, True, DISK, bid_price=price, ebs_optimized=True)],
        instance_role=lambda kit: role(kit, "Nodes", "AmazonElasticMapReduceforEC2Role", "ec2"),
        auto_scaling_role=lambda kit: role(
            kit, "Scaling", "AmazonElasticMapReduceforAutoScalingRole", "elasticmapreduce"
        ),
    )

    shown = ("InstanceType", "RunningInstanceCount", "BidPrice", "EbsOptimized")
    assert {name: tuple(map(group.get, shown)) for name, group in groups(cloud, cluster).items()} == {
        "master-group": ("m5.xlarge", 1, None, None),
        "core-group": ("c4.large", 2, None, None),
        "task-group": (task_type, 2, price, True),
    }
