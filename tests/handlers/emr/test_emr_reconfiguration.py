"""Configurations that change on a running cluster."""

from cdk_settle import EmrTaskGroup
from tests.handlers.emr.clusters import assert_settled, groups, reconciled, sent, spark_defaults
from tests.support.kinds import describe_emr
from tests.support.stacks import live
from tests.support.templates import emr_cluster

TASKS = [EmrTaskGroup("tasks")]


def in_place(properties, **props):
    return emr_cluster(reconfigure_in_place=True, configurations=properties and spark_defaults(**properties), **props)


def in_force(cloud, cluster):
    """What every node runs with: its group's properties over the cluster's."""
    launched = describe_emr(cloud, cluster.physical_id)["Configurations"]
    first, *others = (
        {
            k: v
            for one in launched + group["LastSuccessfullyAppliedConfigurations"]
            for k, v in one["Properties"].items()
        }
        for group in groups(cloud, cluster).values()
    )
    assert all(other == first for other in others)
    return first


def test_a_key_is_changed_and_removed_on_every_group(cloud, stack):
    cluster = stack.create(in_place({"a": "1", "b": "1"}, task_groups=TASKS))
    assert in_force(cloud, cluster) == {"a": "1", "b": "1"}

    for properties in ({"a": "2"}, None):
        stack.update(in_place(properties, task_groups=TASKS))
        assert in_force(cloud, cluster) == (properties or {})
        assert_settled(stack, in_place(properties, task_groups=TASKS))
    assert live(cloud) == [cluster.physical_id]


def test_it_is_switched_on_and_off_without_a_replacement(cloud, stack):
    cluster = stack.create(emr_cluster(configurations=spark_defaults(a="1")))

    assert "ModifyInstanceGroups" not in stack.update(in_place({"a": "1"})).writes
    stack.update(in_place({"a": "2"}))
    # The new group would inherit the value from the launch.
    stack.update(emr_cluster(configurations=spark_defaults(a="2"), task_groups=TASKS))

    assert in_force(cloud, cluster) == {"a": "2"}
    assert live(cloud) == [cluster.physical_id]


def test_a_key_that_the_cluster_was_launched_with_cannot_be_removed(stack):
    stack.create(emr_cluster(configurations=spark_defaults(a="1")))
    result = stack.refuse(in_place(None))

    assert "EMR cannot remove spark-defaults/a" in result.reason
    assert result.writes == []


def test_a_resize_and_a_reconfiguration_in_one_deploy_both_finish(cloud, stack):
    cluster = stack.create(in_place({"a": "1"}))
    stack.update(in_place({"a": "2"}, core_instance_count=2, task_groups=TASKS))

    assert in_force(cloud, cluster) == {"a": "2"}
    assert groups(cloud, cluster)["Core"]["RunningInstanceCount"] == 2


def test_a_failed_reconfiguration_gives_emrs_reason_and_the_other_groups_go_back(cloud, stack):
    cluster = stack.create(in_place({"a": "1"}))
    cloud.faults.emr_reconfiguration_fails("hadoop-yarn-resourcemanager did not start")
    result = stack.refuse(in_place({"a": "2"}))

    assert "EMR could not apply them" in result.reason
    assert "hadoop-yarn-resourcemanager did not start" in result.reason
    assert in_force(cloud, cluster) == {"a": "1"}
    assert_settled(stack, in_place({"a": "1"}))


def test_the_rollback_of_the_deploy_that_switched_it_on_restores_the_values(cloud, stack):
    launched = emr_cluster(configurations=spark_defaults(a="1"))
    cluster = stack.create(launched)
    stack.refuse(in_place({"a": "2", "b": "2"}), fail_last=True)

    assert len(sent(cloud, "ModifyInstanceGroups")) == 2
    assert in_force(cloud, cluster) == {"a": "1"}
    assert_settled(stack, launched)


def test_a_value_that_someone_set_to_an_asterisk_is_not_taken_for_a_hidden_password(cloud, world, stack):
    cluster = stack.create(in_place({"hosts": "edge"}))
    opened = {"InstanceGroupId": groups(cloud, cluster)["Core"]["Id"], "Configurations": spark_defaults(hosts="*")}
    cloud.emr.modify_instance_groups(ClusterId=cluster.physical_id, InstanceGroups=[opened])
    world.run_for(100)

    stack.update(reconciled(in_place({"hosts": "edge"})))
    assert in_force(cloud, cluster) == {"hosts": "edge"}


def test_a_reverted_change_fails_the_deploy_though_emr_hides_the_value(cloud, stack):
    def hide_passwords(call):
        if call.operation == "ListInstanceGroups" and call.principal != "admin":
            for group in call.response["InstanceGroups"]:
                for one in group["Configurations"] + group["LastSuccessfullyAppliedConfigurations"]:
                    one["Properties"]["password"] = "********"

    cloud.after_call.append(hide_passwords)
    cluster = stack.create(in_place({"password": "one"}))
    stack.update(in_place({"password": "two"}))
    cloud.faults.emr_reconfiguration_fails()

    assert "EMR could not apply them" in stack.refuse(in_place({"password": "three"})).reason
    assert in_force(cloud, cluster) == {"password": "two"}
