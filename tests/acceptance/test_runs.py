"""Whole runs and their clean-up, in process."""

from dataclasses import replace

import pytest

from acceptance.command import accept, sweep_up
from acceptance.declarations import Version
from acceptance.errors import Failed
from acceptance.kinds import BATCH, ECS, EMR, KINDS
from acceptance.lifecycle import STAGES, Lifecycle
from acceptance.options import Options
from acceptance.ownership import TAG
from acceptance.probes import NOT_PROBED
from acceptance.suite import run_lifecycle
from acceptance.sweep import sweep
from cdk_settle_testing import UNTESTED_AWS_ASSUMPTIONS, Assumptions, AwsError

from .accounts import LOOK_ALIKES, holdings, plant

ANOTHER_RUN = {"settle-acceptance-55555555-ecs": {TAG: "55555555"}}


@pytest.fixture
def before(cloud, world, target):
    """The holdings of an account that others use, one of them for a run of their own."""
    plant(cloud, LOOK_ALIKES | ANOTHER_RUN)
    world.run_for(1800)
    return holdings(cloud)


def outcomes(entries):
    return {name: entry["outcome"] for name, entry in entries.items()}


@pytest.mark.slow
def test_a_whole_run_passes_and_leaves_the_account_as_it_was(cloud, world, target, before, saved):
    assert accept(target, Options.parse(["run"])) == 0

    steps = [f"{kind} {stage}" for kind in KINDS for stage in STAGES]
    assert outcomes(saved()["steps"]) == dict.fromkeys([*steps, "clean-up"], "passed")
    confirmed = dict.fromkeys(Assumptions.descriptions_by_name(), "confirmed")
    assert outcomes(saved()["assumptions"]) == confirmed | dict.fromkeys(NOT_PROBED, "not tried")
    assert saved()["assumptions_without_a_probe"] == dict.fromkeys(UNTESTED_AWS_ASSUMPTIONS, "not tried")
    assert saved()["emulated"] is True
    assert holdings(cloud) == before
    assert world.violations == []
    kms = cloud.client("kms")
    assert {kms.describe_key(KeyId=key["KeyId"])["KeyMetadata"]["KeyState"] for key in kms.list_keys()["Keys"]} == {
        "PendingDeletion"
    }


@pytest.mark.slow
def test_a_contradiction_is_in_the_file_and_the_status_and_other_kinds_are_left_out(cloud, target, saved):
    cloud.assumptions = Assumptions.contradicting("ecs_empty_key_clears")

    assert accept(target, Options.parse(["run", "KINDS=ecs"])) == 1

    assumptions = saved()["assumptions"]
    assert [name for name in assumptions if assumptions[name]["outcome"] == "contradicted"] == ["ecs_empty_key_clears"]
    assert assumptions["emr_unknown_id_wording"]["detail"] == "KINDS leaves out emr."
    assert set(outcomes(saved()["steps"]).values()) == {"passed"}
    assert {call.service for call in cloud.calls if call.is_write}.isdisjoint({"emr", "batch"})


def test_a_failed_stage_gives_the_cause_and_skips_to_the_destroy(cloud, run, report):
    cloud.faults.emr_bootstrap_fails("The disk is full")

    run_lifecycle(run, EMR, report)

    assert [step.outcome for step in report.steps.values()] == ["failed", *["not tried"] * 5, "passed"]
    assert "The disk is full" in report.steps["emr create"].detail
    assert cloud.live_resources() == []


def test_a_stage_believes_the_service_and_not_the_stack(cloud, world, run):
    lifecycle = Lifecycle(run, ECS)
    lifecycle.create()
    (live,) = ECS.find(run.target, "")
    cloud.ecs.create_cluster(clusterName=f"{live.name}-leaked")

    with pytest.raises(Failed, match=r"The API shows .*-leaked"):
        lifecycle.update()
    with pytest.raises(Failed, match=r"The stack is gone, but it left .*-leaked"):
        lifecycle.destroy()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "status"),
    [
        ("emr", "CREATE_IN_PROGRESS"),
        ("batch", "UPDATE_IN_PROGRESS"),
        ("ecs", "UPDATE_ROLLBACK_IN_PROGRESS"),
    ],
)
def test_ctrl_c_in_the_middle_of_an_operation_leaves_nothing(cloud, world, target, before, saved, kind, status):
    pressed = []

    def sleep(seconds):
        stacks = [stack for stack in world.stacks.values() if stack.name.endswith(kind) and stack.status == status]
        if stacks and world.running_executions() and not pressed:
            pressed.append(True)
            raise KeyboardInterrupt
        target.sleep(seconds)

    assert accept(replace(target, sleep=sleep), Options.parse(["run", f"KINDS={kind}"])) == 130

    assert saved()["interrupted"] is True
    assert outcomes(saved()["steps"]).items() >= {f"{kind} destroy": "not tried", "clean-up": "passed"}.items()
    assert holdings(cloud) == before


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_sweep_removes_what_the_library_cannot(cloud, world, run, before, kind):
    run.stack(kind.name).deploy(Version(kind, generation=1, size=2))
    world.kill_every_invocation()

    sweep(run.target, [kind], [run.id])

    assert holdings(cloud) == before


def test_the_sweep_command_takes_every_run_and_no_look_alike(cloud, target, before):
    assert sweep_up(target, Options.parse(["sweep"])) == 0

    kept = holdings(cloud)
    assert [name for name, _ in kept["stacks"]] == sorted(LOOK_ALIKES)
    assert sorted(one.name for one in cloud.live_resources() if not one.is_service_managed) == sorted(
        [*LOOK_ALIKES] * 3
    )
    assert kept["buckets"] == before["buckets"]


def test_a_sweep_that_is_refused_names_what_is_left_and_why(cloud, target, before):
    def deny(call):
        if call.operation == "DeleteComputeEnvironment":
            raise AwsError("AccessDeniedException", "Not by you")

    cloud.before_call.append(deny)

    with pytest.raises(Failed, match=r"Still there: Batch environment settle-acceptance-55555555-ecs .*Not by you"):
        sweep(target, [BATCH], ["55555555"])
