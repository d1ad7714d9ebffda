"""An update that needs new instances lets jobs run for as long as Batch allows, and the deploy does not wait."""

import pytest
from aws_cdk import Duration

from tests.support import work
from tests.support.kinds import describe_environment
from tests.support.templates import ec2_environment
from tests.support.work import DAY, HOUR, MINUTE, with_queue

pytestmark = pytest.mark.both_ways


def environment(*types, **props):
    return ec2_environment(also=with_queue, instance_types=["m6i", *types], **props)


def types_of(cloud, deployed):
    return sorted(describe_environment(cloud, deployed.arn)["computeResources"]["instanceTypes"])


@pytest.mark.parametrize("seconds", [2 * MINUTE, 3 * HOUR, 4 * DAY])
def test_a_new_instance_type_ends_no_job(cloud, world, stack, seconds):
    stack.create(environment())
    job = work.submit_job(cloud, seconds)

    updated = stack.update(environment("c6i"))
    assert (updated.result.duration < 10 * MINUTE, world.running_executions()) == (True, [])
    world.run_for(seconds + MINUTE)

    assert (work.job_status(cloud, job), types_of(cloud, updated)) == ("SUCCEEDED", ["c6i", "m6i"])


def test_new_jobs_start_meanwhile(cloud, world, stack):
    stack.create(environment())
    work.submit_job(cloud, DAY)
    stack.update(environment("c6i"))

    job = work.submit_job(cloud, HOUR, name="next")
    world.run_for(HOUR)

    assert work.job_status(cloud, job) == "SUCCEEDED"


def test_a_policy_that_was_set_by_hand_ends_no_job_either(cloud, world, stack):
    created = stack.create(environment())
    by_hand = {"terminateJobsOnUpdate": True, "jobExecutionTimeoutMinutes": 1}
    cloud.batch.update_compute_environment(computeEnvironment=created.arn, updatePolicy=by_hand)
    cloud.clock.advance(30)
    job = work.submit_job(cloud, 3 * HOUR)

    stack.update(environment("c6i"))
    world.run_for(3 * HOUR)

    assert work.job_status(cloud, job) == "SUCCEEDED"


def test_a_second_update_succeeds_and_is_made_once_batch_takes_it(cloud, world, stack):
    stack.create(environment())
    job = work.submit_job(cloud, 5 * HOUR)
    stack.update(environment("c6i"))

    again = stack.update(environment("c6i", "r6i", max_vcpus=16))
    assert again.result.duration < 10 * MINUTE
    if cloud.assumptions.batch_stays_updating_for_jobs:
        assert "max_vcpus, instance_types cannot change until then" in again.result.requests[-1].response["Reason"]
    world.run_for(6 * HOUR)

    assert (work.job_status(cloud, job), types_of(cloud, again)) == ("SUCCEEDED", ["c6i", "m6i", "r6i"])
    assert world.running_executions() == []


def test_a_later_update_takes_the_place_of_one_that_is_still_to_be_made(cloud, world, stack):
    stack.create(environment())
    work.submit_job(cloud, 5 * HOUR)
    stack.update(environment("c6i"))
    stack.update(environment("r6i"))

    last = stack.update(environment("m7i"))
    world.run_for(6 * HOUR)

    assert (types_of(cloud, last), world.running_executions()) == (["m6i", "m7i"], [])


def test_a_rollback_ends_no_job_and_the_settings_return(cloud, world, stack):
    created = stack.create(environment())
    job = work.submit_job(cloud, 3 * HOUR)

    stack.refuse(environment("c6i"), fail_last=True)
    world.run_for(4 * HOUR)

    assert (work.job_status(cloud, job), types_of(cloud, created)) == ("SUCCEEDED", ["m6i"])


@pytest.mark.parametrize("asking", [{"update_timeout": Duration.minutes(30)}, {"terminate_on_update": True}])
def test_the_props_that_ask_for_it_still_end_jobs(cloud, world, stack, asking):
    stack.create(environment(**asking))
    job = work.submit_job(cloud, 3 * HOUR)

    with world.expecting_lost_running_work("job"):
        stack.update(environment("c6i", **asking))
        world.run_for(HOUR)

    assert work.job_status(cloud, job) == "FAILED"


def test_a_destroy_does_not_wait_for_an_update_that_waits_for_jobs(cloud, world, stack):
    stack.create(environment())
    work.submit_job(cloud, DAY)
    stack.update(environment("c6i"))
    stack.update(environment("r6i"))

    with world.expecting_lost_running_work("job"):
        stack.delete()

    assert (cloud.live_resources(), world.running_executions()) == ([], [])
