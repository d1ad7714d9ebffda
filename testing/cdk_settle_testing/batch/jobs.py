"""The Batch operations on jobs. A job runs as a task in its compute environment's ECS cluster, or as a pod on EKS."""

from functools import partial

from cdk_settle_testing.batch import scaling
from cdk_settle_testing.batch.job_definitions import active_definition
from cdk_settle_testing.batch.state import (
    CLIENT,
    ENVIRONMENT,
    JOB,
    QUEUE,
    check_name,
    existing,
    is_fargate,
    living,
    operation,
    refused,
    timings,
)
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.paging import page
from cdk_settle_testing.core.records import Doc, Record, pick, public
from cdk_settle_testing.core.tags import with_tags
from cdk_settle_testing.ecs import state as ecs
from cdk_settle_testing.ecs import tasks

_SUMMARY = ("jobArn", "jobId", "jobName", "jobDefinition", "createdAt", "status", "statusReason", "stoppedAt")


@operation
def submit_job(account: Account, request: Doc) -> Doc:
    check_name(request["jobName"])
    queue = existing(account, QUEUE, request["jobQueue"])
    if queue["state"] != "ENABLED" or queue["status"] == "CREATING":
        raise refused(f"JobQueue {queue['_arn']} is not ENABLED and VALID.")
    definition = active_definition(account, request["jobDefinition"])
    job_id = account.uuid()
    doc = {
        **pick(request, "jobName", "parameters", "timeout", "retryStrategy"),
        "jobId": job_id,
        "jobArn": account.arn("batch", f"job/{job_id}"),
        "jobQueue": queue["_arn"],
        "jobDefinition": definition.key,
        "createdAt": _milliseconds(account),
        "tags": with_tags({}, request.get("tags", {}), CLIENT),
        "_family": definition["jobDefinitionName"],
    }
    job = account.add(JOB, job_id, doc, doc["jobArn"])
    account.enter(job, "RUNNABLE")
    account.after(job, 0, lambda: schedule(account))
    return pick(doc, "jobArn", "jobName", "jobId")


@operation
def describe_jobs(account: Account, request: Doc) -> Doc:
    if len(request["jobs"]) > 100:
        raise refused("jobs can have at most 100 items.")
    docs = [account.read(account.tables[JOB].get(ecs.last_part(name))) for name in request["jobs"]]
    return {"jobs": [public(doc) for doc in docs if doc]}


@operation
def list_jobs(account: Account, request: Doc) -> Doc:
    if "jobQueue" not in request:
        raise refused("One of jobQueue, arrayJobId or multiNodeJobId is required.")
    wanted = {
        "jobQueue": existing(account, QUEUE, request["jobQueue"])["_arn"],
        "status": request.get("jobStatus", "RUNNING"),
    }
    found = [pick(doc, *_SUMMARY) for doc in account.read_all(JOB) if wanted.items() <= doc.items()]
    return page("jobSummaryList", found, request, error=CLIENT)


@operation
def terminate_job(account: Account, request: Doc) -> Doc:
    if job := account.tables[JOB].get(ecs.last_part(request["jobId"])):
        _cut_short(account, job, request["reason"])
    return {}


def schedule(account: Account) -> None:
    """Start each RUNNABLE job in the first compute environment of its queue that accepts jobs."""
    for job in account.tables[JOB].values():
        if job["status"] != "RUNNABLE":
            continue
        environments = living(account, ENVIRONMENT)
        order = existing(account, QUEUE, job["jobQueue"])["computeEnvironmentOrder"]
        for entry in sorted(order, key=lambda entry: entry["order"]):
            environment = environments[entry["computeEnvironment"]]
            cluster = account.tables[ecs.CLUSTER].get(environment.doc.get("ecsClusterArn", ""))
            has_a_place = cluster or "eksConfiguration" in environment.doc
            # An environment still starts jobs during an infrastructure update ("Perform infrastructure updates").
            is_available = environment["status"] == "VALID" or environment.doc.get("_replaces_instances")
            if has_a_place and environment["state"] == "ENABLED" and is_available:
                _start(account, job, environment, cluster)
                break


def end_jobs_of(account: Account, queue: Record) -> None:
    for job in account.tables[JOB].values():
        if job["jobQueue"] == queue["_arn"]:
            _cut_short(account, job, "The job queue was deleted")


def end_jobs_in(account: Account, environment: Record, reason: str) -> None:
    for job in scaling.active_jobs(account, environment):
        _cut_short(account, job, reason)


def limit_jobs_in(account: Account, environment: Record, seconds: float, reason: str) -> list[Record]:
    """Return the environment's running jobs. Fail those that still run after `seconds`, and record their loss now."""
    jobs = scaling.active_jobs(account, environment)
    for job in (one for one in jobs if one["_ends_at"] > account.now + seconds):
        account.lose("job", _label(job), reason)
        account.after(job, seconds, partial(_end, account, job, "FAILED", reason))
    return jobs


def _start(account: Account, job: Record, environment: Record, cluster: Record | None) -> None:
    def running() -> None:
        if job["status"] == "STARTING":
            job.doc["startedAt"] = _milliseconds(account)
            account.enter(job, "RUNNING")
            account.after(job, run_time, lambda: _end(account, job, "SUCCEEDED", "Essential container in task exited"))

    starting = account.draw(timings(account).batch_job_starting)
    run_time = account.draw(account.take(f"batch job {job['jobName']} lasts") or timings(account).batch_job_running)
    job.doc["_ends_at"] = account.now + starting + run_time
    if cluster:
        definition = account.arn("ecs", f"task-definition/{job['_family']}:1")
        launch = {"launchType": "FARGATE" if is_fargate(environment.doc) else "EC2"}
        task = tasks.start(account, cluster, definition, launch, starting)
        job.doc["container"] = {"taskArn": task.key}
    else:
        # An EKS job names its pod and node, but not its environment ("Map a running job to a pod and a node").
        pod = {"podName": f"aws-batch.{job.key}", "nodeName": "ip-10-0-0-10.ec2.internal"}
        job.doc["eksProperties"] = {"podProperties": pod}
    job.doc["_environment"] = environment.key
    account.enter(job, "STARTING")
    scaling.scale_out(account, environment)
    account.after(job, starting, running)


def _cut_short(account: Account, job: Record, reason: str) -> None:
    if job["status"] not in ("SUCCEEDED", "FAILED"):
        account.lose("job", _label(job), reason)
    _end(account, job, "FAILED", reason)


def _label(job: Record) -> str:
    return f"{job['jobName']} ({job.key})"


def _end(account: Account, job: Record, status: str, reason: str) -> None:
    if job["status"] not in ("SUCCEEDED", "FAILED"):
        account.write(job).update(statusReason=reason, stoppedAt=_milliseconds(account))
        account.enter(job, status)
        if task := account.tables[ecs.TASK].get(job.doc.get("container", {}).get("taskArn")):
            tasks.stop(account, task, reason)
        if environment := account.tables[ENVIRONMENT].get(job.doc.get("_environment", "")):
            scaling.scale_in_later(account, environment)


def _milliseconds(account: Account) -> int:
    return int(account.now * 1000)
