"""No edit gets round a cluster's protection, and the protection does not outlive the deploy that failed to make it."""

import json

import pytest
from aws_cdk import CfnCondition, CfnResource, Fn, NestedStack, RemovalPolicy
from aws_cdk.assertions import Template

from cdk_settle import EmrCluster, RunningSteps
from tests.support import steps
from tests.support.stacks import live, operations
from tests.support.templates import Kit, synth

PATHS = {"aws:cdk:enable-path-metadata": True}
PROTECTED = {"termination_protected": True}


def clusters(**props_by_id):
    def build(kit):
        for id, props in props_by_id.items():
            EmrCluster(kit.stack, id, release_label="emr-7.5.0", **props)

    return synth(build, PATHS)


def deployed(cloud, stack, template):
    result = stack.deploy(template)
    assert result.ok, result.failures
    stack.emulator.run_for(30)
    return live(cloud)


def roles(cloud):
    return {role["RoleName"] for role in cloud.iam.list_roles()["Roles"]}


def test_a_new_id_is_refused_before_the_launch_and_the_advice_keeps_the_cluster(cloud, stack):
    before, its_roles = deployed(cloud, stack, clusters(Old=PROTECTED)), roles(cloud)

    result = stack.refuse(clusters(New=PROTECTED))

    assert "moved_from='App/Old'" in result.reason
    assert (operations(result.writes), live(cloud), roles(cloud)) == ([], before, its_roles)
    assert deployed(cloud, stack, clusters(New=PROTECTED | {"moved_from": "App/Old"})) == before


def test_protection_that_was_turned_on_by_hand_counts(cloud, stack):
    before = deployed(cloud, stack, clusters(Old={}))
    cloud.emr.set_termination_protection(JobFlowIds=before, TerminationProtected=True)
    cloud.clock.advance(5)

    assert "moved_from" in stack.refuse(clusters(New={})).reason
    assert live(cloud) == before


def test_protected_steps_count(cloud, stack):
    (cluster,) = deployed(cloud, stack, clusters(Old={"running_steps": RunningSteps.PROTECT}))
    (running,) = steps.submit(cloud, cluster, seconds=3600)

    assert running in stack.refuse(clusters(New={})).reason
    assert live(cloud) == [cluster]


def test_another_cluster_can_be_added_beside_a_protected_one_and_an_unprotected_one_renamed(cloud, stack):
    (protected,) = deployed(cloud, stack, clusters(Old=PROTECTED))

    both = deployed(cloud, stack, clusters(Old=PROTECTED, Second={}))
    renamed = deployed(cloud, stack, clusters(Old=PROTECTED, Third={}))

    assert (len(both), len(renamed), set(both) & set(renamed)) == (2, 2, {protected})


def test_the_rename_of_a_retained_cluster_is_refused_too(cloud, stack):
    (retained,) = deployed(cloud, stack, clusters(Old=PROTECTED | {"removal_policy": RemovalPolicy.RETAIN}))

    assert "moved_from" in stack.refuse(clusters(New={})).reason
    assert live(cloud) == [retained]


def test_a_condition_that_swaps_one_cluster_for_another_is_a_rename_too(cloud, stack):
    def only(chosen):
        def build(kit):
            for id in ("Old", "New"):
                cluster = EmrCluster(kit.stack, id, release_label="emr-7.5.0", **PROTECTED)
                condition = CfnCondition(kit.stack, f"Has{id}", expression=Fn.condition_equals(id, chosen))
                for part in cluster.node.find_all():
                    if isinstance(part, CfnResource):
                        part.cfn_options.condition = condition

        return synth(build)

    before = deployed(cloud, stack, only("Old"))

    assert "moved_from" in stack.refuse(only("New")).reason
    assert live(cloud) == before


@pytest.mark.parametrize("is_first_deploy", [True, False])
def test_a_rollback_removes_the_protected_cluster_that_its_deploy_made(cloud, stack, is_first_deploy):
    others = {} if is_first_deploy else {"Other": {}}
    before = deployed(cloud, stack, clusters(**others)) if others else []

    stack.refuse(clusters(New=PROTECTED | {"lift_protection_on_delete": False}, **others), fail_last=True)

    assert live(cloud) == before


def test_so_does_the_rollback_of_a_parent_stack(cloud, stack):
    nested = NestedStack(Kit().stack, "Child")
    EmrCluster(nested, "New", release_label="emr-7.5.0", lift_protection_on_delete=False, **PROTECTED)
    child = Template.from_stack(nested).to_json()
    cloud.client("s3").create_bucket(Bucket="templates")
    cloud.client("s3").put_object(Bucket="templates", Key="child", Body=json.dumps(child))
    url = "https://templates.s3.amazonaws.com/child"
    parent = {"Resources": {"Child": {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}}}}

    stack.refuse(parent, fail_last=True)

    assert (len(cloud.emr.list_clusters()["Clusters"]), live(cloud)) == (1, [])
