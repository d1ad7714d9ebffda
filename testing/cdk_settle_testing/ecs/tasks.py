"""The ECS operations on standalone tasks. A task runs until it is stopped."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, deep_copy, pick_keys
from cdk_settle_testing.core.timings import DurationRange
from cdk_settle_testing.ecs.providers import launch_type_or_strategy
from cdk_settle_testing.ecs.state import (
    INSTANCE,
    TASK,
    active_cluster_of,
    active_members,
    as_response,
    cluster_of,
    describe,
    invalid_parameter,
    list_page,
    listed_members,
    member_arn,
    name_from_arn,
    operation,
    requested_tags,
    timings,
)
from cdk_settle_testing.ecs.task_definitions import active_definition


@operation
def run_task(account: Account, request: JsonDict) -> JsonDict:
    cluster = active_cluster_of(account, request)
    definition = active_definition(account, request["taskDefinition"])
    if not 1 <= request.get("count", 1) <= 10:
        raise invalid_parameter("count must be between 1 and 10.")
    tags, launch_settings = requested_tags(request), launch_type_or_strategy(cluster, request)
    template = {
        "_tags": tags,
        **pick_keys(request, "group", "startedBy", "overrides", "enableExecuteCommand", "platformVersion"),
        **pick_keys(launch_settings, "launchType"),
    }
    if strategy := launch_settings.get("capacityProviderStrategy"):
        provider = strategy[0]["capacityProvider"]
        template.update(
            capacityProviderName=provider, launchType="FARGATE" if provider.startswith("FARGATE") else "EC2"
        )
    elif template["launchType"] == "EC2":
        instances = active_members(account, INSTANCE, cluster.key)
        if not instances:
            raise invalid_parameter("No Container Instances were found in your cluster.")
        template["containerInstanceArn"] = instances[0].key
    tasks = [
        start(account, cluster, definition.key, template, timings(account).ecs_task_starting)
        for _ in range(request.get("count", 1))
    ]
    return {"tasks": [_description(task.doc) for task in tasks], "failures": []}


@operation
def stop_task(account: Account, request: JsonDict) -> JsonDict:
    task = account.tables[TASK].get(member_arn(account, "task", cluster_of(account, request), request["task"]))
    if task is None:
        raise invalid_parameter("The referenced task was not found.")
    stop_and_record_loss(account, task, request.get("reason", "Task stopped by user"))
    return {"task": _description(task.doc)}


@operation
def describe_tasks(account: Account, request: JsonDict) -> JsonDict:
    cluster = cluster_of(account, request, allow_inactive=True)
    found, failures = describe(account, TASK, [member_arn(account, "task", cluster, t) for t in request["tasks"]], 100)
    return {"tasks": [_description(doc, request) for doc in found], "failures": failures}


@operation
def list_tasks(account: Account, request: JsonDict) -> JsonDict:
    # ListTasks filters by desired status, so PENDING matches no task and a task that is stopping is not listed.
    wanted = {"desiredStatus": "RUNNING", **pick_keys(request, "desiredStatus", "startedBy", "launchType")}
    if "family" in request:
        wanted["_family"] = request["family"]
    if "serviceName" in request:
        wanted["group"] = f"service:{request['serviceName']}"
    if "containerInstance" in request:
        cluster = cluster_of(account, request)
        wanted["containerInstanceArn"] = member_arn(
            account, "container-instance", cluster, request["containerInstance"]
        )
    arns = [doc["taskArn"] for doc in listed_members(account, TASK, request) if wanted.items() <= doc.items()]
    return list_page("taskArns", arns, request)


def stop_and_record_loss(account: Account, task: ResourceRecord, reason: str) -> None:
    if task["desiredStatus"] != "STOPPED":
        account.record_lost_resource("task", name_from_arn(task.key), reason)
    stop(account, task, reason)


def stop(account: Account, task: ResourceRecord, reason: str) -> None:
    def stopped() -> None:
        task.doc["stoppedAt"] = account.timestamp()
        account.mark_deleted(task, "STOPPED", timings(account).ecs_deleted_retention)

    if task["desiredStatus"] != "STOPPED":
        account.edit_record(task).update(desiredStatus="STOPPED", stoppedReason=reason, stoppingAt=account.timestamp())
        account.schedule_transition(task, timings(account).ecs_task_stopping, stopped)


def start(
    account: Account, cluster: ResourceRecord, definition_arn: str, fields: JsonDict, span: DurationRange
) -> ResourceRecord:
    def started() -> None:
        if task["desiredStatus"] == "RUNNING":
            task.doc["startedAt"] = account.timestamp()
            account.set_status(task, "RUNNING")

    family = name_from_arn(definition_arn).partition(":")[0]
    doc = {
        "taskArn": member_arn(account, "task", cluster, account.uuid().replace("-", "")),
        "clusterArn": cluster.key,
        "taskDefinitionArn": definition_arn,
        "group": f"family:{family}",
        "desiredStatus": "RUNNING",
        "createdAt": account.timestamp(),
        "_cluster": cluster.key,
        "_family": family,
        "_tags": {},
        **deep_copy(fields),
    }
    task = account.add_record(TASK, doc["taskArn"], doc)
    account.set_status(task, "PENDING")
    account.schedule_transition(task, span, started)
    return task


def _description(doc: JsonDict, request: JsonDict | None = None) -> JsonDict:
    view = as_response(doc, request)
    view["lastStatus"] = view.pop("status")
    return view
