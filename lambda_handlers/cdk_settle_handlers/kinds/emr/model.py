"""The fields of an EMR cluster."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, Self

from ...model import paths
from ...model.api import TagList
from ...model.bindings import REPLACES, Call, From, ReplacesIf, ReplacesInPart, To
from ...model.fields import Record, field
from ...model.resource import RENAME, ResourceModel, tags_field
from ...model.types import Flag, ListOf, Text, Whole, one_of, set_of
from ...model.unknown import is_known
from . import meanings
from .configurations import by_key
from .hooks import FLEETS, GROUPS, RECONFIGURATION, SCALING, STEPS
from .records import (
    DEFAULT_INSTANCE_TYPE,
    INSTANCE_TYPE,
    LABEL,
    MAX_NODES,
    VOLUMES,
    BootstrapAction,
    Configuration,
    InstanceFleet,
    InstanceGroup,
    ManagedScaling,
    Step,
)
from .rules import RULES, release_of

MANAGED_POLICY_TAG = "for-use-with-amazon-emr-managed-policies"
TAG_LIST = TagList("Key", "Value")

_SECURITY_GROUP = Text(r"sg-\w+", "a security group id")


class StepPolicy(StrEnum):
    FINISH = "FINISH"
    PROTECT = "PROTECT"
    CANCEL = "CANCEL"


def _name_in(arn: str) -> str:
    return arn.rpartition("/")[2]


def _canonical_log_uri(uri: str) -> str:
    """EMR reads s3://logs/x back as s3n://logs/x/."""
    return re.sub(r"^s3[na]://", "s3://", uri).rstrip("/") + "/"


def _subnet_of_groups(model: EmrClusterModel) -> str | None:
    """Fleets take a list instead, which `launch` sends."""
    return model.subnets[0] if model.subnets and not model.primary_fleet else None


def _subnet_in_use(cluster: Mapping[str, Any]) -> list[str] | None:
    subnet = paths.get(cluster, "Ec2InstanceAttributes.Ec2SubnetId")
    return [subnet] if subnet else None


def _core_fleet_shape(model: EmrClusterModel) -> InstanceFleet | None:
    """The fleet without its targets, which are all that can change."""
    return model.core_fleet and model.core_fleet.replace(on_demand_capacity=0, spot_capacity=0)


def _concurrency_at_launch(model: EmrClusterModel) -> int | None:
    """Releases before 5.28 do not have the setting, so its default is not sent."""
    return model.step_concurrency_level if model.step_concurrency_level > 1 else None


def _replaces_nodes_by_default(model: EmrClusterModel) -> bool:
    return release_of(str(model.release_label)) >= (7, 1) or not model.termination_protected


def _usual_root_volume(model: EmrClusterModel) -> int | None:
    """A custom image brings a size of its own."""
    if model.custom_ami_id or not is_known(model.release_label):
        return None
    return 15 if release_of(str(model.release_label)) >= (6, 10) else 10


def _has_core_group(model: EmrClusterModel) -> bool:
    return model.core_instance_count != 0


def _lower_case(names: Sequence[str]) -> list[str]:
    return sorted({name.lower() for name in names})


def _by_name(records: Sequence[BootstrapAction | Step]) -> dict[str, Any]:
    return {one.name: [other for other in records if other.name == one.name] for one in records}


class EmrClusterModel(ResourceModel):
    type_name = "Custom::SettleEmrCluster"
    native_type_name = "AWS::EMR::Cluster"
    noun = "EMR cluster"
    id_pattern = r"j-[0-9A-Z]+"
    name_field = "cluster_name"
    unique_names = False
    rules = RULES

    cluster_name = field(
        Text(r"[^<>$|`\x00-\x1f]{1,256}", "1 to 256 printable characters, without < > $ | or `"),
        "The name of the cluster.",
        api="Name",
        update=RENAME,
    )
    release_label = field(
        Text(r"emr-([4-9]|[1-9][0-9]|spark-[0-9]+)\.[0-9]+\.[0-9]+", "a release label such as emr-7.5.0"),
        "The EMR release that the cluster runs, such as emr-7.5.0.",
        required=True,
        api="ReleaseLabel",
        update=REPLACES,
    )
    applications = field(
        set_of(Text(r"[A-Za-z][A-Za-z0-9]*", "the name of an application, such as Spark")),
        "The applications that EMR installs on the cluster, such as Spark or Hive.",
        default=[],
        api="Applications[].Name",
        update=REPLACES,
        meaning=_lower_case,
        implied=lambda _: ["Hadoop"],
        aws_chooses=True,
    )
    service_role = field(
        Text(),
        "The IAM role that EMR assumes to launch and manage the nodes.",
        required=True,
        api="ServiceRole",
        update=REPLACES,
        meaning=_name_in,  # It is sent as an ARN, and may read back as a name.
    )
    instance_profile = field(
        Text(canonical=_name_in),
        "The instance profile that gives the EC2 instances their `instance_role`.",
        required=True,
        create="JobFlowRole",
        read="Ec2InstanceAttributes.IamInstanceProfile",
        update=REPLACES,
    )
    subnets = field(
        set_of(Text(r"subnet-\w+", "a subnet id")),
        "The subnets of `vpc` that the cluster may launch in.",
        default=[],
        create=To("Instances.Ec2SubnetId", _subnet_of_groups),
        read=From("Ec2InstanceAttributes.RequestedEc2SubnetIds", absent=_subnet_in_use),
        update=REPLACES,
        aws_chooses=True,
        argument="vpc_subnets",
    )
    key_name = field(
        LABEL,
        "The EC2 key pair for SSH to the nodes.",
        create="Instances.Ec2KeyName",
        read="Ec2InstanceAttributes.Ec2KeyName",
        update=REPLACES,
        argument="key_pair",
    )
    primary_security_group = field(
        _SECURITY_GROUP,
        "The security group that EMR manages for the primary nodes.",
        create="Instances.EmrManagedMasterSecurityGroup",
        read="Ec2InstanceAttributes.EmrManagedMasterSecurityGroup",
        update=REPLACES,
        aws_chooses=True,
    )
    core_security_group = field(
        _SECURITY_GROUP,
        "The security group that EMR manages for the core and task nodes.",
        create="Instances.EmrManagedSlaveSecurityGroup",
        read="Ec2InstanceAttributes.EmrManagedSlaveSecurityGroup",
        update=REPLACES,
        aws_chooses=True,
    )
    service_access_security_group = field(
        _SECURITY_GROUP,
        "The security group through which the EMR service reaches a cluster in a private subnet.",
        create="Instances.ServiceAccessSecurityGroup",
        read="Ec2InstanceAttributes.ServiceAccessSecurityGroup",
        update=REPLACES,
        aws_chooses=True,
    )
    additional_primary_security_groups = field(
        set_of(_SECURITY_GROUP, most=4),
        "The extra security groups of the primary nodes, whose rules EMR leaves alone.",
        default=[],
        create="Instances.AdditionalMasterSecurityGroups",
        read="Ec2InstanceAttributes.AdditionalMasterSecurityGroups",
        update=REPLACES,
    )
    additional_core_security_groups = field(
        set_of(_SECURITY_GROUP, most=4),
        "The extra security groups of the core and task nodes, whose rules EMR leaves alone.",
        default=[],
        create="Instances.AdditionalSlaveSecurityGroups",
        read="Ec2InstanceAttributes.AdditionalSlaveSecurityGroups",
        update=REPLACES,
    )
    log_uri = field(
        Text(r"s3[na]?://[^/]+(/.*)?", "an S3 URI such as s3://bucket/logs/", _canonical_log_uri),
        "The S3 location that the cluster writes its logs to, such as s3://bucket/logs/.",
        api="LogUri",
        update=REPLACES,
    )
    security_configuration = field(
        Text(),
        "The name of the EMR security configuration to launch the cluster with.",
        api="SecurityConfiguration",
        update=REPLACES,
    )
    configurations = field(
        set_of(Record(Configuration)),
        "The configuration of the cluster's applications, such as spark-defaults.",
        default=[],
        api=RECONFIGURATION,
        update=RECONFIGURATION,
        replaces=ReplacesIf("unless reconfigure_in_place is True", lambda model: not model.reconfigure_in_place),
        meaning=meanings.of_configurations,
        keyed=by_key,
    )
    reconfigure_in_place = field(
        Flag(),
        "Whether a change to `configurations` is applied to the running cluster instead of a new one.",
        default=False,
        steers=True,
    )
    root_volume_size = field(
        Whole(10, 100, "GiB"),
        "The size of each node's root EBS volume, from 10 to 100 GiB.",
        api="EbsRootVolumeSize",
        update=REPLACES,
        implied=_usual_root_volume,
        aws_chooses=True,
    )
    custom_ami_id = field(
        Text(r"ami-\w+", "an AMI id"),
        "The id of the machine image that all nodes run.",
        api="CustomAmiId",
        update=REPLACES,
    )
    primary_instance_type = field(
        INSTANCE_TYPE,
        "The EC2 instance type of the primary nodes.",
        default=DEFAULT_INSTANCE_TYPE,
        api=GROUPS,
        update=REPLACES,
    )
    primary_instance_count = field(
        Whole(1, 3),
        "The number of primary nodes: 1, or 3 for high availability.",
        default=1,
        api=GROUPS,
        update=REPLACES,
    )
    primary_volumes = field(
        VOLUMES,
        "The EBS volumes to attach to each primary node.",
        default=[],
        api=GROUPS,
        update=REPLACES,
        meaning=meanings.of_volumes,
        aws_chooses=True,
    )
    core_instance_type = field(
        INSTANCE_TYPE,
        "The EC2 instance type of the core nodes.",
        default=DEFAULT_INSTANCE_TYPE,
        api=GROUPS,
        update=REPLACES,
        applies=_has_core_group,
    )
    core_instance_count = field(
        Whole(0, MAX_NODES),
        "The number of core nodes, which run tasks and store HDFS data.",
        default=1,
        api=GROUPS,
        update=GROUPS,
        replaces=ReplacesInPart("to or from 0", lambda model: model.core_instance_count == 0 or None),
    )
    core_spot = field(
        Flag(),
        "Whether the core nodes are Spot instances.",
        default=False,
        api=GROUPS,
        update=REPLACES,
        applies=_has_core_group,
    )
    core_volumes = field(
        VOLUMES,
        "The EBS volumes to attach to each core node.",
        default=[],
        api=GROUPS,
        update=REPLACES,
        applies=_has_core_group,
        meaning=meanings.of_volumes,
        aws_chooses=True,
    )
    task_groups = field(
        ListOf(Record(InstanceGroup), most=48),
        "The instance groups of task nodes, which run tasks but store no HDFS data.",
        default=[],
        api=GROUPS,
        update=GROUPS,
    )
    primary_fleet = field(
        Record(InstanceFleet), "The instance fleet of the primary nodes.", api=FLEETS, update=REPLACES
    )
    core_fleet = field(
        Record(InstanceFleet),
        "The instance fleet of the core nodes, which run tasks and store HDFS data.",
        api=FLEETS,
        update=FLEETS,
        replaces=ReplacesInPart("unless only its capacities change", _core_fleet_shape),
    )
    task_fleet = field(
        Record(InstanceFleet),
        "The instance fleet of the task nodes, which run tasks but store no HDFS data.",
        api=FLEETS,
        update=FLEETS,
    )
    managed_scaling = field(
        Record(ManagedScaling),
        "The limits within which EMR resizes the cluster by itself.",
        api=SCALING,
        update=SCALING,
    )
    bootstrap_actions = field(
        ListOf(Record(BootstrapAction), most=16),
        "The scripts that run on every node before the applications start.",
        default=[],
        create="BootstrapActions",
        read=From("BootstrapActions", "ListBootstrapActions"),
        update=REPLACES,
        keyed=_by_name,
    )
    steps = field(
        ListOf(Record(Step)),
        "The steps that the cluster runs, each of them once.",
        default=[],
        create="Steps",
        read=STEPS,
        update=STEPS,
        replaces=ReplacesIf("if keep_alive is False", lambda model: not model.keep_alive),
        keyed=_by_name,
    )
    running_steps = field(
        one_of(*StepPolicy),
        "What becomes of the steps that are running or pending when the cluster is replaced or deleted.",
        default=StepPolicy.FINISH.value,
        steers=True,
    )
    keep_alive = field(
        Flag(),
        "Whether the cluster keeps running after its steps have finished.",
        default=True,
        create="Instances.KeepJobFlowAliveWhenNoSteps",
        read=From("AutoTerminate", parse=lambda ends: not ends),
        update=Call("SetKeepJobFlowAliveWhenNoSteps", "KeepJobFlowAliveWhenNoSteps"),
    )
    termination_protected = field(
        Flag(),
        "Whether the cluster has EMR's termination protection.",
        default=False,
        create="Instances.TerminationProtected",
        read="TerminationProtected",
        update=Call("SetTerminationProtection", "TerminationProtected"),
    )
    unhealthy_node_replacement = field(
        Flag(),
        "Whether EMR swaps unhealthy core nodes for new ones.",
        create="Instances.UnhealthyNodeReplacement",
        read=From("UnhealthyNodeReplacement", absent=lambda _: False),
        update=Call("SetUnhealthyNodeReplacement", "UnhealthyNodeReplacement"),
        aws_default=_replaces_nodes_by_default,
    )
    visible_to_all_users = field(
        Flag(),
        "Whether all IAM principals of the account that have the permissions can see the cluster.",
        default=True,
        api="VisibleToAllUsers",
        update=Call("SetVisibleToAllUsers"),
    )
    step_concurrency_level = field(
        Whole(1, 256),
        "How many steps the cluster runs at once, up to 256.",
        default=1,
        create=To("StepConcurrencyLevel", _concurrency_at_launch),
        read="StepConcurrencyLevel",
        update=Call("ModifyCluster", "StepConcurrencyLevel"),
    )
    idle_timeout = field(
        Whole(60, 604_800, "seconds"),
        "How long the cluster may be idle before EMR terminates it, from 1 minute to 7 days.",
        create="AutoTerminationPolicy.IdleTimeout",
        read=From("AutoTerminationPolicy.IdleTimeout", "GetAutoTerminationPolicy"),
        update=Call("PutAutoTerminationPolicy", remove="RemoveAutoTerminationPolicy"),
    )
    lift_protection_on_delete = field(
        Flag(), "Whether deleting the cluster first turns off its termination protection.", default=True, steers=True
    )
    owns_security_groups = field(
        Flag(), "Whether the stack made the groups that EMR manages.", default=False, argument="", steers=True
    )
    tags = tags_field(To("Tags", lambda model: TAG_LIST.to_api(model.tags)), From("Tags", parse=TAG_LIST.from_api))

    def spelt_as_in_v1(self) -> Self:
        # Steps were create-only on any cluster, as they still are on a transient one.
        role = self.service_role and _name_in(self.service_role)
        return self.replace(applications=_lower_case(self.applications), service_role=role, keep_alive=False)
