"""The ECS operations on standalone tasks. A task runs until it is stopped."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, deep_copy, pick_keys
from cdk_settle_testing.core.timings import DurationRange
from cdk_settle_testing.ecs.providers import launch_type_or_provider_strategy
from cdk_settle_testing.ecs.state import (
    CONTAINER_INSTANCE_TABLE,
    TASK_TABLE,
    active_resources_in_cluster,
    arn_within_cluster,
    describe_resources_by_arn,
    ecs_timings,
    invalid_parameter_error,
    list_resources_in_cluster,
    name_from_arn,
    operation,
    paginated_list_response,
    pop_tags_from_request,
    require_active_cluster,
    require_cluster_named_in_request,
    resource_as_api_response,
)
from cdk_settle_testing.ecs.task_definitions import require_active_task_definition


@operation
def run_task(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_active_cluster(account, request)
    definition = require_active_task_definition(account, request["taskDefinition"])
    if not 1 <= request.get("count", 1) <= 10:
        raise invalid_parameter_error("count must be between 1 and 10.")
    tags, launch_settings = pop_tags_from_request(request), launch_type_or_provider_strategy(cluster, request)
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
        instances = active_resources_in_cluster(account, CONTAINER_INSTANCE_TABLE, cluster.key)
        if not instances:
            raise invalid_parameter_error("No Container Instances were found in your cluster.")
        template["containerInstanceArn"] = instances[0].key
    tasks = [
        start_task(account, cluster, definition.key, template, ecs_timings(account).ecs_task_starting)
        for _ in range(request.get("count", 1))
    ]
    return {"tasks": [_task_description(task.doc) for task in tasks], "failures": []}


@operation
def stop_task(account: Account, request: JsonDict) -> JsonDict:
    task = account.tables[TASK_TABLE].get(
        arn_within_cluster(account, "task", require_cluster_named_in_request(account, request), request["task"])
    )
    if task is None:
        raise invalid_parameter_error("The referenced task was not found.")
    stop_task_and_record_lost_work(account, task, request.get("reason", "Task stopped by user"))
    return {"task": _task_description(task.doc)}


@operation
def describe_tasks(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_cluster_named_in_request(account, request, allow_inactive=True)
    found, failures = describe_resources_by_arn(
        account, TASK_TABLE, [arn_within_cluster(account, "task", cluster, t) for t in request["tasks"]], 100
    )
    return {"tasks": [_task_description(doc, request) for doc in found], "failures": failures}


@operation
def list_tasks(account: Account, request: JsonDict) -> JsonDict:
    # ListTasks filters by desired status, so PENDING matches no task and a task that is stopping is not listed.
    wanted = {"desiredStatus": "RUNNING", **pick_keys(request, "desiredStatus", "startedBy", "launchType")}
    if "family" in request:
        wanted["_family"] = request["family"]
    if "serviceName" in request:
        wanted["group"] = f"service:{request['serviceName']}"
    if "containerInstance" in request:
        cluster = require_cluster_named_in_request(account, request)
        wanted["containerInstanceArn"] = arn_within_cluster(
            account, "container-instance", cluster, request["containerInstance"]
        )
    arns = [
        doc["taskArn"]
        for doc in list_resources_in_cluster(account, TASK_TABLE, request)
        if wanted.items() <= doc.items()
    ]
    return paginated_list_response("taskArns", arns, request)


def stop_task_and_record_lost_work(account: Account, task: ResourceRecord, reason: str) -> None:
    if task["desiredStatus"] != "STOPPED":
        account.record_lost_running_work("task", name_from_arn(task.key), reason)
    begin_stopping_task(account, task, reason)


def begin_stopping_task(account: Account, task: ResourceRecord, reason: str) -> None:
    def stopped() -> None:
        task.doc["stoppedAt"] = account.timestamp()
        account.mark_deleted(task, "STOPPED", ecs_timings(account).ecs_deleted_retention)

    if task["desiredStatus"] != "STOPPED":
        account.edit_record(task).update(desiredStatus="STOPPED", stoppedReason=reason, stoppingAt=account.timestamp())
        account.schedule_state_transition(task, ecs_timings(account).ecs_task_stopping, stopped)


def start_task(
    account: Account, cluster: ResourceRecord, definition_arn: str, fields: JsonDict, span: DurationRange
) -> ResourceRecord:
    def started() -> None:
        if task["desiredStatus"] == "RUNNING":
            task.doc["startedAt"] = account.timestamp()
            account.set_status(task, "RUNNING")

    family = name_from_arn(definition_arn).partition(":")[0]
    doc = {
        "taskArn": arn_within_cluster(account, "task", cluster, account.uuid().replace("-", "")),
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
    task = account.add_record(TASK_TABLE, doc["taskArn"], doc)
    account.set_status(task, "PENDING")
    account.schedule_state_transition(task, span, started)
    return task


def _task_description(doc: JsonDict, request: JsonDict | None = None) -> JsonDict:
    view = resource_as_api_response(doc, request)
    view["lastStatus"] = view.pop("status")
    return view
