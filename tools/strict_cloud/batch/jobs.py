"""Batch jobs. Each runs as a task in the ECS cluster of its compute environment."""

from strict_cloud.batch.job_definitions import active_definition
from strict_cloud.batch.state import (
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
)
from strict_cloud.ecs import state as ecs
from strict_cloud.ecs import tasks
from strict_cloud.paging import page
from strict_cloud.records import Doc, Record, pick, public
from strict_cloud.tags import with_tags
from strict_cloud.world import World

_SUMMARY = ("jobArn", "jobId", "jobName", "jobDefinition", "createdAt", "status", "statusReason", "stoppedAt")


@operation
def submit_job(world: World, request: Doc) -> Doc:
    check_name(request["jobName"])
    queue = existing(world, QUEUE, request["jobQueue"])
    if queue["state"] != "ENABLED" or queue["status"] == "CREATING":
        raise refused(f"JobQueue {queue['_arn']} is not ENABLED and VALID.")
    definition = active_definition(world, request["jobDefinition"])
    job_id = world.uuid()
    doc = {
        **pick(request, "jobName", "parameters", "timeout", "retryStrategy"),
        "jobId": job_id,
        "jobArn": world.arn("batch", f"job/{job_id}"),
        "jobQueue": queue["_arn"],
        "jobDefinition": definition.key,
        "createdAt": _milliseconds(world),
        "tags": with_tags({}, request.get("tags", {}), CLIENT),
        "_family": definition["jobDefinitionName"],
    }
    job = world.add(JOB, job_id, doc, doc["jobArn"])
    world.enter(job, "RUNNABLE")
    world.after(job, 0, lambda: schedule(world))
    return pick(doc, "jobArn", "jobName", "jobId")


@operation
def describe_jobs(world: World, request: Doc) -> Doc:
    if len(request["jobs"]) > 100:
        raise refused("jobs can have at most 100 items.")
    docs = [world.read(world.tables[JOB].get(ecs.last_part(name))) for name in request["jobs"]]
    return {"jobs": [public(doc) for doc in docs if doc]}


@operation
def list_jobs(world: World, request: Doc) -> Doc:
    if "jobQueue" not in request:
        raise refused("One of jobQueue, arrayJobId or multiNodeJobId is required.")
    wanted = {
        "jobQueue": existing(world, QUEUE, request["jobQueue"])["_arn"],
        "status": request.get("jobStatus", "RUNNING"),
    }
    found = [pick(doc, *_SUMMARY) for doc in world.read_all(JOB) if wanted.items() <= doc.items()]
    return page("jobSummaryList", found, request, error=CLIENT)


@operation
def terminate_job(world: World, request: Doc) -> Doc:
    if job := world.tables[JOB].get(ecs.last_part(request["jobId"])):
        _end(world, job, "FAILED", request["reason"])
    return {}


def schedule(world: World) -> None:
    """Start each waiting job in the first environment of its queue that takes jobs."""
    for job in world.tables[JOB].values():
        if job["status"] != "RUNNABLE":
            continue
        environments = living(world, ENVIRONMENT)
        order = existing(world, QUEUE, job["jobQueue"])["computeEnvironmentOrder"]
        for entry in sorted(order, key=lambda entry: entry["order"]):
            environment = environments[entry["computeEnvironment"]]
            cluster = world.tables[ecs.CLUSTER].get(environment.doc.get("ecsClusterArn", ""))
            if cluster and (environment["state"], environment["status"]) == ("ENABLED", "VALID"):
                _start(world, job, cluster, "FARGATE" if is_fargate(environment.doc) else "EC2")
                break


def end_jobs_of(world: World, queue: Record) -> None:
    for job in world.tables[JOB].values():
        if job["jobQueue"] == queue["_arn"]:
            _end(world, job, "FAILED", "The job queue was deleted")


def _start(world: World, job: Record, cluster: Record, launch_type: str) -> None:
    def running() -> None:
        if job["status"] == "STARTING":
            job.doc["startedAt"] = _milliseconds(world)
            world.enter(job, "RUNNING")
            world.after(job, run_time, lambda: _end(world, job, "SUCCEEDED", "Essential container in task exited"))

    run_time = world.timings.batch_job_running
    definition = world.arn("ecs", f"task-definition/{job['_family']}:1")
    task = tasks.start(world, cluster, definition, {"launchType": launch_type}, world.timings.batch_job_starting)
    job.doc["container"] = {"taskArn": task.key}
    world.enter(job, "STARTING")
    world.after(job, world.timings.batch_job_starting, running)


def _end(world: World, job: Record, status: str, reason: str) -> None:
    if job["status"] not in ("SUCCEEDED", "FAILED"):
        world.write(job).update(statusReason=reason, stoppedAt=_milliseconds(world))
        world.enter(job, status)
        if task := world.tables[ecs.TASK].get(job.doc.get("container", {}).get("taskArn")):
            tasks.stop(world, task, reason)


def _milliseconds(world: World) -> int:
    return int(world.now * 1000)
