"""Batch job queues."""

from strict_cloud.batch.jobs import end_jobs_of, schedule
from strict_cloud.batch.state import (
    ENVIRONMENT,
    QUEUE,
    arn_of,
    check_choice,
    create,
    described,
    existing,
    is_fargate,
    living,
    operation,
    refuse_while_busy,
    refused,
)
from strict_cloud.records import Doc, Record, pick
from strict_cloud.world import World


@operation
def create_job_queue(world: World, request: Doc) -> Doc:
    check_choice(request, "state", "ENABLED", "DISABLED")
    name = request["jobQueueName"]
    order = _checked_order(world, request.get("computeEnvironmentOrder", []))
    doc = {"state": "ENABLED", **request, "jobQueueArn": arn_of(world, QUEUE, name), "computeEnvironmentOrder": order}
    queue = create(world, QUEUE, name, {**doc, "_linked": _attached(doc)})
    world.after(queue, world.timings.batch_queue, lambda: _settle(world, queue))
    return pick(doc, "jobQueueName", "jobQueueArn")


@operation
def describe_job_queues(world: World, request: Doc) -> Doc:
    return described(world, QUEUE, "jobQueues", request)


@operation
def update_job_queue(world: World, request: Doc) -> Doc:
    queue = existing(world, QUEUE, request.pop("jobQueue"))
    refuse_while_busy(queue, "update")
    check_choice(request, "state", "ENABLED", "DISABLED")
    if "schedulingPolicyArn" in request and not (request["schedulingPolicyArn"] and "schedulingPolicyArn" in queue.doc):
        raise refused("A scheduling policy can be replaced, but cannot be added to or removed from a job queue.")
    if "computeEnvironmentOrder" in request:
        request["computeEnvironmentOrder"] = _checked_order(world, request["computeEnvironmentOrder"])
    doc = world.write(queue)
    doc.update(request)
    doc["_linked"] = sorted({*doc["_linked"], *_attached(doc)})
    world.enter(queue, "UPDATING")
    world.after(queue, world.timings.batch_queue, lambda: _settle(world, queue))
    return pick(doc, "jobQueueName", "jobQueueArn")


@operation
def delete_job_queue(world: World, request: Doc) -> Doc:
    queue = existing(world, QUEUE, request["jobQueue"])
    refuse_while_busy(queue, "delete")
    if queue["state"] != "DISABLED":
        raise refused("Cannot delete an enabled job queue, set the state to DISABLED first.")

    def deleted() -> None:
        end_jobs_of(world, queue)
        world.bury(queue, "DELETED", world.timings.batch_tombstone)
        _let_go(world, queue, keep=[])

    world.write(queue)
    world.enter(queue, "DELETING")
    world.after(queue, world.timings.batch_queue, deleted)
    return {}


def holds(world: World, environment_arn: str) -> bool:
    """Whether a queue is linked to the environment, even by a link that DescribeJobQueues no longer shows."""
    return any(environment_arn in queue["_linked"] for queue in world.tables[QUEUE].values())


def _attached(doc: Doc) -> list[str]:
    return [entry["computeEnvironment"] for entry in doc["computeEnvironmentOrder"]]


def _checked_order(world: World, order: list[Doc]) -> list[Doc]:
    if not 1 <= len(order) <= 3:
        raise refused("A job queue must have between 1 and 3 compute environments.")
    order = [
        {**entry, "computeEnvironment": arn_of(world, ENVIRONMENT, entry["computeEnvironment"])} for entry in order
    ]
    environments = living(world, ENVIRONMENT)
    arns = [entry["computeEnvironment"] for entry in order]
    for arn in arns:
        if arn not in environments:
            raise refused(f"Compute Environment {arn} must be created and valid before attaching it to a job queue.")
        if environments[arn]["status"] != "VALID":
            raise refused(
                f"Compute Environment {arn} is not valid. It must be valid before attaching it to a job queue."
            )
    if len({is_fargate(environments[arn].doc) for arn in arns}) > 1:
        raise refused("Fargate and EC2 compute environments cannot be mixed in a job queue.")
    return order


def _settle(world: World, queue: Record) -> None:
    queue.doc["statusReason"] = "JobQueue Healthy"
    world.enter(queue, "VALID")
    _let_go(world, queue, keep=_attached(queue.doc))
    schedule(world)


def _let_go(world: World, queue: Record, keep: list[str]) -> None:
    def unlink() -> None:
        attached_again = [] if queue["status"] == "DELETED" else _attached(queue.doc)
        queue.doc["_linked"] = [arn for arn in queue["_linked"] if arn not in dropped or arn in attached_again]

    if dropped := set(queue["_linked"]) - set(keep):
        world.after(queue, world.timings.batch_queue_link, unlink)
