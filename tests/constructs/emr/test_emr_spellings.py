"""AWS's API, CLI and CloudFormation spellings give the same template, and an invalid value gives a clear error.."""

import dataclasses
import inspect
import json
from pathlib import Path

import pytest
from aws_cdk import Size
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_secretsmanager as secretsmanager

import cdk_settle as settle
from cdk_settle import EmrBootstrapAction, EmrCluster, EmrInstanceFleet, EmrStep, EmrVolume
from cdk_settle.props.errors import InvalidProps
from tests.handlers.emr.clusters import grow_by, spark_defaults
from tests.support.templates import Kit, emr_cluster

SIZE = Size.gibibytes(32)
EQUIVALENT_PROPS = {
    "log_uri": ("s3://logs/a/", ["S3://logs/a/"]),
    "applications": (["Spark"], [[{"Name": "Spark"}], ["Name=Spark"], ("Spark",)]),
    "configurations": (
        spark_defaults(a="b"),
        [[{"Classification": "spark-defaults", "ConfigurationProperties": {"a": "b"}}]],
    ),
    "bootstrap_actions": (
        [EmrBootstrapAction("a", "s3://b/a.sh")],
        [[EmrBootstrapAction("a", uri)] for uri in ("S3://b/a.sh", "s3a://b/a.sh")],
    ),
    "core_volumes": (
        [EmrVolume(SIZE, ec2.EbsDeviceVolumeType.GP3)],
        [[EmrVolume(SIZE, name)] for name in ("gp3", "GP3")],
    ),
}


@pytest.mark.parametrize("prop", EQUIVALENT_PROPS)
def test_other_spellings_give_the_same_template(prop):
    usual, others = EQUIVALENT_PROPS[prop]

    assert [emr_cluster(**{prop: one}) for one in others] == [emr_cluster(**{prop: usual})] * len(others)


def test_a_configuration_file_can_be_named_as_for_the_aws_cli(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(spark_defaults(a="b")))

    assert emr_cluster(configurations=f"file://{tmp_path}/a.json") == emr_cluster(configurations=spark_defaults(a="b"))


def test_configurations_of_groups_in_a_described_cluster_are_named_as_ignored(tmp_path):
    groups = [{"Name": "Primary", "Configurations": []}, {"Name": "Big", "Configurations": spark_defaults(c="d")}]
    described = {"Cluster": {"Configurations": spark_defaults(a="b"), "InstanceGroups": groups}}
    (tmp_path / "a.json").write_text(json.dumps(described))

    cluster = Kit().add(EmrCluster, release_label="emr-7.99.0", configurations=tmp_path / "a.json")

    (warning,) = (one.data for one in cluster.node.metadata if one.type == "aws:cdk:warning")
    assert "a.json' also has configurations of Big, which are ignored" in warning


INVALID_VALUES = [[None], Path("nowhere")]
"""These two invalid values are one iterable and one object with a `resolve` method, as a token has."""
FLEET = EmrInstanceFleet(["m5.xlarge"], 1)
RULE = grow_by(1).rules[0]


def in_fleet(**parts):
    return {"primary_fleet": FLEET, "core_fleet": dataclasses.replace(FLEET, **parts)}


def secret(kit):
    return secretsmanager.Secret.from_secret_name_v2(kit.stack, "Secret", "kdc")


def scaled(policy):
    return {"core_group_options": settle.EmrGroupOptions(auto_scaling_policy=policy)}


def kerberos(attributes):
    return {"kerberos_attributes": attributes, "security_configuration": "kerberos"}


NESTED_PROP_BUILDERS = [
    (EmrVolume(SIZE), lambda one: {"core_volumes": [one]}),
    (settle.EmrTaskGroup("a"), lambda one: {"task_groups": [one]}),
    (settle.EmrGroupOptions(), lambda one: {"core_group_options": one}),
    (FLEET, lambda one: {"primary_fleet": FLEET, "core_fleet": one}),
    (settle.EmrInstanceType("m5.xlarge"), lambda one: in_fleet(instance_types=[one])),
    (settle.EmrSpotSpecification(), lambda one: in_fleet(spot_specification=one)),
    (settle.EmrOnDemandSpecification(), lambda one: in_fleet(on_demand_specification=one)),
    (settle.EmrSpotResizeSpecification(), lambda one: in_fleet(spot_resize_specification=one)),
    (settle.EmrOnDemandResizeSpecification(), lambda one: in_fleet(on_demand_resize_specification=one)),
    (settle.EmrManagedScaling(1, 2), lambda one: {"managed_scaling": one}),
    (grow_by(1), scaled),
    (RULE, lambda one: scaled(settle.EmrAutoScalingPolicy(1, 2, [one]))),
    (EmrBootstrapAction("a", "s3://b/a.sh"), lambda one: {"bootstrap_actions": [one]}),
    (EmrStep("a"), lambda one: {"steps": [one]}),
    (settle.EmrCloudWatchLogs(), lambda one: {"cloud_watch_log_configuration": one}),
    (settle.EmrS3Logging(), lambda one: {"s3_logging_configuration": one}),
    (settle.EmrKerberosAttributes("EC2.INTERNAL", None), kerberos),
]


def unexpected_exceptions(attempts):
    """The (label, props) pairs for which EmrCluster raises an exception other than InvalidProps."""
    kit, found = Kit(), {}
    vpc = kit.vpc
    for number, (label, props) in enumerate(attempts(kit)):
        try:
            EmrCluster(kit.stack, f"It{number}", **{"release_label": "emr-7.13.0", "vpc": vpc, **props})
        except InvalidProps:
            pass
        except Exception as error:
            found[label] = repr(error)[:150]
    return found


@pytest.mark.slow
def test_an_invalid_prop_value_raises_only_invalid_props():
    names = [name for name in inspect.signature(EmrCluster.__init__).parameters if name not in ("self", "scope", "id")]

    assert (
        unexpected_exceptions(
            lambda _: ((f"{name}={junk!r}", {name: junk}) for name in names for junk in INVALID_VALUES)
        )
        == {}
    )


@pytest.mark.slow
def test_an_invalid_dataclass_field_raises_only_invalid_props():
    def attempts(kit):
        for sample, place in NESTED_PROP_BUILDERS:
            if isinstance(sample, settle.EmrKerberosAttributes):
                sample = dataclasses.replace(sample, kdc_admin_password=secret(kit))
            for field in dataclasses.fields(sample):
                for junk in INVALID_VALUES:
                    label = f"{type(sample).__name__}.{field.name}={junk!r}"
                    yield label, place(dataclasses.replace(sample, **{field.name: junk}))

    assert unexpected_exceptions(attempts) == {}
