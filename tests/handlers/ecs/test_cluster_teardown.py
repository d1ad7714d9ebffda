"""A destroy empties the cluster first, or says what is in the way."""

import pytest
from aws_cdk import Duration

from cdk_settle import StrictProfile
from cdk_settle_testing import Timings
from tests.support.kinds import describe_cluster
from tests.support.stacks import live, operations
from tests.support.templates import ecs_cluster


def running_and_pending(cloud, workloads):
    cloud.timings = Timings(ecs_task_starting=1)
    tasks = workloads.tasks()
    cloud.clock.advance(5)
    cloud.timings = Timings(ecs_task_starting=3600)
    tasks += workloads.tasks()
    assert workloads.statuses(tasks) == ["RUNNING", "PENDING"]
    return tasks


def strictly(**allowed):
    return lambda kit, _: StrictProfile(**allowed).apply_to(kit.stack)


@pytest.mark.parametrize("also", [None, strictly(allow_draining=True)], ids=["by default", "allowed by the profile"])
def test_tasks_that_the_stack_does_not_know_are_stopped(cloud, stack, workloads, also):
    stack.create(ecs_cluster(cluster_name="web", also=also))
    tasks = running_and_pending(cloud, workloads)

    with stack.emulator.expecting_lost_running_work("task"):
        stack.delete()

    assert (workloads.statuses(tasks), live(cloud)) == (["STOPPED", "STOPPED"], [])


@pytest.mark.parametrize(
    ("props", "because"),
    [({"drain_on_delete": False}, "drain_on_delete is False"), ({"also": strictly()}, "the StrictProfile forbids")],
)
def test_without_draining_the_blockers_are_named_and_untouched(cloud, stack, workloads, props, because):
    stack.create(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"], **props))
    tasks = running_and_pending(cloud, workloads)
    workloads.service("api")
    workloads.instance()

    result = stack.destroy()

    assert result.status == "DELETE_FAILED"
    assert all(text in result.reason for text in [*tasks, "the service api", "container instances", because])
    assert (result.writes, workloads.statuses(tasks)) == ([], ["RUNNING", "PENDING"])
    assert result.duration < 60


def test_without_draining_a_service_that_was_just_deleted_is_awaited(cloud, stack, workloads):
    stack.create(ecs_cluster(cluster_name="web", capacity_providers=["FARGATE"], drain_on_delete=False))
    workloads.service("api", provider="FARGATE")
    cloud.timings = Timings(ecs_service_draining=400)
    cloud.ecs.delete_service(cluster="web", service="api", force=True)

    stack.delete()

    assert live(cloud) == []


def test_crowded_cluster_is_drained_over_many_lambda_runs(cloud, world, stack, workloads):
    stack.create(ecs_cluster(cluster_name="web"))
    for number in range(250):
        workloads.service(f"service-{number}")
    for _ in range(25):
        workloads.tasks(10)
    for _ in range(120):
        workloads.instance()
    world.api_latency_seconds = 1  # A page of a hundred would outlast the function.

    with world.expecting_lost_running_work("service", "task"):
        result = stack.delete()

    removed = [operations(result.writes).count(call) for call in ("DeleteService", "StopTask")]
    assert (removed, describe_cluster(cloud, "web")["status"]) == ([250, 250], "INACTIVE")


def test_service_that_never_finishes_draining_fails_at_the_deadline(cloud, stack, workloads):
    stack.create(ecs_cluster(cluster_name="web", timeout=Duration.minutes(2)))
    workloads.service("api")
    cloud.faults.never_settle("api")

    with stack.emulator.expecting_lost_running_work("service"):
        result = stack.destroy()

    assert "timed out after 2" in result.reason
    assert "The Cluster cannot be deleted while Services are active" in result.reason


@pytest.mark.parametrize(
    ("what", "advice"),
    [("CapacityProvider", "Delete the capacity providers"), ("ContainerInstances", "Stop the instances")],
)
def test_blocker_that_draining_cannot_remove_fails_within_minutes(cloud, stack, what, advice):
    stack.create(ecs_cluster(cluster_name="web"))
    cloud.faults.fail_next("ecs", "DeleteCluster", f"ClusterContains{what}Exception", "Still there.", times=10_000)

    result = stack.destroy()

    assert advice in result.reason
    assert result.duration < 200


@pytest.mark.parametrize(
    "code",
    [
        *(
            f"ClusterContains{what}Exception"
            for what in ("Services", "Tasks", "ContainerInstances", "CapacityProvider")
        ),
        "UpdateInProgressException",
    ],
)
def test_refusal_that_passes_is_waited_out(cloud, stack, code):
    stack.create(ecs_cluster(cluster_name="web"))
    cloud.faults.fail_next("ecs", "DeleteCluster", code, times=3)

    stack.delete()

    assert live(cloud) == []
