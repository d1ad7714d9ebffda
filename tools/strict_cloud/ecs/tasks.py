"""Standalone ECS tasks. They run until they are stopped."""

from strict_cloud.ecs.providers import placement
from strict_cloud.ecs.state import (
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
)
from strict_cloud.ecs.task_definitions import active_definition
from strict_cloud.records import Doc, Record, clone, pick
from strict_cloud.timings import Span
from strict_cloud.world import World


@operation
def run_task(world: World, request: Doc) -> Doc:
    cluster = active_cluster_of(world, request)
    definition = active_definition(world, request["taskDefinition"])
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
        instances = members(world, INSTANCE, cluster.key)
        if not instances:
            raise invalid("No Container Instances were found in your cluster.")
        template["containerInstanceArn"] = instances[0].key
    tasks = [
        start(world, cluster, definition.key, template, world.timings.ecs_task_starting)
        for _ in range(request.get("count", 1))
    ]
    return {"tasks": [_view(task.doc) for task in tasks], "failures": []}


@operation
def stop_task(world: World, request: Doc) -> Doc:
    task = world.tables[TASK].get(member_arn(world, "task", cluster_of(world, request), request["task"]))
    if task is None:
        raise invalid("The referenced task was not found.")
    stop(world, task, request.get("reason", "Task stopped by user"))
    return {"task": _view(task.doc)}


@operation
def describe_tasks(world: World, request: Doc) -> Doc:
    cluster = cluster_of(world, request, tombstone=True)
    found, failures = describe(world, TASK, [member_arn(world, "task", cluster, t) for t in request["tasks"]], 100)
    return {"tasks": [_view(doc, request) for doc in found], "failures": failures}


@operation
def list_tasks(world: World, request: Doc) -> Doc:
    # The filter is on the desired status: PENDING matches nothing, and a task that is stopping is already hidden.
    wanted = {"desiredStatus": "RUNNING", **pick(request, "desiredStatus", "startedBy", "launchType")}
    if "family" in request:
        wanted["_family"] = request["family"]
    if "serviceName" in request:
        wanted["group"] = f"service:{request['serviceName']}"
    if "containerInstance" in request:
        cluster = cluster_of(world, request)
        wanted["containerInstanceArn"] = member_arn(world, "container-instance", cluster, request["containerInstance"])
    arns = [doc["taskArn"] for doc in listed_members(world, TASK, request) if wanted.items() <= doc.items()]
    return listing("taskArns", arns, request)


def stop(world: World, task: Record, reason: str) -> None:
    def stopped() -> None:
        task.doc["stoppedAt"] = world.timestamp()
        world.bury(task, "STOPPED", world.timings.ecs_tombstone)

    if task["desiredStatus"] != "STOPPED":
        world.write(task).update(desiredStatus="STOPPED", stoppedReason=reason, stoppingAt=world.timestamp())
        world.after(task, world.timings.ecs_task_stopping, stopped)


def start(world: World, cluster: Record, definition_arn: str, fields: Doc, span: Span) -> Record:
    def started() -> None:
        if task["desiredStatus"] == "RUNNING":
            task.doc["startedAt"] = world.timestamp()
            world.enter(task, "RUNNING")

    family = last_part(definition_arn).partition(":")[0]
    doc = {
        "taskArn": member_arn(world, "task", cluster, world.uuid().replace("-", "")),
        "clusterArn": cluster.key,
        "taskDefinitionArn": definition_arn,
        "group": f"family:{family}",
        "desiredStatus": "RUNNING",
        "createdAt": world.timestamp(),
        "_cluster": cluster.key,
        "_family": family,
        "_tags": {},
        **clone(fields),
    }
    task = world.add(TASK, doc["taskArn"], doc)
    world.enter(task, "PENDING")
    world.after(task, span, started)
    return task


def _view(doc: Doc, request: Doc | None = None) -> Doc:
    view = shown(doc, request)
    view["lastStatus"] = view.pop("status")
    return view
