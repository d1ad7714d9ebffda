"""The properties of an EMR cluster."""

from __future__ import annotations

import re
from typing import Any

from ..engine.common import COMMON_PROPS, COMMON_RULES
from ..engine.schema import Field, Flag, ListOf, Record, Text, Values, Whole, is_known, one_of, set_of
from ..engine.spec import Prop, Sometimes, Spec
from .configurations import CONFIGURATIONS
from .rules import RULES
from .volumes import VOLUMES, volumes_suit_ebs

MANAGED_POLICY_TAG = "for-use-with-amazon-emr-managed-policies"
DEFAULT_INSTANCE_TYPE = "m5.xlarge"

_NODES = 10_000
_LABEL = Text(r"[^\x00-\x1f]{1,256}", "1 to 256 printable characters")
_ARGS = ListOf(Text(r".{0,10280}", "text of up to 10,280 characters"))
_INSTANCE_TYPE = Text(r"[a-z][a-z0-9-]*\.[a-z0-9-]+", "an instance type such as m5.xlarge")
_SECURITY_GROUP = Text(r"sg-\w+", "a security group id")
_TASK_GROUP = Record(
    [
        Field("name", _LABEL, required=True),
        Field("instance_type", _INSTANCE_TYPE, DEFAULT_INSTANCE_TYPE),
        Field("instance_count", Whole(0, _NODES), 1),
        Field("spot", Flag(), False),
        Field("volumes", VOLUMES, []),
    ]
)
_FLEET_TYPE = Record([Field("instance_type", _INSTANCE_TYPE, required=True), Field("weight", Whole(1, 1000), 1)])
_FLEET = Record(
    [
        Field("instance_types", set_of(_FLEET_TYPE, most=30, least=1), required=True),
        Field("on_demand_capacity", Whole(0, _NODES), 0),
        Field("spot_capacity", Whole(0, _NODES), 0),
        Field("volumes", VOLUMES, []),
    ]
)
_MANAGED_SCALING = Record(
    [
        Field("min_capacity", Whole(1, _NODES), required=True),
        Field("max_capacity", Whole(1, _NODES), required=True),
        Field("max_on_demand_capacity", Whole(0, _NODES)),
        Field("max_core_capacity", Whole(1, _NODES)),
    ]
)
_BOOTSTRAP_ACTION = Record(
    [
        Field("name", _LABEL, required=True),
        Field("path", Text(r"(s3|s3n|file)://.+", "an s3:// or file:// URI"), required=True),
        Field("args", _ARGS, []),
    ]
)
_STEP = Record(
    [
        Field("name", _LABEL, required=True),
        Field("jar", Text(), "command-runner.jar"),
        Field("main_class", Text()),
        Field("args", _ARGS, []),
        Field("action_on_failure", one_of("CONTINUE", "CANCEL_AND_WAIT", "TERMINATE_CLUSTER"), "CONTINUE"),
    ]
)


def _canonical_log_uri(uri: str) -> str:
    """EMR reads s3://logs/x back as s3n://logs/x/."""
    return re.sub(r"^s3[na]://", "s3://", uri).rstrip("/") + "/"


def _fleet_shape(fleet: Any) -> Any:
    """A fleet without its targets, which are all that can change."""
    return fleet and {"instance_types": fleet["instance_types"], "volumes": fleet["volumes"]}


def _applications(values: Values) -> Any:
    names = values["applications"]
    return (sorted({name.lower() for name in names}) or None) if is_known(names) else names


def _fixed(name: str, kind: Any, default: Any = None, **more: Any) -> Prop:
    return Prop(name, kind, default, replaces=True, **more)


SPEC = Spec(
    type_name="Custom::SettleEmrCluster",
    noun="EMR cluster",
    id_pattern=r"j-[0-9A-Z]+",
    name_prop="cluster_name",
    unique_names=False,
    props=(
        Prop("cluster_name", Text(r"[^<>$|`\x00-\x1f]{1,256}", "1 to 256 printable characters, without < > $ | or `")),
        _fixed(
            "release_label",
            Text(r"emr-([4-9]|[1-9][0-9]|spark-[0-9]+)\.[0-9]+\.[0-9]+", "a release label such as emr-7.5.0"),
            required=True,
        ),
        Prop(
            "applications",
            set_of(Text(r"[A-Za-z][A-Za-z0-9]*", "the name of an application, such as Spark")),
            [],
            replaces=Sometimes("", _applications),
            aws_chooses=True,
        ),
        # A role is named by its ARN at launch, and may read back as its name.
        Prop(
            "service_role",
            Text(),
            required=True,
            replaces=Sometimes("", lambda values: str(values["service_role"]).rpartition("/")[2]),
        ),
        _fixed("instance_profile", Text(canonical=lambda profile: profile.rpartition("/")[2]), required=True),
        _fixed("subnets", set_of(Text(r"subnet-\w+", "a subnet id")), [], argument="vpc_subnets", aws_chooses=True),
        _fixed("key_name", _LABEL, argument="key_pair"),
        _fixed("primary_security_group", _SECURITY_GROUP, aws_chooses=True),
        _fixed("core_security_group", _SECURITY_GROUP, aws_chooses=True),
        _fixed("service_access_security_group", _SECURITY_GROUP, aws_chooses=True),
        _fixed("additional_primary_security_groups", set_of(_SECURITY_GROUP, most=4), []),
        _fixed("additional_core_security_groups", set_of(_SECURITY_GROUP, most=4), []),
        _fixed("log_uri", Text(r"s3[na]?://[^/]+(/.*)?", "an S3 URI such as s3://bucket/logs/", _canonical_log_uri)),
        _fixed("security_configuration", Text()),
        Prop(
            "configurations",
            CONFIGURATIONS,
            [],
            secret=True,
            replaces=Sometimes(
                "unless reconfigure_in_place is True",
                lambda values: None if values["reconfigure_in_place"] else values["configurations"] or None,
            ),
        ),
        Prop("reconfigure_in_place", Flag(), False, steers=True),
        _fixed("root_volume_size", Whole(10, 100, "GiB"), aws_chooses=True),
        _fixed("custom_ami_id", Text(r"ami-\w+", "an AMI id")),
        _fixed("primary_instance_type", _INSTANCE_TYPE, DEFAULT_INSTANCE_TYPE),
        _fixed("primary_instance_count", Whole(1, 3), 1),
        _fixed("primary_volumes", VOLUMES, [], aws_chooses=True),
        _fixed("core_instance_type", _INSTANCE_TYPE, DEFAULT_INSTANCE_TYPE),
        Prop(
            "core_instance_count",
            Whole(0, _NODES),
            1,
            replaces=Sometimes("to or from 0", lambda values: values["core_instance_count"] == 0 or None),
        ),
        _fixed("core_spot", Flag(), False),
        _fixed("core_volumes", VOLUMES, [], aws_chooses=True),
        Prop("task_groups", ListOf(_TASK_GROUP, most=48), []),
        _fixed("primary_fleet", _FLEET),
        Prop(
            "core_fleet",
            _FLEET,
            replaces=Sometimes("unless only its capacities change", lambda v: _fleet_shape(v["core_fleet"])),
        ),
        Prop("task_fleet", _FLEET),
        Prop("managed_scaling", _MANAGED_SCALING),
        _fixed("bootstrap_actions", ListOf(_BOOTSTRAP_ACTION, most=16), [], secret=True),
        _fixed("steps", ListOf(_STEP), [], secret=True),
        Prop("keep_alive", Flag(), True),
        Prop("termination_protected", Flag(), False),
        Prop("unhealthy_node_replacement", Flag()),
        Prop("visible_to_all_users", Flag(), True),
        Prop("step_concurrency_level", Whole(1, 256), 1),
        Prop("idle_timeout", Whole(60, 604_800, "seconds")),
        Prop("lift_protection_on_delete", Flag(), True, steers=True),
        Prop("owns_security_groups", Flag(), False, argument="", steers=True),
        *COMMON_PROPS,
    ),
    rules=(*RULES, volumes_suit_ebs, *COMMON_RULES),
)
