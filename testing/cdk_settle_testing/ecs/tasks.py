"""The ECS operations on standalone tasks. A task runs until it is stopped."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, clone, pick
from cdk_settle_testing.core.timings import Span
from cdk_settle_testing.ecs.providers import placement
from cdk_settle_testing.ecs.state import (
    INSTANCE,
    TASK,
    active_cluster_of,
    cluster_of,
    describe,
    invalid,
    last_part,
    listed_members,
    listing,
    member_arn,
    members,
    operation,
    requested_tags,
    shown,
    timings,
)
from cdk_settle_testing.ecs.task_definitions import active_definition


@operation
def run_task(account: Account, request: Doc) -> Doc:
    cluster = active_cluster_of(account, request)
    definition = active_definition(account, request["taskDefinition"])
    if not 1 <= request.get("count", 1) <= 10:
        raise invalid("count must be between 1 and 10.")
    tags, where = requested_tags(request), placement(cluster, request)
    template = {
        "_tags": tags,
        **pick(request, "group", "startedBy", "overrides", "enableExecuteCommand", "platformVersion"),
        **pick(where, "launchType"),
    }
    if strategy := where.get("capacityProviderStrategy"):
        provider = strategy[0]["capacityProvider"]
        template.update(
            capacityProviderName=provider, launchType="FARGATE" if provider.startswith("FARGATE") else "EC2"
        )
    elif template["launchType"] == "EC2":
        instances = members(account, INSTANCE, cluster.key)
        if not instances:
            raise invalid("No Container Instances were found in your cluster.")
        template["containerInstanceArn"] = instances[0].key
    tasks = [
        start(account, cluster, definition.key, template, timings(account).ecs_task_starting)
        for _ in range(request.get("count", 1))
    ]
    return {"tasks": [_view(task.doc) for task in tasks], "failures": []}


@operation
def stop_task(account: Account, request: Doc) -> Doc:
    task = account.tables[TASK].get(member_arn(account, "task", cluster_of(account, request), request["task"]))
    if task is None:
        raise invalid("The referenced task was not found.")
    cut_short(account, task, request.get("reason", "Task stopped by user"))
    return {"task": _view(task.doc)}


@operation
def describe_tasks(account: Account, request: Doc) -> Doc:
    cluster = cluster_of(account, request, tombstone=True)
    found, failures = describe(account, TASK, [member_arn(account, "task", cluster, t) for t in request["tasks"]], 100)
    return {"tasks": [_view(doc, request) for doc in found], "failures": failures}


@operation
def list_tasks(account: Account, request: Doc) -> Doc:
    # ListTasks filters by desired status, so PENDING matches no task and a task that is stopping is not listed.
    wanted = {"desiredStatus": "RUNNING", **pick(request, "desiredStatus", "startedBy", "launchType")}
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
    return listing("taskArns", arns, request)


def cut_short(account: Account, task: Record, reason: str) -> None:
    if task["desiredStatus"] != "STOPPED":
        account.lose("task", last_part(task.key), reason)
    stop(account, task, reason)


def stop(account: Account, task: Record, reason: str) -> None:
    def stopped() -> None:
        task.doc["stoppedAt"] = account.timestamp()
        account.bury(task, "STOPPED", timings(account).ecs_tombstone)

    if task["desiredStatus"] != "STOPPED":
        account.write(task).update(desiredStatus="STOPPED", stoppedReason=reason, stoppingAt=account.timestamp())
        account.after(task, timings(account).ecs_task_stopping, stopped)


def start(account: Account, cluster: Record, definition_arn: str, fields: Doc, span: Span) -> Record:
    def started() -> None:
        if task["desiredStatus"] == "RUNNING":
            task.doc["startedAt"] = account.timestamp()
            account.enter(task, "RUNNING")

    family = last_part(definition_arn).partition(":")[0]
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
        **clone(fields),
    }
    task = account.add(TASK, doc["taskArn"], doc)
    account.enter(task, "PENDING")
    account.after(task, span, started)
    return task


def _view(doc: Doc, request: Doc | None = None) -> Doc:
    view = shown(doc, request)
    view["lastStatus"] = view.pop("status")
    return view
