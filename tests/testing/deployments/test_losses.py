"""Tests that the cloud records the running work that any principal other than the test ends."""

import pytest

from tests.support import steps, work
from tests.support.batch_account import Account
from tests.support.kinds import ECS, EMR, FARGATE
from tests.support.outsiders import make_foreign
from tests.support.work import DAY


def end_a_step(cloud, session):
    steps.submit(cloud, cluster := make_foreign(cloud, EMR, "it"), seconds=DAY)
    session.client("emr").terminate_job_flows(JobFlowIds=[cluster])


def end_a_protected_cluster(cloud, session):
    work.protect(cloud, cluster := make_foreign(cloud, EMR, "it"))
    session.client("emr").set_termination_protection(JobFlowIds=[cluster], TerminationProtected=False)
    session.client("emr").terminate_job_flows(JobFlowIds=[cluster])


def let_a_protected_cluster_end(cloud, session):
    work.protect(cloud, cluster := make_foreign(cloud, EMR, "it"))
    session.client("emr").set_keep_job_flow_alive_when_no_steps(JobFlowIds=[cluster], KeepJobFlowAliveWhenNoSteps=False)


def end_a_job(cloud, session):
    Account(cloud).queue("work", make_foreign(cloud, FARGATE, "it"))
    session.client("batch").terminate_job(jobId=work.submit_job(cloud, DAY), reason="Why not")


def end_a_task(cloud, session):
    task = work.start_task(cloud, make_foreign(cloud, ECS, "it"))
    session.client("ecs").stop_task(cluster="it", task=task)


def end_a_service(cloud, session):
    work.start_service(cloud, make_foreign(cloud, ECS, "it"))
    session.client("ecs").delete_service(cluster="it", service="api", force=True)


ENDINGS = {
    end_a_step: "step",
    end_a_protected_cluster: "protected cluster",
    let_a_protected_cluster_end: "protected cluster",
    end_a_job: "job",
    end_a_task: "task",
    end_a_service: "service",
}


@pytest.mark.parametrize("end", ENDINGS)
def test_a_loss_fails_the_test_that_did_not_expect_it(cloud, world, end):
    end(cloud, cloud.session("handler"))

    with pytest.raises(AssertionError, match=f"^Lost {ENDINGS[end]} "):
        world.run_for(600)


@pytest.mark.parametrize("end", ENDINGS)
def test_what_the_test_itself_ends_is_no_loss(cloud, world, end):
    end(cloud, cloud)
    world.run_for(600)

    assert cloud.lost_running_work() == []


def test_an_expected_loss_must_happen(world):
    with pytest.raises(AssertionError, match="No step was lost"), world.expecting_lost_running_work("step"):
        world.run_for(1)
