"""What `ignore_changes` names is set at the create, and from then on belongs to something else."""

from dataclasses import dataclass

import pytest
from aws_cdk import Fn
from aws_cdk import aws_ecs as ecs

from cdk_settle import EmrManagedScaling, EmrTaskGroup, InvalidProps
from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_testing import Timings
from tests.support.kinds import (
    EC2,
    ECS,
    EMR,
    EVERY_CONSTRUCT,
    FARGATE,
    FLEETS,
    UNMANAGED,
    Example,
    describe_cluster,
    describe_environment,
)


@pytest.fixture(autouse=True)
def brisk(cloud):
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20)


def nodes(role):
    def read(cloud, id):
        groups = cloud.emr.list_instance_groups(ClusterId=id)["InstanceGroups"]
        return next(one["RequestedInstanceCount"] for one in groups if one["InstanceGroupType"] == role)

    return read


def core_capacity(cloud, id):
    fleets = cloud.emr.list_instance_fleets(ClusterId=id)["InstanceFleets"]
    return next(one["TargetOnDemandCapacity"] for one in fleets if one["InstanceFleetType"] == "CORE")


def in_batch(**members):
    return lambda cloud, id: cloud.batch.update_compute_environment(computeEnvironment=id, **members)


@dataclass
class Managed:
    kind: Example
    prop: str
    declared: tuple
    """At the create, and in a later update."""
    change: object
    read: object
    values: tuple
    """After the create, and after the change."""

    def template(self, version=0, **props):
        return self.kind.template(**{self.prop: self.declared[version]}, ignore_changes=[self.prop], **props)


CASES = [
    Managed(EMR, "core_instance_count", (2, 3), lambda cloud, id: cloud.faults.emr_scale(id, 8), nodes("CORE"), (2, 8)),
    Managed(
        EMR,
        "task_groups",
        tuple([EmrTaskGroup("extra", instance_count=count)] for count in (2, 3)),
        lambda cloud, id: cloud.faults.emr_scale(id, 5, "extra"),
        nodes("TASK"),
        (2, 5),
    ),
    Managed(
        EMR,
        "managed_scaling",
        (EmrManagedScaling(1, 4), EmrManagedScaling(1, 5)),
        lambda cloud, id: cloud.emr.put_managed_scaling_policy(
            ClusterId=id,
            ManagedScalingPolicy={
                "ComputeLimits": {"UnitType": "Instances", "MinimumCapacityUnits": 1, "MaximumCapacityUnits": 20}
            },
        ),
        lambda cloud, id: cloud.emr.get_managed_scaling_policy(ClusterId=id)["ManagedScalingPolicy"]["ComputeLimits"][
            "MaximumCapacityUnits"
        ],
        (4, 20),
    ),
    Managed(
        FLEETS,
        "core_fleet",
        (FLEETS.always["core_fleet"],) * 2,
        lambda cloud, id: cloud.faults.emr_scale(id, 4),
        core_capacity,
        (1, 4),
    ),
    Managed(
        FARGATE,
        "max_vcpus",
        (8, 16),
        in_batch(computeResources={"maxvCpus": 64}),
        lambda cloud, id: describe_environment(cloud, id)["computeResources"]["maxvCpus"],
        (8, 64),
    ),
    Managed(
        EC2,
        "min_vcpus",
        (0, 1),
        in_batch(computeResources={"minvCpus": 2}),
        lambda cloud, id: describe_environment(cloud, id)["computeResources"]["minvCpus"],
        (0, 2),
    ),
    Managed(
        UNMANAGED,
        "enabled",
        (True, True),
        in_batch(state="DISABLED"),
        lambda cloud, id: describe_environment(cloud, id)["state"],
        ("ENABLED", "DISABLED"),
    ),
    Managed(
        ECS,
        "container_insights",
        (ecs.ContainerInsights.ENABLED, ecs.ContainerInsights.DISABLED),
        lambda cloud, id: cloud.ecs.update_cluster_settings(
            cluster=id, settings=[{"name": "containerInsights", "value": "enhanced"}]
        ),
        lambda cloud, id: describe_cluster(cloud, id)["settings"][0]["value"],
        ("enabled", "enhanced"),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.kind}.{case.prop}")
@pytest.mark.slow
def test_updates_rollbacks_and_drift_leave_it_alone_and_a_successor_gets_it(cloud, world, stack, case):
    held = stack.create(case.template()).physical_id
    assert case.read(cloud, held) == case.values[0]
    case.change(cloud, held)
    world.run_for(120)

    stack.update(case.template(1, tags={"a": "1"}))
    stack.refuse(case.template(0, tags={"a": "2"}), fail_last=True)
    operator = Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep)
    assert (case.read(cloud, held), drift.detect_drift(operator, "App").findings) == (case.values[1], [])

    successor = stack.update(case.template(1, **case.kind.replacing)).physical_id
    assert (successor != held, case.read(cloud, successor)) == (True, case.values[1])
    assert stack.update(case.template(1, tags={"a": "3"}, **case.kind.replacing)).physical_id == successor


def test_once_the_name_is_taken_out_the_declaration_holds_again(cloud, world, stack):
    case = CASES[4]
    held = stack.create(case.template()).physical_id
    case.change(cloud, held)
    world.run_for(120)

    stack.update(FARGATE.template(max_vcpus=8))

    assert case.read(cloud, held) == 8


def test_a_cluster_that_has_ended_is_launched_again_with_the_size_that_it_had(cloud, world, stack):
    case = CASES[0]
    held = stack.create(case.template()).physical_id
    case.change(cloud, held)
    world.run_for(120)
    cloud.emr.terminate_job_flows(JobFlowIds=[held])
    world.run_for(600)

    assert case.read(cloud, stack.update(case.template(tags={"a": "1"})).physical_id) == 8


@pytest.mark.parametrize("kind", EVERY_CONSTRUCT, ids=str)
def test_every_construct_takes_it_and_suggests_the_name_that_was_meant(kind):
    kind.template(ignore_changes=["tags"])

    with pytest.raises(
        InvalidProps, match=r"App/It: ignore_changes names 'Tag', but there is no such prop \(did you mean 'tags'"
    ):
        kind.template(ignore_changes=["Tag"])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (
            ["release_label"],
            "no setting of this EMR cluster that something else can manage in place. Choose from core_",
        ),
        (["steps"], "no setting of this EMR cluster"),
        ("core_instance_count", "ignore_changes is 'core_instance_count', but must be"),
        ([Fn.import_value("names")], "must list the names of props as plain text"),
    ],
    ids=["replacing", "steps", "no list", "token"],
)
def test_what_cannot_be_ignored_fails_at_synth(names, message):
    with pytest.raises(InvalidProps, match=message):
        EMR.template(ignore_changes=names)


@pytest.mark.parametrize(
    ("kind", "name"), [(FARGATE, "security_groups"), (EC2, "vpc_subnets"), (ECS, "capacity_providers")], ids=str
)
def test_nor_can_a_prop_that_names_what_cloudformation_could_delete(kind, name):
    with pytest.raises(InvalidProps, match=f"ignore_changes names {name!r}, but that is no setting"):
        kind.template(ignore_changes=[name])


def test_a_maximum_below_the_live_minimum_is_refused_at_once(cloud, world, stack):
    held = stack.create(EC2.template(max_vcpus=128, ignore_changes=["min_vcpus"])).physical_id
    in_batch(computeResources={"minvCpus": 64})(cloud, held)
    world.run_for(120)

    result = stack.refuse(EC2.template(max_vcpus=32, ignore_changes=["min_vcpus"]))

    assert ("min_vcpus, which ignore_changes names, is 64" in result.reason, result.duration < 60) == (True, True)


def test_a_successor_has_the_tag_that_its_launch_needs(cloud, stack):
    held = stack.create(EMR.template(ignore_changes=["tags"])).physical_id
    cloud.emr.remove_tags(ResourceId=held, TagKeys=["for-use-with-amazon-emr-managed-policies"])
    cloud.clock.advance(5)

    assert stack.update(EMR.template(ignore_changes=["tags"], **EMR.replacing)).physical_id != held
