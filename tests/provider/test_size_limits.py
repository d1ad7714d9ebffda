"""A stack that AWS would refuse for its size, halfway through a deploy, fails at synth instead."""

from pathlib import Path

import pytest
from aws_cdk import CfnResource, NestedStack
from aws_cdk import aws_ec2 as ec2
from aws_cdk.assertions import Template

from cdk_settle import BatchEc2Environment, BatchUnmanagedEnvironment, EcsCluster, EmrCluster
from tests.support.estates import everything
from tests.support.stacks import live
from tests.support.templates import Kit, synth

pytestmark = pytest.mark.slow


def emr_clusters(count, **props):
    def build(kit):
        for index in range(count):
            kit.add(EmrCluster, f"Spark{index}", release_label="emr-7.5.0", **props)

    return build


def shared(id, service):
    return lambda kit: kit.role(id, service)


SHARED_ROLES = {"service_role": shared("Service", "elasticmapreduce"), "instance_role": shared("Nodes", "ec2")}


def settings(kilobytes):
    return [{"Classification": "spark-defaults", "Properties": {f"key{n}": "x" * 1000 for n in range(kilobytes)}}]


def test_more_than_ten_restorable_service_roles_are_refused():
    def environments(count):
        return lambda kit: [
            kit.add(BatchUnmanagedEnvironment, f"E{n}", restore_service_role=True) for n in range(count)
        ]

    with pytest.raises(RuntimeError, match="11 environments have restore_service_role=True"):
        synth(environments(11))
    assert synth(environments(10))


def test_properties_too_large_for_the_state_machine_are_refused():
    with pytest.raises(RuntimeError, match=r"App/Spark0: its properties take .* bytes, mostly configurations"):
        synth(emr_clusters(1, configurations=settings(101)))


def test_the_largest_properties_survive_an_update(cloud, stack):
    assert stack.deploy(synth(emr_clusters(1, configurations=settings(97)))).ok
    assert stack.deploy(synth(emr_clusters(1, configurations=settings(97), step_concurrency_level=2))).ok
    assert cloud.emr.describe_cluster(ClusterId=live(cloud)[0])["Cluster"]["StepConcurrencyLevel"] == 2


def test_a_template_over_cloudformations_size_limit_is_refused():
    with pytest.raises(RuntimeError, match=r"the template would take at least .* CloudFormation allows 1,000,000"):
        synth(emr_clusters(6, configurations=settings(90), **SHARED_ROLES))


def with_large_native_resource(kilobytes):
    """Add every construct, 180 KB of configurations, and a native resource that is mostly indentation.."""

    def build(kit):
        everything(kit)
        emr_clusters(1, configurations=settings(90), **SHARED_ROLES)(kit)
        CfnResource(kit.stack, "Native", type="Custom::Native", properties={"Items": ["x"] * 100 * kilobytes})

    return build


def test_a_template_that_is_too_large_only_together_with_its_native_resources():
    def written_size(build, **context):
        kit = Kit(context)
        build(kit)
        return Path(kit.app.synth().stacks[0].template_full_path).stat().st_size

    assert 950_000 < written_size(with_large_native_resource(740)) < 1_000_000
    with pytest.raises(RuntimeError, match=r"at least 1,0\d\d,\d+ bytes, .* set the context .*Indentation to true"):
        written_size(with_large_native_resource(800))
    assert (
        written_size(with_large_native_resource(800), **{"@aws-cdk/core:suppressTemplateIndentation": True}) < 1_000_000
    )


def test_a_stack_over_cloudformations_resource_limit_is_refused():
    with pytest.raises(RuntimeError, match=r"would have 504 resources, but CloudFormation allows 500\. Move some"):
        synth(lambda kit: [EcsCluster(kit.stack, f"Cluster{index}") for index in range(495)])


def test_a_nested_stack_has_room_for_every_kind_with_instances_of_its_own():
    kit = Kit()
    nested = NestedStack(kit.stack, "Data")
    cluster = EcsCluster(nested, "Web", vpc=kit.vpc, cluster_name="web")
    cluster.add_capacity("Group", instance_type=ec2.InstanceType("m6i.large"))
    BatchEc2Environment(nested, "Jobs", vpc=kit.vpc)
    EmrCluster(nested, "Spark", vpc=kit.vpc, release_label="emr-7.13.0")

    assert "SettleProviderEcsGroupsPolicy" in Template.from_stack(nested).to_json()["Resources"]
