"""The Batch operations on job queues."""

from operator import itemgetter

from cdk_settle_testing.batch import managed_instances
from cdk_settle_testing.batch.jobs import fail_jobs_in_queue, start_runnable_jobs
from cdk_settle_testing.batch.state import (
    ENVIRONMENT,
    QUEUE,
    arn_of,
    check_choice,
    client_error,
    create,
    describe_page,
    is_fargate,
    operation,
    reject_while_modifying,
    require_record,
    timings,
    undeleted_by_arn,
)
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, pick_keys


@operation
def create_job_queue(account: Account, request: JsonDict) -> JsonDict:
    check_choice(request, "state", "ENABLED", "DISABLED")
    name = request["jobQueueName"]
    order = _validated_order(account, request.get("computeEnvironmentOrder", []))
    doc = {"state": "ENABLED", **request, "jobQueueArn": arn_of(account, QUEUE, name), "computeEnvironmentOrder": order}
    queue = create(account, QUEUE, name, {**doc, "_linked": _environment_arns(doc)})
    account.schedule_transition(queue, timings(account).batch_queue, lambda: _finish_transition(account, queue))
    return pick_keys(doc, "jobQueueName", "jobQueueArn")


@operation
def describe_job_queues(account: Account, request: JsonDict) -> JsonDict:
    return describe_page(account, QUEUE, "jobQueues", request)


@operation
def update_job_queue(account: Account, request: JsonDict) -> JsonDict:
    queue = require_record(account, QUEUE, request.pop("jobQueue"))
    reject_while_modifying(queue, "update")
    check_choice(request, "state", "ENABLED", "DISABLED")
    if "schedulingPolicyArn" in request and not (request["schedulingPolicyArn"] and "schedulingPolicyArn" in queue.doc):
        raise client_error("A scheduling policy can be replaced, but cannot be added to or removed from a job queue.")
    if "computeEnvironmentOrder" in request:
        request["computeEnvironmentOrder"] = _validated_order(account, request["computeEnvironmentOrder"])
    doc = account.edit_record(queue)
    doc.update(request)
    doc["_linked"] = sorted({*doc["_linked"], *_environment_arns(doc)})
    account.set_status(queue, "UPDATING")
    account.schedule_transition(queue, timings(account).batch_queue, lambda: _finish_transition(account, queue))
    return pick_keys(doc, "jobQueueName", "jobQueueArn")


@operation
def delete_job_queue(account: Account, request: JsonDict) -> JsonDict:
    queue = require_record(account, QUEUE, request["jobQueue"])
    reject_while_modifying(queue, "delete")
    if queue["state"] != "DISABLED":
        raise client_error("Cannot delete an enabled job queue, set the state to DISABLED first.")

    def deleted() -> None:
        fail_jobs_in_queue(account, queue)
        account.mark_deleted(queue, "DELETED", timings(account).batch_deleted_retention)
        _schedule_detachment(account, queue, keep=[])

    account.edit_record(queue)
    account.set_status(queue, "DELETING")
    account.schedule_transition(queue, timings(account).batch_queue, deleted)
    return {}


def is_attached_to_queue(account: Account, environment_arn: str) -> bool:
    """Return whether any job queue still counts as attached to the environment, even if DescribeJobQueues omits it."""
    return any(environment_arn in queue["_linked"] for queue in account.tables[QUEUE].values())


def _environment_arns(doc: JsonDict) -> list[str]:
    return [entry["computeEnvironment"] for entry in doc["computeEnvironmentOrder"]]


def _validated_order(account: Account, order: list[JsonDict]) -> list[JsonDict]:
    if not 1 <= len(order) <= 3:
        raise client_error("A job queue must have between 1 and 3 compute environments.")
    order = [
        {**entry, "computeEnvironment": arn_of(account, ENVIRONMENT, entry["computeEnvironment"])} for entry in order
    ]
    environments = undeleted_by_arn(account, ENVIRONMENT)
    arns = [entry["computeEnvironment"] for entry in order]
    for arn in arns:
        if arn not in environments:
            raise client_error(
                f"Compute Environment {arn} must be created and valid before attaching it to a job queue."
            )
        if environments[arn]["status"] != "VALID":
            raise client_error(
                f"Compute Environment {arn} is not valid. It must be valid before attaching it to a job queue."
            )
    _check_compatible_environments(
        [environments[entry["computeEnvironment"]].doc for entry in sorted(order, key=itemgetter("order"))]
    )
    return order


def _check_compatible_environments(environments: list[JsonDict]) -> None:
    """Reject a mix or an order of compute environments that one job queue cannot have (see CreateJobQueue)."""
    platforms = sorted(set(map(_platform, environments)), reverse=True)
    if len(platforms) > 1:
        raise client_error(f"{' and '.join(platforms)} compute environments cannot be mixed in a job queue.")
    if platforms == [managed_instances.TYPE]:
        spot = [managed_instances.is_spot(one["computeResources"]) for one in environments]
        if spot != sorted(spot):
            raise client_error("Spot compute environments cannot be ordered before On-Demand compute environments.")


def _platform(environment: JsonDict) -> str:
    if environment.get("computeResources", {}).get("type") == managed_instances.TYPE:
        return managed_instances.TYPE
    return "EKS" if "eksConfiguration" in environment else "Fargate" if is_fargate(environment) else "EC2"


def _finish_transition(account: Account, queue: ResourceRecord) -> None:
    queue.doc["statusReason"] = "JobQueue Healthy"
    account.set_status(queue, "VALID")
    _schedule_detachment(account, queue, keep=_environment_arns(queue.doc))
    start_runnable_jobs(account)


def _schedule_detachment(account: Account, queue: ResourceRecord, keep: list[str]) -> None:
    def unlink() -> None:
        attached_again = [] if queue["status"] == "DELETED" else _environment_arns(queue.doc)
        queue.doc["_linked"] = [arn for arn in queue["_linked"] if arn not in dropped or arn in attached_again]

    if dropped := set(queue["_linked"]) - set(keep):
        account.schedule_transition(queue, timings(account).batch_queue_link, unlink)
