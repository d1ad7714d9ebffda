"""An upgrade, or its rollback, swaps the function's code under running waiters. Each reads the other's checkpoint."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import filterfalse, product

import pytest
from aws_cdk import Duration

from cdk_settle import EmrStep
from cdk_settle_handlers.cloudformation.protocol import EARLIER_ACCESS_TYPE, REMOVAL_CHECK_TYPE
from cdk_settle_handlers.model.markers import FINGERPRINT
from cdk_settle_handlers.runtime.checkpoint import Checkpoint, Stage
from cdk_settle_testing import Cloud, Timings, World
from release.handlers import RELEASES, released
from tests.compatibility.apps import user_app
from tests.compatibility.record import GOLDEN
from tests.support import steps
from tests.support.kinds import ECS, EMR, FARGATE, FLEETS
from tests.support.stacks import StoryStack, live, make_handler, operations, tags_of
from tests.support.templates import synth

TIMINGS = Timings.brief(stale_reads=2, listing_lag=20, emr_starting=12, emr_resizing=12, emr_terminating=12)
UNKNOWN_TO_THE_FIRST = {
    *("stage", "occasion", "history", "notices", "awaited", "answer_by", "attributes", "answered", "failed"),
    *("since", "leads", "adoptees", "leftover", "listings"),
    *("peers", "ahead", "counted_at", "was_throttled", "turn_at", "seconds_each"),
    *("undoes", "retirements", "access", "in_background", "written", "overwritten", "scope", "substitutes"),
}


def lifecycle(kind):
    def story(cloud, stack):
        stack.create(kind.template())
        assert kind.is_changed(cloud, stack.update(kind.template(**kind.in_place)).physical_id)
        stack.update(kind.template(**kind.replacing))
        stack.delete()

    return story


def cancelled_replacement(cloud, stack):
    created = stack.create(EMR.template())
    stack.refuse(EMR.template(**EMR.replacing), cancel_after=2)
    stack.world.run_for(60)
    assert live(cloud) == [created.physical_id]


def made_again_until_it_fails(cloud, stack):
    cloud.faults.batch_creates_invalid(times=3)
    assert "after 3 attempts" in stack.refuse(FARGATE.template()).reason


def past_the_hour(cloud, stack):
    cloud.faults.emr_step_lasts("load", 2 * 3600)
    long = {"steps": [EmrStep("load", ["true"])], "wait_for_steps": True, "timeout": Duration.hours(3)}
    created = stack.create(EMR.template(**long))
    assert steps.states(cloud, created.physical_id, "load") == {"COMPLETED": 1}


def has_grown(cloud, cluster_id):
    fleets = cloud.emr.list_instance_fleets(ClusterId=cluster_id)["InstanceFleets"]
    targets = sorted((one["InstanceFleetType"], one["TargetOnDemandCapacity"]) for one in fleets)
    return targets == [("CORE", 2), ("MASTER", 1), ("TASK", 0)]


# The first release replaces a cluster for another instance type in a fleet.
RESIZED_FLEETS = replace(
    FLEETS,
    in_place={**FLEETS.in_place, "core_fleet": replace(FLEETS.always["core_fleet"], on_demand_capacity=2)},
    is_changed=has_grown,
)
STORIES = {
    **{kind.label: lifecycle(kind) for kind in (ECS, FARGATE, EMR, RESIZED_FLEETS)},
    "cancelled": cancelled_replacement,
    "remade": made_again_until_it_fails,
}
LATER_STORIES = {"long": past_the_hour}
"""With props that the first release lacks."""


@dataclass
class Swapping:
    """Gives each invocation to the release's handler or to today's, as `is_released(count)` says."""

    version: str
    is_released: Callable
    count: int = 0

    def __call__(self, session, clock, put):
        then = released(self.version, "cloudformation.handler").Handler(session, clock.now, clock.sleep, put)
        today = make_handler(session, clock, put)

        def handle(payload, context=None):
            # No release's own template has these, and CloudFormation never sends a Delete for one.
            if payload.get("Request", payload)["ResourceType"] in (REMOVAL_CHECK_TYPE, EARLIER_ACCESS_TYPE):
                return today(payload, context)
            self.count += 1
            return (then if self.is_released(self.count) else today)(payload, context)

        return handle


def is_a_restamp(call):
    """A release that does not know the version of a fingerprint writes its own, which later ones then leave."""
    tags = call.params.get("tags") or call.params.get("Tags") or ()
    return len(tags) == 1 and FINGERPRINT in str(tags) and "'v1:" in str(tags)


def play(story, handlers):
    """The writes and the answers, and the checkpoints that the steps were given."""
    random.seed(0)
    with Cloud(timings=TIMINGS) as cloud:
        world = World(cloud, handlers)
        (STORIES | LATER_STORIES)[story](cloud, StoryStack(world))
        writes = [call for call in cloud.calls if call.is_write and call.principal != "admin"]
        saved = [one.event["Progress"]["Memo"] for one in world.invocations if "Progress" in one.event]
        return (
            operations(filterfalse(is_a_restamp, writes)),
            [request.status for request in world.requests],
            live(cloud),
        ), saved


@pytest.mark.slow
@pytest.mark.parametrize(("version", "story"), [*product(RELEASES, STORIES), *product(RELEASES[1:], LATER_STORIES)])
def test_a_request_goes_the_same_way_whichever_version_runs_each_step(version, story):
    undisturbed, _ = play(story, Swapping(version, lambda _: True))

    # Between them, these two hand over every checkpoint in both directions.
    for parity in (0, 1):
        assert play(story, Swapping(version, lambda count, parity=parity: count % 2 == parity))[0] == undisturbed
    assert play(story, make_handler)[0] == undisturbed


@pytest.mark.slow
def test_every_stage_survives_a_step_of_the_first_release_which_drops_it():
    memo = released("0.1.0", "engine.memo").Memo
    saved = [checkpoint for story in STORIES for checkpoint in play(story, make_handler)[1]]

    # Only props that the first release lacks lead to the other one.
    assert {checkpoint["stage"] for checkpoint in saved} == set(Stage) - {Stage.AWAIT_WORK}
    for checkpoint in saved:
        rewritten = memo.from_json(checkpoint).to_json()
        assert rewritten == {key: value for key, value in checkpoint.items() if key not in UNKNOWN_TO_THE_FIRST}
        # A Delete has nothing to plan, and goes straight on.
        expected = {Stage.DELETE: Stage.PLAN}.get(checkpoint["stage"], checkpoint["stage"])
        assert Checkpoint.from_json(rewritten).stage == expected


@pytest.mark.parametrize("is_rolled_back", [False, True])
@pytest.mark.parametrize("version", RELEASES)
def test_the_deploy_that_upgrades_can_append_a_step(cloud, version, is_rolled_back):
    def with_a_step(kit):
        user_app(kit)
        kit.stack.node.find_child("Spark").node.default_child.add_property_override("Steps.1", {"Name": "new"})

    def runs_the_release(_count):
        code = "SettleProviderFunction"
        return (
            stack.resources[code].properties["Code"]["S3Key"] == old["Resources"][code]["Properties"]["Code"]["S3Key"]
        )

    old = json.loads((GOLDEN / version / "template.json").read_text())
    stack = StoryStack(World(cloud, Swapping(version, runs_the_release)))
    assert stack.deploy(old).ok
    before, security_groups = live(cloud), cloud.ec2.describe_security_groups()["SecurityGroups"]
    (spark,) = (one for one in before if one.startswith("j-") and steps.names(cloud, one))
    assert tags_of(cloud, spark)[FINGERPRINT].startswith("v1:") == (version == "0.1.0")
    stack.world.run_for(60)

    if is_rolled_back:
        stack.refuse(synth(with_a_step), fail_last=True)
        assert live(cloud) == before
    assert stack.deploy(synth(with_a_step)).ok
    stack.world.run_for(60)

    assert (live(cloud), steps.names(cloud, spark)) == (before, ["report", "new"])
    assert cloud.ec2.describe_security_groups()["SecurityGroups"] == security_groups
