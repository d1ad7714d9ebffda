"""Validations only report, so an app that skips them gets the same templates."""

import json
from pathlib import Path

import jsii
import pytest
from aws_cdk import (
    Aspects,
    CfnCondition,
    CfnResource,
    Duration,
    Fn,
    IAspect,
    NestedStack,
    RemovalPolicy,
    Stack,
    Stage,
    Validations,
)
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_ssm as ssm
from cdk_nag import AwsSolutionsChecks

from cdk_settle import BatchUnmanagedEnvironment, DriftCheck, EcsCluster, EmrCluster
from cdk_settle.nag import acknowledge_inherent_findings
from tests.support.templates import Kit

THREE_HOURS = Duration.hours(3)


@jsii.implements(IAspect)
class RetainUnderACondition:
    def visit(self, node):
        if isinstance(node, CfnResource) and node.node.path.endswith("/Late/Resource"):
            node.apply_removal_policy(RemovalPolicy.RETAIN)
            node.cfn_options.condition = node.stack.node.find_child("Wanted")


def add_parameter_using(scope, value):
    return ssm.CfnParameter(scope, "User", type="String", value=value)


def add_retained_and_conditional_resources(stack):
    spark = EmrCluster(
        stack, "Spark", release_label="emr-7.13.0", removal_policy=RemovalPolicy.RETAIN, timeout=THREE_HOURS
    )
    add_parameter_using(stack, spark.cluster_id)
    add_parameter_using(NestedStack(stack, "Inner"), spark.cluster_arn)
    CfnCondition(stack, "Wanted", expression=Fn.condition_equals("a", "a"))
    BatchUnmanagedEnvironment(stack, "Late", restore_service_role=True, tags={"team": "data"})
    Aspects.of(stack).add(RetainUnderACondition(), priority=1_000_000)


def across_stacks(kit):
    shared = Stack(kit.app, "Shared")
    logs, cluster = s3.Bucket(shared, "Logs"), EcsCluster(shared, "Web")
    EmrCluster(
        kit.stack, "Spark", release_label="emr-7.13.0", vpc=ec2.Vpc(shared, "Vpc"), log_uri=logs.s3_url_for_object()
    )
    ecs.CfnService(kit.stack, "Service", cluster=cluster.cluster_name)


def with_nag_reasons_in_the_template(kit):
    Validations.of(kit.app).add_plugins(AwsSolutionsChecks(kit.app, write_suppressions_to_cloud_formation=True))
    acknowledge_inherent_findings(kit.app)
    EcsCluster(kit.stack, "Web")
    DriftCheck(kit.stack, "Drift")


APPS = {
    "stack": lambda kit: add_retained_and_conditional_resources(kit.stack),
    "stage": lambda kit: add_retained_and_conditional_resources(Stack(Stage(kit.app, "Prod"), "Data")),
    "nested stack": lambda kit: add_retained_and_conditional_resources(NestedStack(kit.stack, "Data")),
    "across stacks": across_stacks,
    "cdk-nag": with_nag_reasons_in_the_template,
}


def app_of(build):
    kit = Kit({"@aws-cdk/core:failSynthOnValidationErrors": False})
    build(kit)
    return kit.app


def templates(app, **options):
    folder = Path(app.synth(force=True, **options).directory)
    return {str(file.relative_to(folder)): json.loads(file.read_text()) for file in folder.rglob("*.template.json")}


@pytest.mark.slow
@pytest.mark.parametrize("build", APPS.values(), ids=APPS)
def test_the_templates_are_the_same_without_validation_and_in_a_second_synth(build):
    validated, unvalidated = templates(app_of(build)), app_of(build)

    assert templates(unvalidated, skip_validation=True) == validated
    assert templates(unvalidated, skip_validation=True) == validated


@pytest.mark.parametrize("place", ["stack", "stage", "nested stack"])
def test_without_validation_roles_are_retained_and_dependants_wait(place):
    found = templates(app_of(APPS[place]), skip_validation=True).values()
    (resources,) = (one["Resources"] for one in found if "SettleProviderRole" in one.get("Resources", {}))

    roles = [one for id, one in resources.items() if one["Type"] == "AWS::IAM::Role" and "SettleProvider" not in id]
    assert [one.get("DeletionPolicy") for one in roles] == ["Retain"] * 3
    (last,) = (id for id in resources if id.startswith("SparkSettled"))
    waiting = [id for id, one in resources.items() if last in one.get("DependsOn", [])]
    assert sorted(id[:4] for id in waiting) == ["Inne", "User"]
    assert [one["Condition"] for id, one in resources.items() if id.startswith("SettleProviderRestore")] == ["Wanted"]


def test_a_resource_of_another_stack_with_the_same_logical_id_causes_no_wait():
    kit = Kit()
    elsewhere = kit.add(EcsCluster)
    other = Stack(kit.app, "Other")
    EcsCluster(other, "It", cluster_name=f"{elsewhere.cluster_name}-2", timeout=THREE_HOURS)
    add_parameter_using(other, elsewhere.cluster_arn)

    resources = templates(kit.app)["Other.template.json"]["Resources"]

    assert not [id for one in resources.values() for id in one.get("DependsOn", []) if id.startswith("ItSettled")]
