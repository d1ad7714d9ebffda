"""When an upgrade rolls back, CloudFormation restores the release's code while the current code's waiters still run."""

from collections import Counter

import pytest

from cdk_settle import BatchFargateEnvironment, EcsCluster, EmrCluster
from cdk_settle_handlers.model.markers import SETTINGS_HASH_TAG
from cdk_settle_testing import Cloud, DeploymentEmulator, Timings
from tests.compatibility.apps import user_app
from tests.compatibility.recordings import read_lines
from tests.compatibility.released_handlers import RELEASES, HandlerSwitch, stack_deployed_by
from tests.compatibility.scenarios import TIMINGS, event_of, is_for_a_resource, run_scenario
from tests.support import steps, work
from tests.support.kinds import FARGATE
from tests.support.stacks import StoryStack, live, own_requests, tags_of
from tests.support.templates import synth

pytestmark = pytest.mark.slow


def override(kit, id, path, value):
    kit.stack.node.find_child(id).node.default_child.add_property_override(path, value)


def with_new_resources(kit):
    user_app(kit)
    kit.add(EmrCluster, "NewEmr", release_label="emr-7.5.0", vpc=kit.vpc)
    kit.add(BatchFargateEnvironment, "NewBatch", vpc=kit.vpc)
    kit.add(EcsCluster, "NewEcs", capacity_providers=["FARGATE"])


def with_replacements(kit):
    user_app(kit)
    override(kit, "Defaultemr", "ReleaseLabel", "emr-7.6.0")
    override(kit, "Defaultfargate", "ComputeEnvironmentName", "renamed")
    override(kit, "Defaultecs", "ClusterName", "renamed")


def with_another_step(kit):
    user_app(kit)
    override(kit, "Spark", "Steps.1", {"Name": "new"})


def account_contents(cloud):
    security_groups = cloud.ec2.describe_security_groups()["SecurityGroups"]
    return live(cloud), sorted(group["GroupId"] for group in security_groups), work.roles(cloud)


@pytest.mark.parametrize(
    "failure",
    [{"cancel_after": 8}, {"fail_after": 30}, {"cancel_after": 120}, {"fail_last": True}],
    ids=str,
)
@pytest.mark.parametrize("app", [with_new_resources, with_replacements], ids=lambda app: app.__name__)
@pytest.mark.parametrize("version", RELEASES)
def test_an_upgrade_that_rolls_back_leaks_nothing_and_leaves_a_usable_stack(cloud, version, app, failure):
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20)
    released_request_ids = set()
    stack, upgraded = stack_deployed_by(version, cloud, released_request_ids.add), synth(app)
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20, emr_starting=300, batch_creating=40)
    before = account_contents(cloud)

    result = stack.refuse(upgraded, **failure)
    stack.emulator.run_for(600)

    # Unless the failure comes last, the release's code runs steps of waiters that the current code started.
    cancelled = {request.event["RequestId"] for request in own_requests(result) if request.cancelled}
    assert bool(cancelled & released_request_ids) != ("fail_last" in failure)
    assert (account_contents(cloud), stack.emulator.running_executions()) == (before, [])
    cloud.timings = Timings.brief()
    assert stack.deploy(upgraded).ok
    assert (stack.destroy().ok, live(cloud)) == (True, [])


@pytest.mark.parametrize("is_rolled_back", [False, True])
@pytest.mark.parametrize("version", RELEASES)
def test_the_deploy_that_upgrades_can_append_a_step(cloud, version, is_rolled_back):
    stack = stack_deployed_by(version, cloud)
    before, security_groups = live(cloud), cloud.ec2.describe_security_groups()["SecurityGroups"]
    (spark,) = (one for one in before if one.startswith("j-") and steps.names(cloud, one))
    assert tags_of(cloud, spark)[SETTINGS_HASH_TAG].startswith("v1:") == (version == "0.1.0")

    if is_rolled_back:
        stack.refuse(synth(with_another_step), fail_last=True)
        assert live(cloud) == before
    assert stack.deploy(synth(with_another_step)).ok
    stack.emulator.run_for(60)

    assert (live(cloud), steps.names(cloud, spark)) == (before, ["report", "new"])
    assert cloud.ec2.describe_security_groups()["SecurityGroups"] == security_groups


def swapped_back_after(current_invocations, version):
    """Give each request's first invocations to the current handler, and the rest to the release's handler."""
    invocations = Counter()

    def uses_release(payload):
        event = event_of(payload)
        invocations[event["RequestId"]] += 1
        return is_for_a_resource(event) and invocations[event["RequestId"]] > current_invocations

    return HandlerSwitch(version, uses_release)


@pytest.mark.parametrize(
    ("version", "recording"),
    [
        pytest.param(version, recording, id=f"{version}-{recording['scenario']}")
        for version in RELEASES
        for recording in read_lines(version, "checkpoints")
        # Release 0.1.0 cannot see the RECREATE stage, and may give up sooner. The next test covers that case.
        if (version, recording["scenario"]) != ("0.1.0", "recreated")
    ],
)
def test_the_code_of_a_release_finishes_requests_that_the_current_code_began(version, recording):
    for count in (1, 2, 3, 4, 6):
        outcome = run_scenario(recording["scenario"], lambda _, count=count: swapped_back_after(count, version))

        assert outcome == recording["outcome"], count


@pytest.mark.parametrize("is_replacement", [False, True])
@pytest.mark.parametrize("version", RELEASES)
def test_nothing_leaks_if_the_code_is_swapped_back_while_a_broken_resource_is_recreated(version, is_replacement):
    template = FARGATE.template(**FARGATE.replacing)
    for count in range(1, 13):
        with Cloud(timings=TIMINGS) as cloud:
            handlers = swapped_back_after(count, version)
            stack = StoryStack(DeploymentEmulator(cloud, handlers))
            if is_replacement:
                stack.create(FARGATE.template())
            before = live(cloud)
            cloud.faults.batch_creates_invalid(times=3)

            stack.refuse(template)
            stack.emulator.run_for(60)

            assert (live(cloud), stack.emulator.running_executions()) == (before, []), count
            handlers.uses_release = lambda _: False
            created = stack.update(template)
            assert live(cloud) == [created.physical_id], count
