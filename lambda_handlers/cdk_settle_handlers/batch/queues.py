"""The job queues and jobs that stand in the way of deleting an environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..engine.aws import every, ignoring
from ..engine.common import Switch
from ..engine.kind import Live
from ..engine.outcomes import Refused, Wait
from ..engine.run import Run
from ..engine.wording import some_of

if TYPE_CHECKING:
    from mypy_boto3_batch import BatchClient

LINK_SECONDS = 120
"""How long a queue that has moved to another environment may still read as attached."""
_NAMED_JOBS = 6
_MISSING = r"job-queue/.* does not exist"

Queue = Mapping[str, Any]


def all_queues(batch: BatchClient) -> list[Queue]:
    return [queue for queue in every(batch.describe_job_queues, "jobQueues") if queue.get("status") != "DELETED"]


def detach(run: Run, batch: BatchClient, live: Live, queues: Sequence[Queue]) -> Wait | None:
    """None once no queue is attached."""
    attached = [
        queue
        for queue in queues
        if any(entry["computeEnvironment"] in (live.arn, live.name) for entry in queue["computeEnvironmentOrder"])
    ]
    if not attached:
        return None
    names = some_of([queue["jobQueueName"] for queue in attached])
    staying = [queue for queue in attached if queue.get("status") != "DELETING"]
    # A queue that has only just moved away must not be deleted for a link that it no longer has.
    if not staying or run.patient_with("queue link", 15 if _may_delete(run) else LINK_SECONDS):
        return Wait(f"{live.name} is still attached to job queue {names}")
    if not _may_delete(run):
        raise Refused(
            f"Batch compute environment {live.name} is attached to job queue {names}, so it was left as it is. "
            "Take it out of that queue, or set delete_job_queues=True, then try again."
        )
    for queue in staying:
        _delete(run, batch, queue)
    return Wait(f"deleting job queue {names}")


def _may_delete(run: Run) -> bool:
    return run.request.values["delete_job_queues"] and not run.forbids(Switch.DRAINING) and not run.discarding


def _delete(run: Run, batch: BatchClient, queue: Queue) -> None:
    arn = queue["jobQueueArn"]
    if queue.get("status") in ("CREATING", "UPDATING") or run.recently(arn, 5):
        return
    with ignoring(_MISSING):
        if queue["state"] == "ENABLED":
            batch.update_job_queue(jobQueue=arn, state="DISABLED")
        else:
            batch.delete_job_queue(jobQueue=arn)
    run.record(arn)


def jobs_in(batch: BatchClient, live: Live, queues: Sequence[Queue]) -> list[str]:
    """A few of the environment's jobs, to name them. A job tells where it runs only through its task's ARN."""
    cluster = live.described["ecsClusterArn"].rpartition("/")[2]
    names: list[str] = []
    for queue in queues:
        ids = []
        with ignoring(_MISSING):
            running = batch.list_jobs(jobQueue=queue["jobQueueArn"], jobStatus="RUNNING", maxResults=100)
            ids = [job["jobId"] for job in running["jobSummaryList"]]
        jobs = batch.describe_jobs(jobs=ids)["jobs"] if ids else []
        here = [job for job in jobs if f"/{cluster}/" in job.get("container", {}).get("taskArn", "")]
        names += [f"{job['jobName']} ({job['jobId']})" for job in here]
        if len(names) >= _NAMED_JOBS:
            break
    return names
