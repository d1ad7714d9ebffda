import io
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

import pytest
from aws_cdk import Duration
from botocore.exceptions import ClientError
from rich.console import Console

from cdk_settle import EmrCluster, EmrStep
from cdk_settle_cli.output.terminal import ConsolePrinter
from cdk_settle_cli.watching.live_display import LiveProgressDisplay
from cdk_settle_cli.watching.snapshot import ResourceFailure, ResourceStatus, StackSnapshot
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.runtime.activity import ComputeCapacity
from cdk_settle_testing import AwsError
from tests.cli.monitor import QUICK, Screen, nested_spark, spark
from tests.support.kinds import EMR
from tests.support.outsiders import make_foreign
from tests.support.templates import EMPTY, LOGICAL_ID, ecs_cluster, synth

EMR_RATES = defaultdict(lambda: 0.5, DescribeCluster=1.0, ListInstanceGroups=1.0)
"""AWS's quotas, in calls a second."""
CONTROL_CHARACTERS = "[red]x\x1b[2J\n"


@pytest.fixture
def colour_terminal(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")


def values_over_time(events, key, kind="resource"):
    """The values that a key took, in order."""
    return [value for value, _ in groupby(event[key] for event in events if event["event"] == kind)]


def core_nodes(events):
    pools = (pool for one in events if one["event"] == "resource" for pool in one["capacity"] if pool["name"] == "Core")
    return [nodes for nodes, _ in groupby((pool["ready"], pool["requested"]) for pool in pools)]


def test_a_first_deploy_is_followed_from_before_it_begins_to_its_end(world, stack, monitor):
    deploys = []
    world.schedule_after(10, lambda: deploys.append(stack.start_deploy(spark(core_instance_count=2))))

    events = monitor.events(wait=30)

    assert events[0]["notice"] == "Waiting up to 30 seconds for a deploy of App to begin."
    assert values_over_time(events, "stack_status", "stack") == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]
    assert values_over_time(events, "phase") == ["creating", None]
    assert values_over_time(events, "state")[-3:] == ["STARTING", "BOOTSTRAPPING", "WAITING"]
    assert core_nodes(events) == [(0, 2), (2, 2)]
    assert any("is BOOTSTRAPPING" in str(awaited) for awaited in values_over_time(events, "awaiting"))
    assert [events[-1][key] for key in ("event", "followed", "succeeded", "lacks")] == ["end", True, True, []]
    assert monitor.succeeded
    assert world.now() - deploys[0].ended_at <= 5


def test_a_pipe_gets_one_line_for_each_change_and_none_while_nothing_changes(cloud, stack, monitor):
    stack.create(spark(core_instance_count=2))
    cloud.timings = replace(QUICK, emr_resizing=600)
    stack.start_deploy(spark(core_instance_count=4))

    lines = monitor.watch().splitlines()

    texts = [line.split(maxsplit=1)[1] for line in lines]
    assert len(set(texts)) == len(texts) < 12
    assert texts[0] == "App  UPDATE_IN_PROGRESS"
    assert any(
        text.startswith(f"{LOGICAL_ID}  updating  WAITING  Primary 1/1 nodes, Core 2/4 nodes  - ") for text in texts
    )
    assert texts[-3] == f"{LOGICAL_ID}  UPDATE_COMPLETE  WAITING  Primary 1/1 nodes, Core 4/4 nodes"
    assert texts[-1] == f"Stack App is UPDATE_COMPLETE after {lines[-1].split()[0]}."
    assert lines[-1].split()[0].startswith("10:")


def test_a_failure_in_a_nested_stack_is_told_once_and_the_rollback_is_followed(cloud, stack, monitor):
    cloud.faults.emr_bootstrap_fails()
    stack.start_deploy(nested_spark(cloud))

    events = monitor.events()

    (failure,) = (event for event in events if event["event"] == "failure")
    assert (failure["address"], "Bootstrap action 1" in failure["reason"]) == (f"Inner/{LOGICAL_ID}", True)
    assert values_over_time(events, "stack_status", "stack")[-2:] == ["ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE"]
    assert values_over_time(events, "phase")[-2:] == ["deleting", None]
    assert (monitor.succeeded, events[-1]["succeeded"]) == (False, False)


def test_a_replacement_shows_the_new_cluster_and_then_the_old_one(stack, monitor):
    old = stack.create(spark()).physical_id
    stack.start_deploy(spark(release_label="emr-7.6.0"))

    events = monitor.events()

    new = stack.physical_id(LOGICAL_ID)
    seen = [(event["phase"], event["id"], event["state"]) for event in events if event["event"] == "resource"]
    assert seen.index(("replacing", new, "STARTING")) < seen.index(("cleaning up", old, "TERMINATING"))
    assert seen[-1] == (None, new, "WAITING")


def test_a_cancelled_update_is_no_success(stack, monitor):
    stack.create(spark(core_instance_count=2))
    stack.start_deploy(spark(core_instance_count=4), cancel_after=15)

    events = monitor.events()

    assert "rolling back" in values_over_time(events, "phase")
    assert (events[-1]["stack_status"], events[-1]["failures"]) == ("UPDATE_ROLLBACK_COMPLETE", [])
    assert not monitor.succeeded


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.slow
def test_a_step_is_followed_past_the_hour_as_its_clusters_work(cloud, stack, monitor, fails):
    cloud.faults.emr_step_lasts("load", 57 * 60)
    if fails:
        cloud.faults.emr_step_fails("load")
    load = EmrStep.spark("load", "s3://jobs/load.py")
    stack.start_deploy(spark(steps=[load], wait_for_steps=True, timeout=Duration.hours(2)))

    events = monitor.events()

    of_cluster = [event for event in events if event["event"] == "resource"]
    assert {event["address"] for event in of_cluster} == {LOGICAL_ID}
    assert values_over_time(events, "phase")[:2] == ["creating", "running steps"]
    running = next(event for event in of_cluster if event["phase"] == "running steps" and event["work"])
    ended = next(event for event in of_cluster if event["phase"] is None)
    assert running["work"][0].startswith("load (s-")
    assert "load" in running["awaiting"]
    assert datetime.fromisoformat(ended["at"]) - datetime.fromisoformat(running["since"]) > timedelta(minutes=57)
    failures = [event for event in events if event["event"] == "failure"]
    assert [(one["address"], one["type"]) for one in failures] == [(LOGICAL_ID, running["type"])] * fails
    assert all("Step load (s-" in one["reason"] and one["log"].endswith("/stderr.gz") for one in failures)
    assert monitor.succeeded is not fails


def test_a_destroy_is_a_success_when_the_stack_is_gone(world, stack, monitor):
    stack.create(spark())
    world.schedule_after(5, stack.start_destroy)

    events = monitor.events(wait=30)

    assert values_over_time(events, "state") == ["WAITING", "TERMINATING", "TERMINATED"]
    assert (events[-1]["stack_status"], events[-1]["lacks"], monitor.succeeded) == ("DELETE_COMPLETE", [], True)


def test_a_destroy_that_is_called_off_is_no_success(world, stack, monitor):
    assert stack.deploy(EMPTY).ok
    stack.set_status("DELETE_IN_PROGRESS", "User Initiated")
    world.schedule_after(
        5, lambda: stack.set_status("CREATE_COMPLETE", "Export colour cannot be deleted as it is in use by Other")
    )

    assert monitor.watch().endswith("Export colour cannot be deleted as it is in use by Other.\n")
    assert not monitor.succeeded


def test_the_delete_that_clears_the_way_for_a_second_attempt_does_not_end_it(world, stack, monitor):
    stack.refuse(ecs_cluster(), fail_last=True)
    world.schedule_after(5, stack.start_destroy)
    world.schedule_after(20, lambda: stack.start_deploy(ecs_cluster(), fail_last=True))

    events = monitor.events(wait=30)

    assert values_over_time(events, "stack_status", "stack")[:3] == [
        "ROLLBACK_COMPLETE",
        "DELETE_COMPLETE",
        "CREATE_IN_PROGRESS",
    ]
    assert (events[-1]["stack_id"], monitor.succeeded) == (stack.stack_id, False)


def test_a_deploy_between_two_looks_is_noticed(world, stack, monitor):
    for colour in ("red", "green"):
        assert stack.deploy({**EMPTY, "Outputs": {"Colour": {"Value": colour}}}).ok
    world.schedule_after(4, lambda: stack.start_deploy(EMPTY))
    began = world.now()

    end = monitor.events(wait=600)[-1]

    assert (end["stack_status"], end["followed"], world.now() - began) == ("UPDATE_COMPLETE", True, 6)


@pytest.mark.parametrize(("fails", "status"), [(False, "CREATE_COMPLETE"), (True, "ROLLBACK_COMPLETE")])
@pytest.mark.parametrize("wait", [0, 30])
def test_a_steady_stack_ends_it_after_the_wait_with_its_last_result(world, stack, monitor, fails, status, wait):
    stack.deploy(EMPTY, fail_last=fails)
    began = world.now()

    output = monitor.watch(wait=wait)

    assert output.endswith(f"-  No deploy was under way. Stack App is still {status}.\n")
    assert (monitor.succeeded, world.now() - began) == (not fails, wait)


def test_the_exit_status_of_watch_matches_the_stack_and_that_of_status_does_not(world, stack, monitor):
    world.schedule_after(20, lambda: stack.start_deploy(EMPTY, fail_last=True))
    assert (monitor.run("watch", "App"), monitor.run("status", "App", "--logs")) == (2, 0)
    stack.start_deploy(EMPTY)
    assert monitor.run("watch", "App", "--json") == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["status"], "Missing argument"),
        (["status", "Ap"], "there is no stack 'Ap'"),
        (["status", CONTROL_CHARACTERS], r"[red]x\x1b[2J\n does not exist"),
        (["watch", "App", "--wait", "0", "--json"], "there is no stack 'App' in us-east-1"),
        (["watch", "App", "--wait", "-1"], "--wait"),
        (["watch", "App", "--wait", "soon"], "--wait"),
    ],
)
def test_bad_input_is_one_line_and_status_1(monitor, capsys, arguments, complaint):
    assert monitor.run(*arguments) == 1

    out, error = capsys.readouterr()
    assert (out, error.removesuffix("\n").isprintable()) == ("", True)
    assert complaint in error


def test_a_stack_that_never_appears_or_that_vanishes_is_an_error(world, stack, monitor):
    with pytest.raises(CommandError, match="there is no stack 'App'"):
        monitor.watch(wait=10)
    stack.start_deploy(EMPTY, fail_after=600)
    world.schedule_after(5, world.stacks.clear)
    with pytest.raises(CommandError, match="stack App has vanished"):
        monitor.watch()


def test_an_outage_is_waited_out_and_a_denied_read_is_told_once(cloud, world, stack, monitor):
    stack.start_deploy(spark())
    began = world.now()

    def outage(call):
        if call.principal == "operator" and 20 < world.now() - began < 50:
            raise AwsError("ServiceUnavailable", "Try later", 503)

    cloud.before_call.append(outage)
    monitor.deny("ListExecutions")

    output = monitor.watch()

    assert (output.count("Trying again: DescribeStacks failed"), output.count("not authorized")) == (1, 1)
    assert f"{LOGICAL_ID}  creating" in output
    assert monitor.succeeded


def test_an_outage_of_cloudformation_ends_the_watch_within_five_minutes(cloud, world, stack, monitor):
    stack.start_deploy(EMPTY, fail_after=3600)
    failed_at = []

    def outage(call):
        if call.principal == "operator" and call.operation == "DescribeStacks" and world.now() > began + 20:
            failed_at.append(world.now())
            raise AwsError("ServiceUnavailable", "Try later", 503)

    began = world.now()
    cloud.before_call.append(outage)

    with pytest.raises(ClientError, match="ServiceUnavailable"):
        monitor.watch()

    assert 275 < failed_at[-1] - failed_at[0] <= 300
    assert len(failed_at) < 60


def test_many_clusters_cost_a_fixed_share_of_emrs_limits_and_those_of_others_nothing(cloud, world, stack, monitor):
    def clusters(kit):
        for number in range(12):
            EmrCluster(kit.stack, f"Spark{number}", release_label="emr-7.5.0")

    theirs = make_foreign(cloud, EMR, "theirs")
    cloud.timings = replace(QUICK, emr_starting=240)
    deploy = stack.start_deploy(synth(clusters))

    events = monitor.events()
    watching = monitor.calls
    lag = world.now() - deploy.ended_at
    world.run_for(30)
    status = monitor.status()

    for calls, share in ((watching, 1 / 4), (monitor.calls, 1 / 2)):
        of_emr = [call for call in calls if call.service == "emr"]
        assert theirs not in [call.params["ClusterId"] for call in of_emr]
        for first in of_emr:
            minute = [one for one in of_emr if one.operation == first.operation and 0 <= one.time - first.time < 60]
            assert len(minute) <= 3 + 60 * share * EMR_RATES[first.operation]
    assert len({event["address"] for event in events if event.get("state") in ("STARTING", "BOOTSTRAPPING")}) == 12
    assert (deploy.ok, lag < 45) == (True, True)
    unread = [one["address"] for one in events[-1]["resources"] if one["state"] is None]
    assert [(lack["what"], lack["of"]) for lack in events[-1]["lacks"]] == [("the last state", unread)]
    assert [one["state"] for one in status["resources"]] == ["WAITING"] * 12
    assert Counter(call.error for call in monitor.calls).keys() == {None}


def test_it_gives_way_when_emr_throttles_and_goes_on_watching(cloud, world, stack, monitor):
    def throttle(call):
        if call.principal == "operator" and call.service == "emr":
            raise AwsError("ThrottlingException", "Rate exceeded")

    cloud.before_call.append(throttle)
    deploy = stack.start_deploy(spark())

    output = monitor.watch()

    assert "is BOOTSTRAPPING" in output
    assert sum(call.service == "emr" and call.time < deploy.ended_at for call in monitor.calls) <= 3
    assert f"Not shown: the last state of {LOGICAL_ID}. EMR's rate limits" in output
    assert world.now() - deploy.ended_at < 10


def test_a_terminal_is_left_with_the_report_and_its_cursor(colour_terminal, cloud, stack, monitor):
    cloud.faults.emr_bootstrap_fails()
    stack.start_deploy(spark())

    drawn, _, left = monitor.watch(stream=Screen).rpartition("\x1b[?25h")

    assert "\x1b[?25l" in drawn
    assert "Bootstrap action 1" in " ".join(left.split())
    assert "Stack App is ROLLBACK_COMPLETE after" in left


@pytest.mark.parametrize(("count", "last"), [(2, "Core 1/4 nodes"), (9, "1/4 nodes"), (40, "and 32 more resources")])
def test_the_live_display_fits_the_screen_and_keeps_resources_in_progress(count, last):
    resting = ResourceStatus(
        CONTROL_CHARACTERS, "Custom::SettleEmrCluster", "CREATE_COMPLETE", "j-1", "WAITING", work=[CONTROL_CHARACTERS]
    )
    working = replace(
        resting,
        address="DataNestedStackDataNestedStackResourceEC94013D/Spark",
        phase="creating",
        capacity=[ComputeCapacity("Core", "nodes", 1, 4)],
        work=[],
    )
    failure = ResourceFailure("Bad", "AWS::S3::Bucket", CONTROL_CHARACTERS * 30)
    resources = [*[resting] * (count - 1), working]
    display, screen = LiveProgressDisplay(ConsolePrinter(io.StringIO()), lambda: 0), io.StringIO()
    display.show_stack_snapshot(
        StackSnapshot("App", "id", "CREATE_IN_PROGRESS", None, None, None, None, resources, [], [failure], [])
    )

    Console(file=screen, width=80, height=14).print(display)

    lines = screen.getvalue().splitlines()
    assert len(lines) < 14
    assert all(line.isprintable() and len(line) <= 80 for line in lines)
    assert lines[-3].rstrip().endswith(last)
    assert any(line.startswith("…") and "/Spark  creating" in line and "WAITING" in line for line in lines)
    assert lines[-1].startswith(r"Bad failed: [red]x\x1b[2J\n")
