"""Test values for each field of an EMR cluster, with the values that EMR must then report."""

from collections.abc import Callable
from dataclasses import dataclass, field

from aws_cdk import CfnResource, Duration, Size
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from cdk_settle import EmrBootstrapAction, EmrInstanceFleet, EmrManagedScaling, EmrStep, EmrTaskGroup, EmrVolume
from cdk_settle_handlers.kinds.emr_cluster.model.cluster import EmrClusterModel
from cdk_settle_testing import Timings
from tests.handlers.emr.clusters import (
    capacities,
    fleet,
    fleets,
    groups,
    sizes,
    spark_defaults,
)
from tests.model.cases.story import FieldScenario, tags_scenario
from tests.support.kinds import describe_emr
from tests.support.templates import emr_cluster

IN_PLACE, REPLACES = "in place", "replaces"
STEPS_SHOWN = [("s3://b/a.jar", "CANCEL_AND_WAIT"), ("command-runner.jar", "ls", "$HOME; x", "CONTINUE")]


@dataclass(frozen=True)
class Case:
    effect: str
    values: tuple
    read: Callable
    """Takes the test cloud and the deployed cluster, and returns the field's live value."""
    shown: tuple
    """The expected result of `read` for each value, optionally followed by the result after the prop's removal."""
    given: dict = field(default_factory=dict)
    """The other props for every deploy, and the tested prop's value for the deploy that would remove it."""


def described(*path):
    def read(cloud, cluster):
        found = describe_emr(cloud, cluster.physical_id)
        for key in path:
            found = found.get(key)
        return found

    return read


def of_group(name, key):
    return lambda cloud, cluster: groups(cloud, cluster)[name][key]


def volumes_in(node):
    devices = [one["VolumeSpecification"] for one in node["EbsBlockDevices"]]
    keys = ("VolumeType", "SizeInGB", "Iops", "Throughput")
    return [tuple(device[key] for key in keys if key in device) for device in devices]


def volumes_of(name):
    return lambda cloud, cluster: volumes_in(groups(cloud, cluster)[name])


def made_as(*path):
    """Return a function that tells whether the cluster uses the test resource named One or the one named Two."""

    def read(cloud, cluster):
        value = described(*path)(cloud, cluster)
        name = value[0] if isinstance(value, list) else value or ""
        if name.startswith("sg-"):
            name = cloud.ec2.describe_security_groups(GroupIds=[name])["SecurityGroups"][0]["Description"]
        return next((label for label in ("One", "Two") if label in name), None)

    return read


def subnet_cidr(cloud, cluster):
    ids = described(EC2, "RequestedEc2SubnetIds")(cloud, cluster)
    return [one["CidrBlock"] for one in cloud.ec2.describe_subnets(SubnetIds=ids)["Subnets"]]


def idle_timeout(cloud, cluster):
    return cloud.emr.get_auto_termination_policy(ClusterId=cluster.physical_id).get("AutoTerminationPolicy")


def scaling_limits(cloud, cluster):
    policy = cloud.emr.get_managed_scaling_policy(ClusterId=cluster.physical_id).get("ManagedScalingPolicy")
    return policy and (policy["ComputeLimits"].pop("UnitType"), *policy["ComputeLimits"].values())


def bootstrap_actions(cloud, cluster):
    found = cloud.emr.list_bootstrap_actions(ClusterId=cluster.physical_id)["BootstrapActions"]
    return [(one["Name"], one["ScriptPath"], *one["Args"]) for one in found]


def steps(cloud, cluster):
    found = cloud.emr.list_steps(ClusterId=cluster.physical_id)["Steps"]
    return [(one["Config"]["Jar"], *one["Config"]["Args"], one["ActionOnFailure"]) for one in found]


def primary_types(cloud, cluster):
    return [one["InstanceType"] for one in fleets(cloud, cluster)["MASTER"]["InstanceTypeSpecifications"]]


def each(make):
    return tuple(lambda kit, id=id: make(kit, id) for id in ("One", "Two"))


def group(id):
    return lambda kit: kit.security_group(id)


def security_configuration(kit, name):
    properties = {"Name": name, "SecurityConfiguration": {}}
    return CfnResource(kit.stack, name, type="AWS::EMR::SecurityConfiguration", properties=properties).ref


def profile(kit, id):
    return iam.InstanceProfile(kit.stack, id, role=kit.role("Nodes", "ec2"))


EC2 = "Ec2InstanceAttributes"
VPC = {"vpc": lambda kit: kit.vpc}
FLEETS = {"primary_fleet": fleet(), "core_fleet": fleet(on_demand_capacity=1)}
GROUPS = {**VPC, **{f"{name}_security_group": group(name) for name in ("primary", "core", "service_access")}}
ONE_TWO = ("One", "Two", None)
VOLUMES = (
    [EmrVolume(Size.gibibytes(64), count=2)],
    [EmrVolume(Size.gibibytes(100), iops=4000, throughput=500)],
)
VOLUMES_SHOWN = ([("gp3", 64)] * 2, [("gp3", 100, 4000, 500)], [("gp2", 32)] * 2)
TYPES = ("m6i.xlarge", "r6g.2xlarge")


def managed_group(key):
    return Case(REPLACES, each(lambda kit, id: kit.security_group(id)), made_as(EC2, key), ONE_TWO, GROUPS)


def additional_groups(key):
    return Case(REPLACES, each(lambda kit, id: [kit.security_group(id)]), made_as(EC2, key), ONE_TWO, VPC)


def plain(effect, values, read, unset, given=None):
    return Case(effect, values, read, (*values, unset), given or {})


CASES = {
    "release_label": plain(REPLACES, ("emr-6.15.0", "emr-7.6.0"), described("ReleaseLabel"), "emr-7.5.0"),
    "applications": plain(
        REPLACES,
        (["Spark"], ["Hive", "Spark"]),
        lambda *both: [one["Name"] for one in described("Applications")(*both)],
        ["Hadoop"],
    ),
    "service_role": Case(
        REPLACES, each(lambda kit, id: kit.role(id, "elasticmapreduce")), made_as("ServiceRole"), ONE_TWO
    ),
    "instance_profile": Case(REPLACES, each(profile), made_as(EC2, "IamInstanceProfile"), ONE_TWO),
    "subnets": Case(
        REPLACES,
        (
            ec2.SubnetSelection(subnet_type=ec2.SubnetType.PUBLIC),
            lambda kit: ec2.SubnetSelection(subnets=kit.vpc.isolated_subnets[1:]),
        ),
        subnet_cidr,
        (["10.0.0.0/18"], ["10.0.192.0/18"], ["10.0.128.0/18"]),
        VPC,
    ),
    "key_name": Case(
        REPLACES,
        each(lambda kit, id: ec2.KeyPair.from_key_pair_name(kit.stack, id, id)),
        described(EC2, "Ec2KeyName"),
        ONE_TWO,
    ),
    "primary_security_group": managed_group("EmrManagedMasterSecurityGroup"),
    "core_security_group": managed_group("EmrManagedSlaveSecurityGroup"),
    "service_access_security_group": managed_group("ServiceAccessSecurityGroup"),
    "additional_primary_security_groups": additional_groups("AdditionalMasterSecurityGroups"),
    "additional_core_security_groups": additional_groups("AdditionalSlaveSecurityGroups"),
    "log_uri": Case(
        REPLACES, ("s3://b/one", "s3://b/two/"), described("LogUri"), ("s3n://b/one/", "s3n://b/two/", None)
    ),
    "security_configuration": Case(REPLACES, each(security_configuration), described("SecurityConfiguration"), ONE_TWO),
    "configurations": plain(REPLACES, (spark_defaults(a="1"), spark_defaults(a="2")), described("Configurations"), []),
    "root_volume_size": Case(
        REPLACES, (Size.gibibytes(20), Size.gibibytes(30)), described("EbsRootVolumeSize"), (20, 30, None)
    ),
    "custom_ami_id": plain(REPLACES, ("ami-1", "ami-2"), described("CustomAmiId"), None),
    "primary_instance_type": plain(REPLACES, TYPES, of_group("Primary", "InstanceType"), "m5.xlarge"),
    "primary_instance_count": plain(REPLACES, (1, 3), of_group("Primary", "RunningInstanceCount"), 1, VPC),
    "primary_volumes": Case(REPLACES, VOLUMES, volumes_of("Primary"), VOLUMES_SHOWN),
    "core_instance_type": plain(REPLACES, TYPES, of_group("Core", "InstanceType"), "m5.xlarge"),
    "core_instance_count": plain(IN_PLACE, (2, 3), of_group("Core", "RunningInstanceCount"), 1),
    "core_spot": Case(REPLACES, (False, True), of_group("Core", "Market"), ("ON_DEMAND", "SPOT", "ON_DEMAND")),
    "core_volumes": Case(REPLACES, VOLUMES, volumes_of("Core"), VOLUMES_SHOWN),
    "task_groups": Case(
        IN_PLACE,
        ([EmrTaskGroup("a", instance_count=2)], [EmrTaskGroup("a", instance_count=3), EmrTaskGroup("b", spot=True)]),
        lambda *both: [sizes(*both).get(name) for name in "ab"],
        ([2, None], [3, 1], [0, 0]),
    ),
    "primary_fleet": Case(
        REPLACES, tuple(map(fleet, TYPES)), primary_types, (["m6i.xlarge"], ["r6g.2xlarge"], ["m5.xlarge"]), FLEETS
    ),
    "core_fleet": Case(
        IN_PLACE,
        (fleet(on_demand_capacity=2), fleet(spot_capacity=3)),
        lambda *both: capacities(*both)["CORE"],
        ((2, 0), (0, 3), (1, 0)),
        FLEETS,
    ),
    "task_fleet": Case(
        IN_PLACE,
        (fleet(spot_capacity=2), fleet(on_demand_capacity=1, spot_capacity=4)),
        lambda *both: capacities(*both)["TASK"],
        ((0, 2), (1, 4), (0, 0)),
        FLEETS,
    ),
    "managed_scaling": Case(
        IN_PLACE,
        (EmrManagedScaling(1, 5), EmrManagedScaling(2, 9, 4, 3)),
        scaling_limits,
        (("Instances", 1, 5), ("Instances", 2, 9, 4, 3), None),
    ),
    "bootstrap_actions": Case(
        REPLACES,
        ([EmrBootstrapAction("a", "s3://b/a.sh")], [EmrBootstrapAction("a", "s3://b/a.sh", ["007", "true"])]),
        bootstrap_actions,
        ([("a", "s3://b/a.sh")], [("a", "s3://b/a.sh", "007", "true")], []),
    ),
    "steps": Case(
        IN_PLACE,
        ([EmrStep("a", ["ls", "$HOME; x"])], [EmrStep("a", jar="s3://b/a.jar", action_on_failure="CANCEL_AND_WAIT")]),
        steps,
        (STEPS_SHOWN[1:], STEPS_SHOWN, STEPS_SHOWN),
    ),
    "termination_protected": plain(IN_PLACE, (False, True), described("TerminationProtected"), False),
    "unhealthy_node_replacement": plain(IN_PLACE, (True, False), described("UnhealthyNodeReplacement"), True),
    "step_concurrency_level": plain(IN_PLACE, (2, 256), described("StepConcurrencyLevel"), 1),
    "idle_timeout": Case(
        IN_PLACE,
        (Duration.hours(1), Duration.days(7)),
        idle_timeout,
        ({"IdleTimeout": 3600}, {"IdleTimeout": 604_800}, None),
    ),
    "keep_alive": Case(
        IN_PLACE, (False, True), described("AutoTerminate"), (True, False, False), {"steps": [EmrStep("long")]}
    ),
    # EMR ignores VisibleToAllUsers=False.
    "visible_to_all_users": Case(IN_PLACE, (True, False), described("VisibleToAllUsers"), (True, True, True)),
}


def task_shapes(cloud, cluster):
    found = groups(cloud, cluster)
    return [(found[name]["InstanceType"], volumes_of(name)(cloud, cluster)) for name in "ab" if name in found]


def fleet_shape(role):
    def read(cloud, cluster):
        found = fleets(cloud, cluster)[role]["InstanceTypeSpecifications"]
        return [(one["InstanceType"], one["WeightedCapacity"], volumes_in(one)) for one in found]

    return read


def nested(value):
    export = {"Classification": "export", "Properties": {"A": value}}
    return [{"Classification": "spark-env", "Properties": {"B": value}, "Configurations": [export]}]


def main_classes(cloud, cluster):
    return [one["Config"].get("MainClass") for one in cloud.emr.list_steps(ClusterId=cluster.physical_id)["Steps"]]


def of_primary_group(cloud, cluster):
    return groups(cloud, cluster)["Primary"].get("Configurations", [])


GP2 = ec2.EbsDeviceVolumeType.GP2
MIXED_VOLUMES = [EmrVolume(Size.gibibytes(50), GP2, count=2), *VOLUMES[1]]
MIXED_VOLUMES_SHOWN = [("gp2", 50), ("gp2", 50), *VOLUMES_SHOWN[1]]
ONE_TASK_GROUP = [EmrTaskGroup("a", TYPES[0], volumes=MIXED_VOLUMES)]
TWO_GROUPS_SHOWN = [(TYPES[0], MIXED_VOLUMES_SHOWN), ("m5.xlarge", VOLUMES_SHOWN[2])]
DEFAULT_SHAPE = [("m5.xlarge", 1, VOLUMES_SHOWN[2])]


def weighted(weight):
    return EmrInstanceFleet({"m5.xlarge": weight}, on_demand_capacity=4, volumes=MIXED_VOLUMES)


# These cases set the nested fields and launch values that CASES leaves at their defaults.
MORE_CASES = {
    "configurations": plain(IN_PLACE, (nested("1"), nested("2")), of_primary_group, [], {"reconfigure_in_place": True}),
    "task_groups": Case(
        IN_PLACE,
        (ONE_TASK_GROUP, [*ONE_TASK_GROUP, EmrTaskGroup("b")]),
        task_shapes,
        (TWO_GROUPS_SHOWN[:1], TWO_GROUPS_SHOWN, TWO_GROUPS_SHOWN),
    ),
    "core_fleet": Case(
        IN_PLACE,
        (weighted(2), weighted(4)),
        fleet_shape("CORE"),
        ([("m5.xlarge", 2, MIXED_VOLUMES_SHOWN)], [("m5.xlarge", 4, MIXED_VOLUMES_SHOWN)], DEFAULT_SHAPE),
        FLEETS,
    ),
    "core_instance_count": Case(REPLACES, (2, 0), lambda *both: sizes(*both).get("Core"), (2, None, 1)),
    "steps": Case(
        IN_PLACE,
        tuple([EmrStep("a", jar="s3://b/a.jar", main_class=name)] for name in ("One", "Two")),
        main_classes,
        (["One"], ["Two", "One"], ["Two", "One"]),
    ),
    "termination_protected": plain(IN_PLACE, (True, False), described("TerminationProtected"), False),
    "unhealthy_node_replacement": plain(IN_PLACE, (False, True), described("UnhealthyNodeReplacement"), True),
}


def story(name, case):
    def stages(_cloud):
        argument = EmrClusterModel.fields[name].label
        declared = [*({argument: value} for value in case.values), {}][: len(case.shown)]
        return ((emr_cluster(**case.given | props), shown) for props, shown in zip(declared, case.shown, strict=True))

    # A cluster with keep_alive=False runs only until its step ends.
    timings = (
        Timings.instant(emr_step=10_000) if name == "keep_alive" or "keep_alive" in case.given else Timings.instant()
    )
    return FieldScenario(name, stages, case.read, case.effect == REPLACES, timings)


SCENARIOS = [
    *(story(name, case) for cases in (CASES, MORE_CASES) for name, case in cases.items()),
    FieldScenario(
        "cluster_name",
        lambda _: ((emr_cluster(cluster_name=name), name) for name in ("one", "two")),
        described("Name"),
        True,
        Timings.instant(),
    ),
    tags_scenario(emr_cluster),
]
