"""How the fields of an EMR cluster act together. tests/model takes each through its life by itself."""

from cdk_settle import EmrStep
from cdk_settle_testing import Timings
from tests.handlers.emr.clusters import (
    assert_settled,
    reconciled,
    state,
)
from tests.model.cases.emr import described
from tests.support.kinds import describe_emr
from tests.support.stacks import live
from tests.support.templates import emr_cluster


def test_a_new_name_replaces_the_cluster_and_no_name_keeps_it(cloud, stack):
    first = stack.create(emr_cluster(cluster_name="one"))
    second = stack.update(emr_cluster(cluster_name="two"))
    assert live(cloud) == [second.physical_id] != [first.physical_id]
    assert described("Name")(cloud, second) == "two"

    unnamed = stack.update(emr_cluster())
    assert (unnamed.physical_id, unnamed.name, unnamed.writes) == (second.physical_id, "two", [])


def test_keep_alive_is_switched_in_place_while_a_step_runs(cloud, stack):
    cloud.timings = Timings.instant(emr_step=10_000)
    ids = set()
    for props in ({"keep_alive": False}, {}, {"keep_alive": False}):
        declared = emr_cluster(steps=[EmrStep("long")], **props)
        cluster = stack.update(declared)
        assert described("AutoTerminate")(cloud, cluster) is bool(props)
        assert_settled(stack, declared)
        ids.add(cluster.physical_id)
    assert len(ids) == 1


def test_hiding_a_cluster_is_sent_once_though_aws_ignores_it(cloud, stack):
    stack.create(emr_cluster())
    hidden = stack.update(emr_cluster(visible_to_all_users=False))

    assert [(call.operation, call.params["VisibleToAllUsers"]) for call in hidden.result.writes] == [
        ("SetVisibleToAllUsers", False)
    ]
    assert_settled(stack, emr_cluster(visible_to_all_users=False))
    assert stack.update(emr_cluster()).physical_id == hidden.physical_id
    assert described("VisibleToAllUsers")(cloud, hidden) is True


def test_the_reconcile_context_is_what_these_tests_force_an_update_with():
    assert emr_cluster(context={"settle:reconcile": "1"}) == reconciled(emr_cluster())


def test_the_attributes_are_the_live_clusters(cloud, stack):
    cluster = stack.create(emr_cluster())

    found = describe_emr(cloud, cluster.physical_id)
    assert state(cloud, cluster) == "WAITING"
    assert cluster.attributes == {
        "ClusterId": found["Id"],
        "ClusterArn": found["ClusterArn"],
        "ClusterName": found["Name"],
        "PrimaryPublicDnsName": found["MasterPublicDnsName"],
    }
