"""The Batch operations on job queues."""

from operator import itemgetter

from cdk_settle_testing.batch import managed_instances
from cdk_settle_testing.batch.jobs import end_jobs_of, schedule
from cdk_settle_testing.batch.state import (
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
    timings,
)
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, pick


@operation
def create_job_queue(account: Account, request: Doc) -> Doc:
    check_choice(request, "state", "ENABLED", "DISABLED")
    name = request["jobQueueName"]
    order = _checked_order(account, request.get("computeEnvironmentOrder", []))
    doc = {"state": "ENABLED", **request, "jobQueueArn": arn_of(account, QUEUE, name), "computeEnvironmentOrder": order}
    queue = create(account, QUEUE, name, {**doc, "_linked": _attached(doc)})
    account.after(queue, timings(account).batch_queue, lambda: _settle(account, queue))
    return pick(doc, "jobQueueName", "jobQueueArn")


@operation
def describe_job_queues(account: Account, request: Doc) -> Doc:
    return described(account, QUEUE, "jobQueues", request)


@operation
def update_job_queue(account: Account, request: Doc) -> Doc:
    queue = existing(account, QUEUE, request.pop("jobQueue"))
    refuse_while_busy(queue, "update")
    check_choice(request, "state", "ENABLED", "DISABLED")
    if "schedulingPolicyArn" in request and not (request["schedulingPolicyArn"] and "schedulingPolicyArn" in queue.doc):
        raise refused("A scheduling policy can be replaced, but cannot be added to or removed from a job queue.")
    if "computeEnvironmentOrder" in request:
        request["computeEnvironmentOrder"] = _checked_order(account, request["computeEnvironmentOrder"])
    doc = account.write(queue)
    doc.update(request)
    doc["_linked"] = sorted({*doc["_linked"], *_attached(doc)})
    account.enter(queue, "UPDATING")
    account.after(queue, timings(account).batch_queue, lambda: _settle(account, queue))
    return pick(doc, "jobQueueName", "jobQueueArn")


@operation
def delete_job_queue(account: Account, request: Doc) -> Doc:
    queue = existing(account, QUEUE, request["jobQueue"])
    refuse_while_busy(queue, "delete")
    if queue["state"] != "DISABLED":
        raise refused("Cannot delete an enabled job queue, set the state to DISABLED first.")

    def deleted() -> None:
        end_jobs_of(account, queue)
        account.bury(queue, "DELETED", timings(account).batch_tombstone)
        _let_go(account, queue, keep=[])

    account.write(queue)
    account.enter(queue, "DELETING")
    account.after(queue, timings(account).batch_queue, deleted)
    return {}


def holds(account: Account, environment_arn: str) -> bool:
    """Return whether any job queue still counts as attached to the environment, even if DescribeJobQueues omits it."""
    return any(environment_arn in queue["_linked"] for queue in account.tables[QUEUE].values())


def _attached(doc: Doc) -> list[str]:
    return [entry["computeEnvironment"] for entry in doc["computeEnvironmentOrder"]]


def _checked_order(account: Account, order: list[Doc]) -> list[Doc]:
    if not 1 <= len(order) <= 3:
        raise refused("A job queue must have between 1 and 3 compute environments.")
    order = [
        {**entry, "computeEnvironment": arn_of(account, ENVIRONMENT, entry["computeEnvironment"])} for entry in order
    ]
    environments = living(account, ENVIRONMENT)
    arns = [entry["computeEnvironment"] for entry in order]
    for arn in arns:
        if arn not in environments:
            raise refused(f"Compute Environment {arn} must be created and valid before attaching it to a job queue.")
        if environments[arn]["status"] != "VALID":
            raise refused(
                f"Compute Environment {arn} is not valid. It must be valid before attaching it to a job queue."
            )
    _check_mix([environments[entry["computeEnvironment"]].doc for entry in sorted(order, key=itemgetter("order"))])
    return order


def _check_mix(environments: list[Doc]) -> None:
    """Reject a mix or an order of compute environments that one job queue cannot have (API reference, CreateJobQueue)."""
    platforms = sorted(set(map(_platform, environments)), reverse=True)
    if len(platforms) > 1:
        raise refused(f"{' and '.join(platforms)} compute environments cannot be mixed in a job queue.")
    if platforms == [managed_instances.TYPE]:
        spot = [managed_instances.is_spot(one["computeResources"]) for one in environments]
        if spot != sorted(spot):
            raise refused("Spot compute environments cannot be ordered before On-Demand compute environments.")


def _platform(environment: Doc) -> str:
    if environment.get("computeResources", {}).get("type") == managed_instances.TYPE:
        return managed_instances.TYPE
    return "EKS" if "eksConfiguration" in environment else "Fargate" if is_fargate(environment) else "EC2"


def _settle(account: Account, queue: Record) -> None:
    queue.doc["statusReason"] = "JobQueue Healthy"
    account.enter(queue, "VALID")
    _let_go(account, queue, keep=_attached(queue.doc))
    schedule(account)


def _let_go(account: Account, queue: Record, keep: list[str]) -> None:
    def unlink() -> None:
        attached_again = [] if queue["status"] == "DELETED" else _attached(queue.doc)
        queue.doc["_linked"] = [arn for arn in queue["_linked"] if arn not in dropped or arn in attached_again]

    if dropped := set(queue["_linked"]) - set(keep):
        account.after(queue, timings(account).batch_queue_link, unlink)
