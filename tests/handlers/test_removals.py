"""However a busy or protected resource would leave its stack, the update is refused before it deletes anything."""

import pytest
from aws_cdk import App, CfnCondition, CfnResource, Duration, Fn, NestedStack, RemovalPolicy, Stack
from aws_cdk import aws_sns as sns

from cdk_settle import BatchEc2Environment, EcsCluster, EmrCluster, RunningSteps
from cdk_settle_testing import Timings
from tests.support import steps, work
from tests.support.batch_account import Account
from tests.support.kinds import describe_emr
from tests.support.stacks import StoryStack, live
from tests.support.templates import EMPTY, Kit, ecs_cluster, emr_cluster, synth
from tests.support.work import DAY, HOUR, MINUTE

SPARK = {"release_label": "emr-7.5.0"}
OCCUPIED = {
    "a protected cluster": (
        EmrCluster,
        SPARK,
        lambda cloud, held: work.protect(cloud, held),
        ("termination protection", "lift_protection_on_delete=True"),
    ),
    "a long step": (
        EmrCluster,
        SPARK,
        lambda cloud, held: steps.submit(cloud, held, name="nightly", seconds=DAY),
        ("nightly", "running_steps=RunningSteps.CANCEL"),
    ),
    "a service": (EcsCluster, {}, work.start_service, ("the service api", "drain_on_delete=True")),
    "a task": (EcsCluster, {}, work.start_task, ("the task ", "drain_on_delete=True")),
    "a queue": (
        BatchEc2Environment,
        {},
        lambda cloud, held: Account(cloud).queue("theirs", held),
        ("the job queue theirs", "delete_job_queues=True"),
    ),
}


@pytest.fixture(autouse=True)
def brisk(cloud):
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20)


def beside_another(construct, props, edit=None):
    def build(kit):
        kit.add(EcsCluster, "Other", tags={"edit": str(edit)})
        condition = CfnCondition(kit.stack, "IsOn", expression=Fn.condition_equals("a", "b" if edit == "off" else "a"))
        if edit != "removed":
            added = kit.add(construct, "New" if edit == "renamed" else "It", **props)
            for part in (one for one in added.node.find_all() if isinstance(one, CfnResource)):
                part.cfn_options.condition = condition

    return synth(build)


@pytest.mark.parametrize("edit", ["removed", "renamed", "off"])
@pytest.mark.parametrize("what", OCCUPIED)
@pytest.mark.slow
def test_the_refusal_names_the_work_and_the_prop_and_comes_before_any_write(cloud, stack, what, edit):
    construct, props, occupy, words = OCCUPIED[what]
    occupy(cloud, stack.create(beside_another(construct, props)).physical_id)
    before = live(cloud), work.roles(cloud)

    result = stack.refuse(beside_another(construct, props, edit))

    assert all(one in result.reason for one in words), result.reason
    assert (result.writes, live(cloud), work.roles(cloud)) == ([], *before)


def test_a_removal_waits_for_short_work(cloud, stack):
    cluster = stack.create(beside_another(EmrCluster, SPARK)).physical_id
    steps.submit(cloud, cluster, seconds=15 * MINUTE)

    assert stack.deploy(beside_another(EmrCluster, SPARK, "removed")).ok

    assert (steps.states(cloud, cluster), cluster in live(cloud)) == ({"COMPLETED": 1}, False)


@pytest.mark.parametrize(
    ("what", "asking", "lost"),
    [
        ("a protected cluster", {"lift_protection_on_delete": True}, ["protected cluster"]),
        ("a long step", {"running_steps": RunningSteps.CANCEL}, ["step"]),
        ("a service", {"drain_on_delete": True}, ["service"]),
        ("a task", {"drain_on_delete": True}, ["task"]),
        ("a queue", {"delete_job_queues": True}, []),
    ],
)
def test_the_prop_that_the_refusal_names_allows_the_removal(cloud, world, stack, what, asking, lost):
    construct, props, occupy, _ = OCCUPIED[what]
    held = stack.create(beside_another(construct, props | asking)).physical_id
    occupy(cloud, held)

    with world.expecting_lost_running_work(*lost):
        assert stack.deploy(beside_another(construct, props, "removed")).ok

    assert held not in live(cloud)


@pytest.mark.parametrize("what", OCCUPIED)
def test_a_retained_resource_may_leave_whatever_it_runs(cloud, stack, what):
    construct, props, occupy, _ = OCCUPIED[what]
    held = stack.create(beside_another(construct, props | {"removal_policy": RemovalPolicy.RETAIN})).physical_id
    occupy(cloud, held)

    result = stack.deploy(beside_another(construct, props, "removed"))

    assert (result.ok, held in live(cloud)) == (True, True)


@pytest.mark.parametrize("what", OCCUPIED)
def test_the_last_construct_leaves_with_the_provider_so_its_delete_refuses(cloud, stack, what):
    construct, props, occupy, (named, _) = OCCUPIED[what]
    held = stack.create(synth(lambda kit: kit.add(construct, **props))).physical_id
    occupy(cloud, held)

    result = stack.deploy(EMPTY)

    assert (named in result.failures[0][1], live(cloud)) == (True, [held])


def test_a_destroy_of_a_protected_cluster_is_refused_with_its_roles_intact(cloud, stack):
    cluster, roles = stack.create(emr_cluster(termination_protected=True)).physical_id, work.roles(cloud)

    result = stack.destroy()

    assert (result.status, result.writes, live(cloud), work.roles(cloud)) == ("DELETE_FAILED", [], [cluster], roles)


def test_a_refused_destroy_advises_no_deploy_since_the_stack_takes_none(stack):
    cluster = stack.create(emr_cluster(termination_protected=True))

    reason = stack.destroy().reason

    assert "Turn that off in the console. Then destroy again." in reason
    assert f"`cdk-settle delete {cluster.arn} --force`" in reason


@pytest.mark.parametrize(
    "edit", [{"release_label": "emr-7.6.0"}, {"keep_alive": False}], ids=lambda edit: next(iter(edit))
)
def test_one_clusters_refusal_comes_before_any_write_to_another(cloud, stack, edit):
    def app(nodes, **props):
        def build(kit):
            kit.add(EmrCluster, **SPARK | props, termination_protected=True)
            kit.add(EmrCluster, "Other", **SPARK, core_instance_count=nodes)
            kit.add(EcsCluster, "Web", cluster_name=f"web-{nodes}")

        return synth(build)

    stack.create(app(3))

    result = stack.refuse(app(2, **edit))

    assert ("termination protection" in result.reason, result.writes) == (True, [])


def test_protection_and_an_idle_timeout_can_be_declared_together(cloud, stack):
    cluster = stack.create(emr_cluster()).physical_id

    stack.update(emr_cluster(termination_protected=True, idle_timeout=Duration.hours(1)))

    assert cloud.emr.get_auto_termination_policy(ClusterId=cluster)["AutoTerminationPolicy"] == {"IdleTimeout": HOUR}


@pytest.mark.parametrize("was_protected", [True, False])
def test_turning_keep_alive_off_is_refused_on_a_protected_cluster(cloud, stack, was_protected):
    cluster = stack.create(emr_cluster(termination_protected=was_protected)).physical_id

    result = stack.refuse(emr_cluster(termination_protected=True, keep_alive=False))
    stack.emulator.run_for(HOUR)

    assert "keep_alive cannot change" in result.reason
    assert (result.writes, describe_emr(cloud, cluster)["Status"]["State"]) == ([], "WAITING")


@pytest.mark.parametrize("asking", [{}, {"drain_on_delete": False}])
def test_a_new_name_is_refused_while_a_service_from_elsewhere_runs(cloud, stack, asking):
    cluster = stack.create(ecs_cluster(cluster_name="web")).physical_id
    work.start_service(cloud, cluster)

    result = stack.refuse(ecs_cluster(cluster_name="renamed", **asking))

    assert ("the service api" in result.reason, result.writes, work.services(cloud, cluster)) == (True, [], ["api"])


@pytest.mark.usefixtures("all_native_types")
def test_a_new_name_takes_the_stacks_own_service_along(cloud, stack):
    def with_a_service(kit, cluster):
        work.declare_service(kit.stack, cluster.cluster_name, name=None)

    stack.create(ecs_cluster(cluster_name="web", also=with_a_service))

    renamed = stack.update(ecs_cluster(cluster_name="renamed", also=with_a_service))

    assert (live(cloud), len(work.services(cloud, "renamed"))) == ([renamed.physical_id], 1)


@pytest.mark.parametrize("has_another", [True, False])
@pytest.mark.usefixtures("all_native_types")
def test_the_stacks_own_service_keeps_running_when_its_cluster_is_swapped_for_an_import(cloud, stack, has_another):
    def app(is_imported):
        kit = Kit()
        if has_another:
            kit.add(EcsCluster, "Other")
        work.declare_service(kit.stack, "web" if is_imported else kit.add(EcsCluster, cluster_name="web").cluster_name)
        return kit.template()

    stack.create(app(is_imported=False))

    result = stack.deploy(app(is_imported=True))

    assert (result.ok, "the service api" in result.failures[0][1]) == (not has_another, True)
    assert work.services(cloud, "web") == ["api"]


@pytest.mark.usefixtures("all_native_types")
def test_a_cluster_and_its_own_service_can_be_removed_together(cloud, stack):
    def app(has_it):
        kit = Kit()
        kit.add(EcsCluster, "Other")
        if has_it:
            work.declare_service(kit.stack, kit.add(EcsCluster).cluster_name)
        return kit.template()

    cluster = stack.create(app(has_it=True)).physical_id

    result = stack.deploy(app(has_it=False))

    assert (result.ok, result.failures, cluster in live(cloud)) == (True, [], False)


@pytest.mark.usefixtures("all_native_types")
def test_a_destroy_refuses_another_stacks_service_and_drains_what_no_stack_holds(cloud, world, stack):
    stack.create(ecs_cluster(cluster_name="web"))
    other = StoryStack(world, "Shop")
    assert other.deploy(synth(lambda kit: work.declare_service(kit.stack, "web", "checkout"))).ok
    work.start_service(cloud, "web", "by-hand")

    refused = stack.destroy()
    assert ("the service checkout of stack Shop" in refused.reason, refused.writes) == (True, [])

    other.delete()
    world.run_for(60)
    with world.expecting_lost_running_work("service") as lost:
        stack.delete()
    assert ([one.name for one in lost], live(cloud)) == (["by-hand"], [])


class TestNestedStacks:
    @staticmethod
    def app(place, construct=EmrCluster, props=SPARK, *, is_retained=False):
        """`place` is where the construct is, or None. The root has a resource of its own, of another kind."""
        root = Stack(App(), "App")
        BatchEc2Environment(root, "Other") if construct is EcsCluster else EcsCluster(root, "Other")
        scopes = {"root": root}
        if place not in (None, "root"):
            scopes[place] = child = NestedStack(root, "Child")
            sns.Topic(child, "Topic")
            child.nested_stack_resource.apply_removal_policy(
                RemovalPolicy.RETAIN if is_retained else RemovalPolicy.DESTROY
            )
        if place in ("root", "child"):
            construct(scopes[place], "It", **props)
        return root

    @pytest.mark.parametrize(
        ("before", "after"), [("root", "child"), ("child", "root"), ("child", "an empty child"), ("child", None)]
    )
    def test_a_protected_cluster_cannot_leave_its_stack(self, local_cloud, before, after):
        protected = SPARK | {"termination_protected": True}
        assert local_cloud.deploy(self.app(before, props=protected)).ok
        held = local_cloud.live_resources()

        result = local_cloud.deploy(self.app(after, props=protected))

        assert (result.status, local_cloud.live_resources()) == ("UPDATE_ROLLBACK_COMPLETE", held)
        assert "it has termination protection" in result.reason
        assert [change for change in result.changes if change.action != "update"] == []

    def test_nor_can_an_ecs_cluster_with_a_service(self, local_cloud):
        named = {"cluster_name": "web"}
        assert local_cloud.deploy(self.app("child", EcsCluster, named)).ok
        client = local_cloud.client("ecs")
        client.register_task_definition(family="app", containerDefinitions=[{"name": "a", "image": "a", "memory": 128}])
        client.create_service(cluster="web", serviceName="api", taskDefinition="app", desiredCount=1)

        assert "it has the service api" in local_cloud.deploy(self.app(None, EcsCluster, named)).reason

    def test_nor_can_an_environment_with_a_queue(self, local_cloud):
        named = {"compute_environment_name": "jobs"}
        assert local_cloud.deploy(self.app("child", BatchEc2Environment, named)).ok
        order = [{"order": 1, "computeEnvironment": "jobs"}]
        local_cloud.client("batch").create_job_queue(jobQueueName="theirs", priority=1, computeEnvironmentOrder=order)
        local_cloud.run_for(60)

        assert "it has the job queue theirs" in local_cloud.deploy(self.app(None, BatchEc2Environment, named)).reason

    def test_a_cluster_can_leave_with_its_services_in_other_stacks_of_the_root(self, local_cloud):
        root = self.app("child", EcsCluster, {})
        cluster = root.node.find_child("Child").node.find_child("It")
        work.declare_service(root, cluster.cluster_name, "first")
        work.declare_service(NestedStack(root, "Sibling"), cluster.cluster_name, "second")
        assert local_cloud.deploy(root).ok

        result = local_cloud.deploy(self.app(None, EcsCluster, {}))

        assert (result.ok, len(local_cloud.live_resources())) == (True, 1)

    def test_an_idle_cluster_moves(self, local_cloud):
        assert local_cloud.deploy(self.app("root")).ok

        assert local_cloud.deploy(self.app("child")).ok
        assert local_cloud.deploy(self.app(None)).ok

        assert len(local_cloud.live_resources()) == 1

    def test_a_retained_stack_may_leave_with_a_protected_cluster(self, local_cloud):
        protected = SPARK | {"termination_protected": True}
        assert local_cloud.deploy(self.app("child", props=protected, is_retained=True)).ok
        held = local_cloud.live_resources()

        assert local_cloud.deploy(self.app(None)).ok

        assert local_cloud.live_resources() == held
