"""What `plan` and `drift` say about replacements, renames, adoptions, overrides and edits in the console."""

import json
from dataclasses import asdict

import pytest
from aws_cdk import RemovalPolicy, Tags
from aws_cdk import aws_ec2 as ec2

from cdk_settle import EmrStep, RunningSteps
from cdk_settle_handlers.deployed import drift, repair
from cdk_settle_handlers.kinds import KINDS
from tests.handlers.emr.clusters import groups, spark_defaults
from tests.support import steps
from tests.support.kinds import EC2, EMR, ONE_OF_EACH, describe_emr
from tests.support.outsiders import as_made_by_hand, make_foreign
from tests.support.templates import LOGICAL_ID, emr_cluster, overriding, synth

SECRET = "correct-horse"


def ours(plan):
    (entry,) = (one for one in plan.changes if one.type in KINDS and one.action != "delete")
    return entry


def test_a_replacement_names_the_key_and_the_running_steps_but_no_value(cloud, stack, plan):
    cluster = stack.create(emr_cluster(configurations=spark_defaults(same="1", password="old"))).physical_id
    (running,) = steps.submit(cloud, cluster, name="nightly", seconds=3600)

    entry = ours(plan(emr_cluster(configurations=spark_defaults(same="1", password=SECRET))))

    assert (entry.action, entry.forcing) == ("replace", ["configurations"])
    assert "What changes in configurations: spark-defaults/password." in entry.reason
    assert f"1 unfinished step: nightly ({running}). It retires" in entry.reason
    assert SECRET not in json.dumps(asdict(entry))


@pytest.mark.parametrize(
    ("policy", "action", "words"),
    [
        (RunningSteps.CANCEL, "replace", "ends or removes 1 unfinished step"),
        (RunningSteps.PROTECT, "refuse", "is PROTECT"),
    ],
)
def test_it_says_what_becomes_of_them(cloud, stack, plan, policy, action, words):
    steps.submit(cloud, stack.create(emr_cluster()).physical_id, seconds=3600)

    entry = ours(plan(emr_cluster(running_steps=policy, **EMR.replacing)))

    assert (entry.action, words in entry.reason) == (action, True)


def test_a_new_step_is_an_update_that_names_it(stack, plan, account):
    stack.create(emr_cluster(steps=[EmrStep("old")]))

    entry = ours(plan(emr_cluster(steps=[EmrStep("old"), EmrStep("new")])))

    assert (entry.action, entry.reason) == ("update", "What changes in steps: new.")
    assert drift.detect_drift(account, "App").findings == []


def test_a_tag_that_reaches_a_launch_template_is_named_as_the_cause(stack, plan, all_native_types):
    def tagged(value):
        return EC2.template(
            service_role=lambda kit: kit.role("Service", "batch"),
            launch_template=lambda kit: ec2.LaunchTemplate(kit.stack, "Template"),
            also=lambda kit, _: Tags.of(kit.app).add("team", value),
        )

    stack.create(tagged("a"))

    entry = ours(plan(tagged("b")))

    assert entry.action in ("replace", "may-replace")
    assert "launch_template follows Template576A9730, where LaunchTemplateData" in entry.reason


def with_id(kind, id, **props):
    context = {"aws:cdk:enable-path-metadata": True}
    return synth(lambda kit: kit.add(kind.build.construct, id, **kind.build.defaults, **props), context)


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_a_delete_and_a_create_are_pointed_out_as_a_rename(stack, plan, kind):
    stack.create(with_id(kind, "It"))

    entry = ours(plan(with_id(kind, "New")))

    assert entry.action == "create"
    assert entry.reason == f"This looks like {LOGICAL_ID} renamed. To keep that one, give it moved_from='App/It'."
    assert [one for one in plan(with_id(kind, "New", moved_from="App/It")).changes if one.action != "update"] == []


@pytest.mark.parametrize("policy", [RemovalPolicy.DESTROY, RemovalPolicy.RETAIN])
def test_the_rename_of_a_protected_cluster_is_refused_as_in_the_deploy(stack, plan, policy):
    stack.create(with_id(EMR, "It", termination_protected=True, removal_policy=policy))

    (entry,) = plan(with_id(EMR, "New")).changes_that_block_deploy

    assert entry.reason in stack.refuse(with_id(EMR, "New")).reason


def test_an_adoption_that_would_reset_something_is_refused(cloud, plan):
    make_foreign(cloud, EMR, "old", {"StepConcurrencyLevel": 5, "AutoTerminationPolicy": {"IdleTimeout": 86_400}})

    entry = ours(plan(emr_cluster(adopt="old", **as_made_by_hand(cloud, EMR))))

    assert entry.action == "refuse"
    assert "by adding step_concurrency_level=5, idle_timeout=Duration.seconds(86400)." in entry.reason


def test_an_override_is_what_the_deploy_drift_plan_and_reconcile_go_by(cloud, account, stack, plan):
    stack.create(emr_cluster())
    template = emr_cluster(also=overriding("TerminationProtected", True))
    assert [one.path for one in ours(plan(template)).differences] == ["termination_protected"]

    cluster = stack.update(template).physical_id
    assert describe_emr(cloud, cluster)["TerminationProtected"]
    assert (drift.detect_drift(account, "App").findings, plan(template).changes) == ([], [])

    cloud.emr.set_termination_protection(JobFlowIds=[cluster], TerminationProtected=False)
    cloud.clock.advance(5)
    repair.fix_drift(account, drift.detect_drift(account, "App"))
    assert describe_emr(cloud, cluster)["TerminationProtected"]


@pytest.mark.parametrize("in_place", [True, False])
def test_a_configuration_that_is_edited_on_a_group_is_drift_with_its_key(cloud, account, stack, in_place):
    cluster = stack.create(emr_cluster(configurations=spark_defaults(memory="2g"), reconfigure_in_place=in_place))
    edit = {"InstanceGroupId": groups(cloud, cluster)["Core"]["Id"], "Configurations": spark_defaults(memory=SECRET)}
    cloud.emr.modify_instance_groups(ClusterId=cluster.physical_id, InstanceGroups=[edit])
    cloud.clock.advance(900)

    (finding,) = drift.detect_drift(account, "App").findings

    assert ("spark-defaults/memory" in finding.summary, finding.is_fixable) == (True, in_place)
    assert SECRET not in json.dumps(asdict(finding))


def test_a_group_that_someone_added_is_a_note(cloud, account, stack):
    cluster = stack.create(emr_cluster()).physical_id
    group = {"Name": "burst", "InstanceRole": "TASK", "InstanceType": "m5.xlarge", "InstanceCount": 2}
    cloud.emr.add_instance_groups(JobFlowId=cluster, InstanceGroups=[group])
    cloud.clock.advance(900)

    (examined,) = drift.detect_drift(account, "App").resources

    assert (examined.findings, ["burst" in note for note in examined.notes]) == ([], [True])
