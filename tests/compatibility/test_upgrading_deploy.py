"""The deploy that upgrades a release's stack already protects running work. The release's own code makes the stack."""

import pytest

from cdk_settle_testing import Timings
from tests.compatibility.apps import user_app
from tests.compatibility.released_handlers import RELEASES, stack_deployed_by
from tests.support import steps, work
from tests.support.batch_account import Account
from tests.support.kinds import describe_emr
from tests.support.stacks import live, own_requests
from tests.support.templates import Kit, synth
from tests.support.work import HOUR

pytestmark = pytest.mark.slow


@pytest.fixture(params=RELEASES)
def stack(request, cloud):
    cloud.timings = Timings.brief(stale_reads=2, listing_lag=20)
    stack = stack_deployed_by(request.param, cloud)
    yield stack
    stack.emulator.assert_no_violations()


def physical_id_of(stack, id):
    (found,) = (one for name, one in stack.resources.items() if name[:-8] == id and one.type.startswith("Custom::"))
    return found.physical_id


def template_with_edit(id, **overrides):
    """Synthesize the app with other props for one construct, or without that construct if no props are given."""

    def build(kit):
        def add(construct, added_id, **props):
            if added_id != id or overrides:
                Kit.add(kit, construct, added_id, **props | (overrides if added_id == id else {}))

        kit.add = add
        user_app(kit)

    return synth(build)


def test_an_upgrade_by_itself_sends_no_resource_a_request(stack):
    result = stack.deploy(synth(user_app))

    # Release 0.1.0 did not store whether an image type was declared.
    sent = [one for one in own_requests(result) if "ImageTypeIsDeclared" not in one.event["ResourceProperties"]]
    assert (result.ok, result.writes, sent) == (True, [], [])


def test_the_upgrading_deploy_lets_a_step_and_a_job_finish(cloud, stack):
    cluster, environment = physical_id_of(stack, "Defaultemr"), physical_id_of(stack, "Defaultec2")
    steps.submit(cloud, cluster, seconds=3 * HOUR)
    Account(cloud).queue("work", environment)
    job = work.submit_job(cloud, 3 * HOUR)

    def build(kit):
        user_app(kit)
        for id, name, value in (("emr", "ReleaseLabel", "emr-7.6.0"), ("ec2", "InstanceTypes", ["c6i"])):
            kit.stack.node.find_child(f"Default{id}").node.default_child.add_property_override(name, value)

    assert stack.deploy(synth(build)).ok
    stack.emulator.run_for(4 * HOUR)

    assert (steps.states(cloud, cluster), work.job_status(cloud, job)) == ({"COMPLETED": 1}, "SUCCEEDED")
    assert cluster not in live(cloud)


@pytest.mark.parametrize(
    ("id", "make_busy", "expected_reason"),
    [("Defaultemr", work.protect, "termination protection"), ("Defaultecs", work.start_service, "the service api")],
)
def test_the_upgrading_deploy_refuses_a_removal(cloud, stack, id, make_busy, expected_reason):
    make_busy(cloud, physical_id_of(stack, id))
    before = live(cloud), work.roles(cloud)

    result = stack.refuse(template_with_edit(id))

    assert (expected_reason in result.reason, result.writes, live(cloud), work.roles(cloud)) == (True, [], *before)


def test_after_the_upgrade_a_destroy_no_longer_lifts_protection(cloud, stack):
    work.protect(cloud, cluster := physical_id_of(stack, "Defaultemr"))
    assert stack.deploy(synth(user_app)).ok

    assert (stack.destroy().status, live(cloud)) == ("DELETE_FAILED", [cluster])


def test_a_refused_upgrade_leaves_protection_that_was_set_by_hand(cloud, stack):
    work.protect(cloud, cluster := physical_id_of(stack, "Defaultemr"))

    for _ in range(2):
        assert (
            "termination protection" in stack.refuse(template_with_edit("Defaultemr", release_label="emr-7.6.0")).reason
        )
        assert describe_emr(cloud, cluster)["TerminationProtected"]


def test_the_provider_keeps_its_permissions_at_every_moment_of_an_upgrade_and_its_rollback(cloud, stack, monkeypatch):
    access, role, moments = stack.emulator.access, stack.physical_id("SettleProviderRole"), []

    def allowed():
        return {action for statement in access.statements_of_role(role) for action in statement["Action"]}

    def recording(change):
        return lambda *args: (change(*args), moments.append(allowed()))

    for name in ("put_policy", "remove_policy"):
        monkeypatch.setattr(access, name, recording(getattr(access, name)))
    resources, before, upgrade = live(cloud), allowed(), synth(user_app, {"settle:reconcile": "upgrade"})

    stack.refuse(upgrade, fail_last=True)
    assert (live(cloud), allowed()) == (resources, before)
    assert stack.deploy(upgrade).ok

    assert "SettleProviderEcsPolicy" not in stack.resources
    assert {"ecs:DeleteCluster", "batch:DeleteComputeEnvironment", "iam:PassRole"} < before & allowed()
    assert [lacking for moment in moments if (lacking := before & allowed() - moment)] == []
    assert stack.destroy().ok
    assert live(cloud) == []
