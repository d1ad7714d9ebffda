"""The one decision on destructive writes, and that no kind can go round it."""

import pytest

from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.kinds.ecs_cluster.manager import EcsClusterManager
from cdk_settle_handlers.kinds.emr_cluster.manager import EmrClusterManager
from cdk_settle_handlers.model.losses import DestructiveEffect, DestructiveEffectType, PermissionFromProps
from cdk_settle_handlers.runtime.decision import DestructiveWriteVerdict, WriteTrigger, decide_destructive_write
from tests.support import work
from tests.support.stacks import live
from tests.support.templates import ecs_cluster, emr_cluster

LOSSES = {
    "a service": DestructiveEffect(DestructiveEffectType.ENDS_WORK, ""),
    "a step": DestructiveEffect(DestructiveEffectType.ENDS_WORK, "", ends_by_itself=True),
    "a step under CANCEL": DestructiveEffect(
        DestructiveEffectType.ENDS_WORK, "", permission_from_props=PermissionFromProps.GIVEN, ends_by_itself=True
    ),
    "a step under PROTECT": DestructiveEffect(
        DestructiveEffectType.ENDS_WORK, "", permission_from_props=PermissionFromProps.DENIED, ends_by_itself=True
    ),
    "another stack's service": DestructiveEffect(
        DestructiveEffectType.ENDS_WORK, "", permission_from_props=PermissionFromProps.EXPLICIT_PROP_REQUIRED
    ),
    "a protected cluster": DestructiveEffect(DestructiveEffectType.ENDS_PROTECTED_RESOURCE, ""),
    "one that may be lifted": DestructiveEffect(
        DestructiveEffectType.ENDS_PROTECTED_RESOURCE, "", permission_from_props=PermissionFromProps.GIVEN
    ),
}
TABLE = """
                         UPDATE UPDATE_ROLLBACK REPLACEMENT REMOVAL ROLLBACK FAILED_CREATE DESTROY RECONCILE DRIFT_CHECK
a service               | REFUSE SKIP  REFUSE REFUSE REFUSE ALLOW  ALLOW  CONFIRM SKIP
a step                  | WAIT   SKIP  WAIT   WAIT   WAIT   ALLOW  ALLOW  CONFIRM SKIP
a step under CANCEL     | ALLOW  ALLOW ALLOW  ALLOW  ALLOW  ALLOW  ALLOW  CONFIRM SKIP
a step under PROTECT    | REFUSE SKIP  REFUSE REFUSE WAIT   ALLOW  REFUSE CONFIRM SKIP
another stack's service | REFUSE SKIP  REFUSE REFUSE REFUSE REFUSE REFUSE CONFIRM SKIP
a protected cluster     | REFUSE SKIP  REFUSE REFUSE ALLOW  ALLOW  REFUSE SKIP    SKIP
one that may be lifted  | REFUSE SKIP  REFUSE ALLOW  ALLOW  ALLOW  ALLOW  SKIP    SKIP
"""
SITUATIONS, *ROWS = TABLE.strip().splitlines()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.partition("|")[0].strip())
def test_each_loss_in_each_situation(row):
    name, _, verdicts = row.partition("|")
    expected = {
        WriteTrigger[one]: DestructiveWriteVerdict[its]
        for one, its in zip(SITUATIONS.split(), verdicts.split(), strict=True)
    }

    assert {
        situation: decide_destructive_write(LOSSES[name.strip()], situation) for situation in WriteTrigger
    } == expected


@pytest.mark.parametrize("situation", [WriteTrigger.UPDATE, WriteTrigger.UPDATE_ROLLBACK])
def test_a_safeguard_goes_only_if_the_deploy_changed_its_prop(situation):
    safeguard = DestructiveEffect(DestructiveEffectType.REMOVES_SAFEGUARD, "")

    assert [decide_destructive_write(safeguard, situation, is_redeclared=one) for one in (True, False)] == [
        DestructiveWriteVerdict.ALLOW,
        DestructiveWriteVerdict.SKIP,
    ]


def test_a_kind_that_ends_a_cluster_in_a_change_is_stopped_before_the_call(cloud, stack, monkeypatch):
    cluster = stack.create(emr_cluster()).physical_id

    def sync(self, live, changes):
        self.emr.terminate_job_flows(JobFlowIds=[live.id])
        yield changes

    monkeypatch.setattr(EmrClusterManager, "sync", sync)
    result = stack.refuse(emr_cluster(step_concurrency_level=2))

    assert "terminate_job_flows is not among the calls of a loss that was allowed" in result.reason
    assert live(cloud) == [cluster]


def test_a_kind_cannot_delete_a_service_that_it_has_not_reported(cloud, stack, monkeypatch):
    cluster = stack.create(ecs_cluster()).physical_id
    work.start_service(cloud, cluster)
    monkeypatch.setattr(EcsClusterManager, "delete_blockers", lambda self, live: ())
    monkeypatch.setattr(
        EcsClusterManager, "delete", lambda self, live: self.ecs.delete_service(cluster=live.arn, service="api")
    )

    assert "delete_service is not among the calls" in stack.destroy().reason
    assert work.services(cloud, cluster) == ["api"]


@pytest.mark.parametrize("type_name", KINDS)
def test_the_call_that_deletes_a_kind_is_one_that_the_client_guards(type_name):
    assert KINDS[type_name].manager.delete_operation_name.startswith(("Delete", "Terminate"))
