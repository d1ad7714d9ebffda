"""The structures within an EMR cluster's fields. The order of a record's fields is part of the fingerprint."""

from __future__ import annotations

from collections.abc import Sequence

from ...model.bindings import From, Hook, To
from ...model.fields import Field, Model, Record, field
from ...model.types import ANY_TEXT, Flag, ListOf, Text, TextMap, Whole, one_of, set_of
from . import meanings

DEFAULT_INSTANCE_TYPE = "m5.xlarge"
MAX_NODES = 10_000
MAX_VOLUMES = 25

LABEL = Text(r"[^\x00-\x1f]{1,256}", "1 to 256 printable characters")
INSTANCE_TYPE = Text(r"[a-z][a-z0-9-]*\.[a-z0-9-]+", "an instance type such as m5.xlarge")
_ARGS = ListOf(Text(r".{0,10280}", "text of up to 10,280 characters"))


class Configuration(Model):
    classification = field(
        Text(), "The file or component to configure, such as spark-defaults.", required=True, api="Classification"
    )
    properties = field(TextMap(Text(), ANY_TEXT), "The settings.", default={}, api="Properties", secret=True)
    configurations: Field[Sequence[Configuration]] = field(
        set_of(Record(lambda: Configuration)),
        "The classifications within this one.",
        default=[],
        api="Configurations",
        meaning=meanings.of_configurations,
    )


class Volume(Model):
    size = field(
        Whole(1, 16_384, "GiB"), "The size of each volume, in GiB.", required=True, api="VolumeSpecification.SizeInGB"
    )
    volume_type = field(
        one_of("gp3", "gp2", "io1", "st1", "sc1", "standard"),
        "The EBS volume type.",
        default="gp3",
        api="VolumeSpecification.VolumeType",
    )
    count = field(
        Whole(1, MAX_VOLUMES),
        "How many of these volumes each node gets.",
        default=1,
        create="VolumesPerInstance",
        read=Hook("volumes"),
    )
    iops = field(Whole(100, 80_000), "The I/O operations per second of each volume.", api="VolumeSpecification.Iops")
    throughput = field(
        Whole(125, 1000, "MiB/s"), "The throughput of each volume, in MiB/s.", api="VolumeSpecification.Throughput"
    )


VOLUMES = ListOf(Record(Volume), most=MAX_VOLUMES)


class InstanceGroup(Model):
    name = field(LABEL, "The name that identifies the group within its cluster.", required=True, api="Name")
    instance_type = field(
        INSTANCE_TYPE, "The EC2 instance type of the group's nodes.", default=DEFAULT_INSTANCE_TYPE, api="InstanceType"
    )
    instance_count = field(
        Whole(0, MAX_NODES),
        "The number of nodes in the group.",
        default=1,
        create="InstanceCount",
        read="RequestedInstanceCount",
    )
    spot = field(
        Flag(),
        "Whether the group's nodes are Spot instances.",
        default=False,
        create=To("Market", lambda group: "SPOT" if group.spot else "ON_DEMAND"),
        read=From("Market", parse=lambda market: market == "SPOT"),
    )
    volumes = field(
        VOLUMES,
        "The EBS volumes to attach to each node of the group.",
        default=[],
        create="EbsConfiguration.EbsBlockDeviceConfigs",
        read="EbsBlockDevices",
        meaning=meanings.of_volumes,
    )


class FleetInstanceType(Model):
    instance_type = field(INSTANCE_TYPE, "The EC2 instance type.", required=True, api="InstanceType")
    weight = field(
        Whole(1, 1000), "The units of capacity that one instance counts for.", default=1, api="WeightedCapacity"
    )


class InstanceFleet(Model):
    instance_types = field(
        set_of(Record(FleetInstanceType), most=30, least=1),
        "The EC2 instance types that EMR may choose from.",
        required=True,
        create="InstanceTypeConfigs",
        read="InstanceTypeSpecifications",
    )
    on_demand_capacity = field(
        Whole(0, MAX_NODES), "The units of capacity to run on demand.", default=0, api="TargetOnDemandCapacity"
    )
    spot_capacity = field(
        Whole(0, MAX_NODES), "The units of capacity to run on Spot instances.", default=0, api="TargetSpotCapacity"
    )
    volumes = field(
        VOLUMES,
        "The EBS volumes to attach to each node of the fleet.",
        default=[],
        create=Hook("fleets"),
        read="InstanceTypeSpecifications[0].EbsBlockDevices",
        meaning=meanings.of_volumes,
    )

    @property
    def capacity(self) -> int:
        return self.on_demand_capacity + self.spot_capacity


class ManagedScaling(Model):
    min_capacity = field(
        Whole(1, MAX_NODES),
        "The smallest core and task capacity that EMR scales in to.",
        required=True,
        api="MinimumCapacityUnits",
    )
    max_capacity = field(
        Whole(1, MAX_NODES),
        "The largest core and task capacity that EMR scales out to.",
        required=True,
        api="MaximumCapacityUnits",
    )
    max_on_demand_capacity = field(
        Whole(0, MAX_NODES), "The most capacity that runs on demand.", api="MaximumOnDemandCapacityUnits"
    )
    max_core_capacity = field(
        Whole(1, MAX_NODES), "The most capacity that runs on core nodes.", api="MaximumCoreCapacityUnits"
    )


class BootstrapAction(Model):
    name = field(LABEL, "The name of the bootstrap action.", required=True, api="Name")
    path = field(
        Text(r"(s3|s3n|file)://.+", "an s3:// or file:// URI"),
        "The location of the script.",
        required=True,
        create="ScriptBootstrapAction.Path",
        read="ScriptPath",
        meaning=meanings.of_uri,
    )
    args = field(
        _ARGS,
        "The arguments to pass to the script.",
        default=[],
        create="ScriptBootstrapAction.Args",
        read="Args",
        secret=True,
    )


class Step(Model):
    name = field(LABEL, "The name of the step.", required=True, api="Name")
    jar = field(
        Text(),
        "The location of the JAR that the step runs.",
        default="command-runner.jar",
        create="HadoopJarStep.Jar",
        read="Config.Jar",
        meaning=meanings.of_uri,
    )
    main_class = field(
        Text(), "The Java class that the step starts.", create="HadoopJarStep.MainClass", read="Config.MainClass"
    )
    args = field(
        _ARGS,
        "The arguments to pass to the step's JAR.",
        default=[],
        create="HadoopJarStep.Args",
        read="Config.Args",
        meaning=meanings.of_step_args,
        secret=True,
    )
    action_on_failure = field(
        one_of("CONTINUE", "CANCEL_AND_WAIT", "TERMINATE_CLUSTER"),
        "What the cluster does if the step fails.",
        default="CONTINUE",
        api="ActionOnFailure",
        meaning=lambda action: action.replace("JOB_FLOW", "CLUSTER"),
    )
