"""ECS container instances."""

from strict_cloud.ecs.state import (
    INSTANCE,
    TASK,
    active_cluster_of,
    cluster_of,
    describe,
    invalid,
    listed_members,
    listing,
    member_arn,
    members,
    operation,
    requested_tags,
    shown,
)
from strict_cloud.ecs.tasks import stop
from strict_cloud.records import Doc, pick
from strict_cloud.world import World


@operation
def register_container_instance(world: World, request: Doc) -> Doc:
    cluster = active_cluster_of(world, request)
    arn = member_arn(world, "container-instance", cluster, world.uuid().replace("-", ""))
    doc = {
        "containerInstanceArn": arn,
        "ec2InstanceId": f"i-{world.token(17, '0123456789abcdef')}",
        "agentConnected": True,
        "registeredAt": world.timestamp(),
        "_cluster": cluster.key,
        "_tags": requested_tags(request),
        **pick(request, "attributes", "versionInfo"),
    }
    world.enter(world.add(INSTANCE, arn, doc), "ACTIVE")
    return {"containerInstance": shown(doc)}


@operation
def deregister_container_instance(world: World, request: Doc) -> Doc:
    cluster = cluster_of(world, request)
    instance = world.tables[INSTANCE].get(
        member_arn(world, "container-instance", cluster, request["containerInstance"])
    )
    if instance is None or instance["status"] == "INACTIVE":
        raise invalid("The referenced container instance was not found or is not active.")
    tasks = [task for task in members(world, TASK, cluster.key) if task.doc.get("containerInstanceArn") == instance.key]
    if tasks and not request.get("force"):
        raise invalid("The specified instance has tasks running. Stop them, or deregister the instance with force.")
    for task in tasks:
        stop(world, task, "Container instance deregistration forced by user")
    world.write(instance)["agentConnected"] = False
    world.bury(instance, "INACTIVE", world.timings.ecs_tombstone)
    return {"containerInstance": shown(instance.doc)}


@operation
def describe_container_instances(world: World, request: Doc) -> Doc:
    cluster = cluster_of(world, request, tombstone=True)
    arns = [member_arn(world, "container-instance", cluster, name) for name in request["containerInstances"]]
    found, failures = describe(world, INSTANCE, arns, 100)
    return {"containerInstances": [shown(doc, request) for doc in found], "failures": failures}


@operation
def list_container_instances(world: World, request: Doc) -> Doc:
    status = request.get("status", "ACTIVE")
    arns = [doc["containerInstanceArn"] for doc in listed_members(world, INSTANCE, request) if doc["status"] == status]
    return listing("containerInstanceArns", arns, request)
