"""An environment's vCPUs and jobs at the moment."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ...aws.errors import ignoring
from ...runtime.activity import Activity, Capacity
from ...runtime.live import Live
from ...runtime.run import Run
from .backing_cluster import BackingCluster, cluster_arn
from .model import ComputeEnvironmentModel

_ONE_PAGE = 100
_NAMED_JOBS = 20


def activity(run: Run[ComputeEnvironmentModel], live: Live) -> Activity:
    resources, capacity = live.described.get("computeResources", {}), []
    if "desiredvCpus" in resources:
        capacity.append(Capacity("desired", "vCPUs", resources["desiredvCpus"], limit=resources.get("maxvCpus")))
    elif "maxvCpus" in resources:
        capacity.append(Capacity("used", "vCPUs", None, limit=resources["maxvCpus"]))
    if tasks := BackingCluster(run, live).task_count:
        capacity.append(Capacity("active", "jobs", tasks))
    may_have_jobs = tasks or ("eksConfiguration" in live.described and resources.get("desiredvCpus"))
    return Activity(capacity, list(islice(_running_jobs(run, live), _NAMED_JOBS)) if may_have_jobs else [])


def _running_jobs(run: Run[ComputeEnvironmentModel], live: Live) -> Iterator[str]:
    """One page of queues, and only the attached ones' jobs, so that a crowded Region costs no more calls."""
    batch, cluster = run.aws.client("batch"), cluster_arn(live).rpartition("/")[2]
    for queue in batch.describe_job_queues(maxResults=_ONE_PAGE)["jobQueues"]:
        if not any(live.is_identified_by(entry["computeEnvironment"]) for entry in queue["computeEnvironmentOrder"]):
            continue
        ids = []
        with ignoring(r"job-queue/.* does not exist"):
            listed = batch.list_jobs(jobQueue=queue["jobQueueArn"], jobStatus="RUNNING", maxResults=_ONE_PAGE)
            ids = [job["jobId"] for job in listed["jobSummaryList"]]
        for job in batch.describe_jobs(jobs=ids)["jobs"] if ids else []:
            # A queue can feed three environments. Only the ARN of a job's task tells on which it runs.
            if not cluster or f"/{cluster}/" in job.get("container", {}).get("taskArn", ""):
                yield f"{job['jobName']} ({job['jobId']})"
