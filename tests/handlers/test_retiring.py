"""A replaced resource that is still busy finishes its work, however long that takes, and then goes by itself."""

import pytest
from aws_cdk import RemovalPolicy
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from cdk_settle import EmrBootstrapAction, RunningSteps
from cdk_settle_testing import Timings
from tests.support import steps, work
from tests.support.kinds import describe_emr, describe_environment
from tests.support.stacks import live
from tests.support.templates import LOGICAL_ID, batch_environment, ec2_environment, ecs_cluster, emr_cluster, synth
from tests.support.work import DAY, HOUR, MINUTE, with_queue

NEXT = {"release_label": "emr-7.6.0"}


@pytest.fixture(autouse=True)
def brisk(cloud):
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20, emr_starting=12, emr_terminating=12)


class Emr:
    def __init__(self, **always):
        self._always = always

    def template(self, generation, **props):
        return emr_cluster(release_label=f"emr-7.{5 + generation}.0", **self._always, **props)

    def start(self, cloud, held, seconds):
        steps.submit(cloud, held, seconds=seconds)
        return lambda: steps.states(cloud, held) == {"COMPLETED": 1}


class Batch:
    def template(self, generation, **props):
        return batch_environment(compute_environment_name=f"jobs-{generation}", also=with_queue, **props)

    def start(self, cloud, held, seconds):
        job = work.submit_job(cloud, seconds)
        return lambda: work.job_status(cloud, job) == "SUCCEEDED"


BUSY = {
    "emr": Emr(),
    "three primary nodes": Emr(primary_instance_count=3, core_instance_count=4, vpc=lambda kit: kit.vpc),
    "batch": Batch(),
}
every_busy_kind = pytest.mark.parametrize("kind", BUSY.values(), ids=BUSY)


def retire(cloud, stack, kind, seconds):
    """Returns the ids of the old and the new one, and a test of whether the work has succeeded."""
    old = stack.create(kind.template(0)).physical_id
    has_succeeded = kind.start(cloud, old, seconds)
    new = stack.update(kind.template(1))
    assert (live(cloud), new.result.failures) == (sorted([old, new.physical_id]), [])
    return old, new.physical_id, has_succeeded


@pytest.mark.both_ways
@every_busy_kind
def test_hours_of_work_complete_and_the_old_one_then_goes(cloud, world, stack, kind):
    _, new, has_succeeded = retire(cloud, stack, kind, 3 * HOUR)

    world.run_for(3 * HOUR)

    assert (has_succeeded(), live(cloud), world.running_executions()) == (True, [new], [])


@pytest.mark.slow
def test_days_of_work_stay_within_the_history_of_each_waiter(cloud, world, stack):
    _, new, has_succeeded = retire(cloud, stack, BUSY["batch"], 3.5 * DAY)

    world.run_until_idle()

    assert (has_succeeded(), live(cloud)) == (True, [new])
    assert max(len(one.history) for one in world.executions) < 10_000


@every_busy_kind
def test_it_holds_through_further_deploys_and_rollbacks(cloud, world, stack, kind):
    first, second, has_succeeded = retire(cloud, stack, kind, 5 * HOUR)
    stack.update(kind.template(1, tags={"a": "1"}))
    stack.refuse(kind.template(2), fail_last=True)
    so_has_the_next = kind.start(cloud, second, 2 * HOUR)

    third = stack.update(kind.template(2)).physical_id
    assert live(cloud) == sorted([first, second, third])
    world.run_until_idle()

    assert (has_succeeded(), so_has_the_next(), live(cloud)) == (True, True, [third])


@every_busy_kind
def test_it_outlasts_a_function_that_does_not_run_for_hours(cloud, world, stack, kind):
    _, new, has_succeeded = retire(cloud, stack, kind, 2 * HOUR)
    revive = world.kill_every_invocation()
    world.run_for(4 * HOUR)

    revive()
    world.run_until_idle()

    assert (has_succeeded(), live(cloud)) == (True, [new])


def stop_the_waiters(cloud, world):
    for one in world.running_executions():
        cloud.client("stepfunctions").stop_execution(executionArn=one.arn)


def test_emr_ends_the_cluster_even_without_the_waiter(cloud, world, stack):
    _, new, has_succeeded = retire(cloud, stack, BUSY["emr"], 2 * HOUR)
    stop_the_waiters(cloud, world)

    world.run_for(2 * HOUR)

    assert (has_succeeded(), live(cloud)) == (True, [new])


def test_the_next_update_starts_a_waiter_again_that_someone_stopped(cloud, world, stack):
    _, new, has_succeeded = retire(cloud, stack, BUSY["batch"], 2 * HOUR)
    stop_the_waiters(cloud, world)

    stack.update(BUSY["batch"].template(1, max_vcpus=8))
    world.run_until_idle()

    assert (has_succeeded(), live(cloud)) == (True, [new])


@pytest.mark.parametrize("is_stopped", [False, True], ids=["its waiter runs", "its waiter was stopped"])
def test_a_destroy_ends_a_retiring_cluster_too(cloud, world, stack, is_stopped):
    retire(cloud, stack, BUSY["emr"], DAY)
    if is_stopped:
        stop_the_waiters(cloud, world)

    with world.losing("step"):
        stack.delete()

    assert (live(cloud), world.running_executions(), work.roles(cloud)) == ([], [], set())


def test_a_destroy_leaves_no_retiring_environment(cloud, world, stack):
    retire(cloud, stack, BUSY["batch"], DAY)

    # CloudFormation deletes the queue, and Batch then ends its jobs.
    with world.losing("job"):
        stack.delete()

    assert (live(cloud), world.running_executions()) == ([], [])


def test_the_construct_cannot_be_removed_while_an_earlier_cluster_of_it_is_busy(cloud, stack):
    def other(kit, _):
        kit.add(ecs_cluster.construct, "Other")

    old = stack.create(emr_cluster(also=other)).physical_id
    steps.submit(cloud, old, seconds=DAY)
    stack.update(emr_cluster(also=other, **NEXT))

    assert old in stack.refuse(synth(lambda kit: other(kit, None))).reason


def test_nor_can_it_if_it_is_retained_since_nothing_could_then_delete_the_earlier_one(cloud, world, stack):
    def other(kit, _):
        kit.add(batch_environment.construct, "Other")

    old = stack.create(ecs_cluster(cluster_name="web", also=other)).physical_id
    task = work.start_task(cloud, old)
    stack.update(ecs_cluster(cluster_name="renamed", also=other))
    stack.update(ecs_cluster(cluster_name="renamed", also=other, removal_policy=RemovalPolicy.RETAIN))
    removed = synth(lambda kit: other(kit, None))

    assert "web is still retiring" in stack.refuse(removed).reason

    cloud.ecs.stop_task(cluster=old, task=task)
    assert (stack.deploy(removed).ok, old in live(cloud)) == (True, False)


def test_a_new_cluster_whose_work_outlasts_the_rollback_of_its_deploy_goes_after_that_work(cloud, world, stack):
    def other(kit, *_):
        kit.add(ecs_cluster.construct, "Other")

    assert stack.deploy(synth(other)).ok
    before, tasks = live(cloud), []

    def run_a_task(request, _):
        if request.logical_id == LOGICAL_ID and not tasks:
            tasks.append(work.start_task(cloud, "web"))

    world.after_put.append(run_a_task)
    result = stack.deploy(ecs_cluster(cluster_name="web", also=other), fail_last=True)
    assert (result.status, len(live(cloud))) == ("UPDATE_ROLLBACK_COMPLETE", 2)

    cloud.ecs.stop_task(cluster="web", task=tasks[0])
    world.run_until_idle()
    assert live(cloud) == before


def test_a_retiring_cluster_that_someone_protects_is_kept(cloud, world, stack):
    old, new, has_succeeded = retire(cloud, stack, BUSY["emr"], 2 * HOUR)
    work.protect(cloud, old)

    world.run_for(3 * HOUR)
    assert (has_succeeded(), describe_emr(cloud, old)["Status"]["State"]) == (True, "WAITING")

    work.protect(cloud, old, is_on=False)
    world.run_until_idle()
    assert live(cloud) == [new]


def test_the_name_of_a_retiring_environment_is_taken_until_it_is_adopted_back(cloud, world, stack):
    kind = BUSY["batch"]
    old, _, has_succeeded = retire(cloud, stack, kind, 3 * HOUR)
    assert "take it back with adopt='jobs-0'" in stack.refuse(kind.template(0)).reason

    stack.update(kind.template(0, adopt="jobs-0"))
    world.run_until_idle()
    world.run_for(3 * HOUR)

    assert (has_succeeded(), live(cloud), describe_environment(cloud, old)["state"]) == (True, [old], "ENABLED")


def test_a_renamed_ecs_cluster_lets_a_task_finish(cloud, world, stack):
    old = stack.create(ecs_cluster(cluster_name="web")).physical_id
    task = work.start_task(cloud, old)

    new = stack.update(ecs_cluster(cluster_name="renamed")).physical_id
    world.run_for(2 * HOUR)
    assert live(cloud) == sorted([old, new])

    cloud.ecs.stop_task(cluster=old, task=task)
    world.run_until_idle()
    assert live(cloud) == [new]


@pytest.mark.both_ways
@pytest.mark.parametrize("policy", [RunningSteps.FINISH, RunningSteps.PROTECT])
@pytest.mark.parametrize("seconds", [5 * MINUTE, 3 * HOUR])
def test_a_rollback_lets_the_successor_finish_what_it_was_already_given(cloud, world, stack, policy, seconds):
    old = stack.create(emr_cluster(running_steps=policy)).physical_id
    successors = []

    def send_a_job_there(request, body):
        if request.logical_id == LOGICAL_ID and not successors:
            successors.extend(one for one in live(cloud) if one != old)
            steps.submit(cloud, successors[0], seconds=seconds)

    world.after_put.append(send_a_job_there)
    result = stack.refuse(emr_cluster(running_steps=policy, **NEXT), fail_last=True)
    world.run_until_idle()

    assert (len(result.failures), steps.states(cloud, successors[0]), live(cloud)) == (1, {"COMPLETED": 1}, [old])


@pytest.mark.usefixtures("every_type")
class TestWhatTheWorkNeeds:
    @staticmethod
    def logging_to(name, **props):
        action = EmrBootstrapAction("setup", f"s3://code/{name}.sh")
        return emr_cluster(log_uri=f"s3://logs/{name}/", bootstrap_actions=[action], **props)

    @staticmethod
    def usable(cloud, world):
        """The names whose logs the nodes may write, and whose script they may read."""
        (role,) = (one for one in work.roles(cloud) if "InstanceRole" in one)
        (policy,) = cloud.iam.list_role_policies(RoleName=role)["PolicyNames"]
        statements = cloud.iam.get_role_policy(RoleName=role, PolicyName=policy)["PolicyDocument"]["Statement"]

        def allows(action, arn):
            return any(action in str(one["Action"]) and f"'{arn}'" in repr(one["Resource"]) for one in statements)

        return [
            name
            for name in ("first", "second", "third")
            if allows("s3:PutObject", f"arn:aws:s3:::logs/{name}/*")
            and allows("s3:GetObject", f"arn:aws:s3:::code/{name}.sh")
        ]

    def test_a_retiring_cluster_keeps_its_logs_and_scripts_until_a_deploy_after_its_end(self, cloud, world, stack):
        steps.submit(cloud, stack.create(self.logging_to("first")).physical_id, seconds=3 * HOUR)

        stack.update(self.logging_to("second"))
        assert self.usable(cloud, world) == ["first", "second"]
        stack.update(self.logging_to("third"))
        assert self.usable(cloud, world) == ["first", "second", "third"]

        world.run_until_idle()
        stack.update(self.logging_to("third", context={"settle:reconcile": "1"}))
        assert self.usable(cloud, world) == ["third"]

    def test_so_does_a_retained_one(self, cloud, world, stack):
        for name in ("first", "second", "third"):
            stack.update(self.logging_to(name, removal_policy=RemovalPolicy.RETAIN))
            world.run_for(60)

        assert self.usable(cloud, world) == ["first", "second", "third"]

    @pytest.mark.parametrize("seconds", [10 * MINUTE, DAY])
    def test_an_update_that_deletes_the_role_of_a_busy_cluster_waits_or_is_refused(self, cloud, stack, seconds):
        old = stack.create(emr_cluster(service_role=lambda kit: kit.role("Old", "elasticmapreduce"))).physical_id
        steps.submit(cloud, old, seconds=seconds)
        roles = work.roles(cloud)

        result = stack.deploy(emr_cluster(service_role=lambda kit: kit.role("New", "elasticmapreduce")))

        if seconds == DAY:
            assert "may delete the earlier service_role" in result.reason
            assert (result.writes, live(cloud), work.roles(cloud)) == ([], [old], roles)
        else:
            assert (result.ok, steps.states(cloud, old), old in live(cloud)) == (True, {"COMPLETED": 1}, False)

    def test_a_later_update_cannot_delete_the_role_of_a_retiring_cluster(self, cloud, stack):
        old, _, _ = retire(cloud, stack, BUSY["emr"], DAY)

        result = stack.refuse(emr_cluster(**NEXT, service_role=lambda kit: kit.role("New", "elasticmapreduce")))

        assert ("may delete the earlier service_role" in result.reason, steps.states(cloud, old)) == (
            True,
            {"RUNNING": 1},
        )

    def test_nor_can_an_update_in_place_delete_the_profile_of_instances_that_run_jobs(self, cloud, stack):
        stack.create(ec2_environment(also=with_queue))
        work.submit_job(cloud, DAY)

        def another(kit):
            return iam.InstanceProfile(kit.stack, "Profile", role=kit.role("Nodes", "ec2"))

        result = stack.refuse(ec2_environment(also=with_queue, instance_profile=another))

        assert ("may delete the earlier instance_profile" in result.reason, result.writes) == (True, [])

    @pytest.mark.parametrize("is_kept", [True, False])
    def test_a_security_group_can_be_detached_under_a_job_if_it_stays_in_the_stack(self, cloud, stack, is_kept):
        def environment(*ids, beside=()):
            def groups(kit):
                return [kit.security_group(id) for id in (*ids, *beside)][: len(ids)]

            return batch_environment(also=with_queue, vpc=lambda kit: kit.vpc, security_groups=groups)

        stack.create(environment("A", "B"))
        work.submit_job(cloud, DAY)

        assert stack.deploy(environment("A", beside=["B"] * is_kept)).ok == is_kept

    def test_an_imported_group_can_be_exchanged_for_a_new_one_under_a_job(self, cloud, stack):
        group = cloud.ec2.create_security_group(GroupName="theirs", Description="theirs")["GroupId"]
        theirs = {"security_groups": lambda kit: [ec2.SecurityGroup.from_security_group_id(kit.stack, "G", group)]}
        stack.create(batch_environment(also=with_queue, **theirs))
        work.submit_job(cloud, DAY)

        assert stack.update(batch_environment(also=with_queue, vpc=lambda kit: kit.vpc)).result.duration < 10 * MINUTE
