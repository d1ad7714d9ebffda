"""A cluster that a scheduler keeps busy goes through a week of ordinary edits, and of changes by hand."""

from collections import Counter

import pytest

from live_resources import Document, every, live
from local_cloud import LoopbackCloud
from tests.gauntlet.account import Account
from tests.gauntlet.blueprints import CURRENT_CLUSTER, Busy
from tests.gauntlet.claims import expect, require

_WEEK = (
    "append a step",
    "write defaults out",
    "resize and tag",
    "rename the construct",
    "change a step",
    "remove a step",
    "raise the release",
)
_DAY = 86_400
_DAILY_JOBS = (*[240] * 9, 3 * 3600)
"""In seconds."""
_LAST_JOB = _DAY + 3600
_CHANGED_BY_HAND_AFTER, _NODES_BY_HAND = "resize and tag", 6
_SHOWN_BY_DIFF = "[~] Metadata ReplacedIfThisChanges:"


@pytest.mark.stage(
    "busy-week",
    control="Set running_steps to CANCEL",
    symptom="Every submitted step completes: unexpected CANCELLED.*",
)
def test_a_week_of_edits_cancels_no_step(account: Account, planted: bool) -> None:
    cloud = account.cloud
    account.deploy(Busy(cancels_steps=planted))
    first, announced, replacing = _current(cloud), [], []

    for day, edit in enumerate(_WEEK, 1):
        cloud.advance(_DAY)
        edited, before = Busy(_WEEK[:day], cancels_steps=planted), _current(cloud)
        _submit_jobs(cloud, before, (*_DAILY_JOBS, _LAST_JOB) if edit == _WEEK[-1] else _DAILY_JOBS)
        announced += [edit] if _SHOWN_BY_DIFF in account.diff(edited) else []
        waiting = [one for one in _steps(cloud, before) if one["Status"]["State"] == "PENDING"]
        require("The cluster is busy when the deploy begins", waiting, edit)
        if edit == _WEEK[-1]:
            status = account.try_deploy(edited)
            expect("The replacement of a protected cluster is refused", status, 1)
            expect("What was set by hand is still there", _safeguards(cloud, first), (True, _NODES_BY_HAND))
            _protect(cloud, first, is_on=False)
        account.deploy(edited)
        replacing += [edit] if _current(cloud) != before else []
        if edit == _CHANGED_BY_HAND_AFTER:
            _protect(cloud, first, is_on=True)
            cloud.fault("emr_scale", cluster=first, count=_NODES_BY_HAND)

    cloud.run_for(2 * _DAY)
    last, jobs = _current(cloud), len(_DAILY_JOBS) * len(_WEEK) + 1
    states = Counter(one["Status"]["State"] for one in _steps(cloud, first) if one["Name"].startswith("job"))
    expect("Every submitted step completes", set(states), {"COMPLETED"})
    expect("All of them ran on the first cluster", states.total(), jobs)
    expect("Only the release replaces it, and cdk diff says so", (replacing, announced), ([_WEEK[-1]],) * 2)
    expect("The reference names the one cluster that is left", set(live(cloud)), {last})
    declared = [[one["Name"] for one in _steps(cloud, id) if "job" not in one["Name"]] for id in (first, last)]
    expect("Each version of a declared step runs once", declared, [["prepare", "report", "report"], ["report"]])
    print(
        f"{len(_WEEK)} edits were deployed while steps were pending, and all {jobs} submitted steps completed, the "
        "longest after 25 hours. Protection and core nodes that were set by hand stayed. Only the new release "
        "replaced the cluster, and only for that one did cdk diff show a replacement."
    )


def _current(cloud: LoopbackCloud) -> str:
    return str(cloud.client("ssm").get_parameter(Name=CURRENT_CLUSTER)["Parameter"]["Value"])


def _submit_jobs(cloud: LoopbackCloud, cluster: str, durations: tuple[int, ...]) -> None:
    names = [f"job of {seconds} s" for seconds in durations]
    for seconds, times in Counter(durations).items():
        cloud.fault("emr_step_lasts", name=f"job of {seconds} s", seconds=seconds, times=times)
    job = {"ActionOnFailure": "CONTINUE", "HadoopJarStep": {"Jar": "s3://jobs/job.jar"}}
    cloud.client("emr").add_job_flow_steps(JobFlowId=cluster, Steps=[{"Name": name, **job} for name in names])


def _protect(cloud: LoopbackCloud, cluster: str, *, is_on: bool) -> None:
    cloud.client("emr").set_termination_protection(JobFlowIds=[cluster], TerminationProtected=is_on)


def _safeguards(cloud: LoopbackCloud, cluster: str) -> tuple[bool, int]:
    """Whether it is protected, and its core nodes."""
    groups = every(cloud, "emr", "list_instance_groups", "InstanceGroups", ClusterId=cluster)
    (core,) = (one for one in groups if one["InstanceGroupType"] == "CORE")
    described = cloud.client("emr").describe_cluster(ClusterId=cluster)["Cluster"]
    return described["TerminationProtected"], core["RunningInstanceCount"]


def _steps(cloud: LoopbackCloud, cluster: str) -> list[Document]:
    """Oldest first."""
    return every(cloud, "emr", "list_steps", "Steps", ClusterId=cluster)[::-1]
