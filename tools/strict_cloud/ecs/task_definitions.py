"""ECS task definitions."""

from strict_cloud.ecs.state import TASK_DEFINITION, last_part, listing, operation, requested_tags, shown, tag_list
from strict_cloud.errors import AwsError
from strict_cloud.records import Doc, Record, public
from strict_cloud.world import World


@operation
def register_task_definition(world: World, request: Doc) -> Doc:
    if not request["containerDefinitions"]:
        raise AwsError("ClientException", "Container list cannot be empty.")
    if "FARGATE" in request.get("requiresCompatibilities", ()):
        if request.get("networkMode") != "awsvpc":
            raise AwsError("ClientException", "Fargate only supports network mode 'awsvpc'.")
        for size in ("cpu", "memory"):
            if size not in request:
                raise AwsError("ClientException", f"Fargate requires that '{size}' be defined at the task level.")
    tags = requested_tags(request)
    revision = len(_family(world, request["family"])) + 1
    arn = world.arn("ecs", f"task-definition/{request['family']}:{revision}")
    doc = {
        "taskDefinitionArn": arn,
        "revision": revision,
        "volumes": [],
        "placementConstraints": [],
        "compatibilities": sorted({"EC2", *request.get("requiresCompatibilities", ())}),
        "registeredAt": world.timestamp(),
        "_tags": tags,
        **request,
    }
    world.enter(world.add(TASK_DEFINITION, arn, doc), "ACTIVE")
    return {"taskDefinition": public(doc), "tags": tag_list(doc)}


@operation
def describe_task_definition(world: World, request: Doc) -> Doc:
    doc = world.read(_lookup(world, request["taskDefinition"]))
    if doc is None:
        raise AwsError("ClientException", "Unable to describe task definition.")
    return {"taskDefinition": public(doc), "tags": shown(doc, request)["tags"]}


@operation
def deregister_task_definition(world: World, request: Doc) -> Doc:
    name = request["taskDefinition"]
    record = _lookup(world, name) if ":" in last_part(name) else None
    if record is None:
        raise AwsError("ClientException", "The specified task definition does not exist.")
    world.write(record)["deregisteredAt"] = world.timestamp()
    world.enter(record, "INACTIVE")
    return {"taskDefinition": public(record.doc)}


@operation
def list_task_definitions(world: World, request: Doc) -> Doc:
    docs = [
        doc
        for doc in world.read_all(TASK_DEFINITION)
        if doc["status"] == request.get("status", "ACTIVE") and request.get("familyPrefix") in (None, doc["family"])
    ]
    docs.sort(key=lambda doc: (doc["family"], doc["revision"]), reverse=request.get("sort") == "DESC")
    return listing("taskDefinitionArns", [doc["taskDefinitionArn"] for doc in docs], request)


def active_definition(world: World, name: str) -> Record:
    record = _lookup(world, name)
    if record is None:
        raise AwsError("ClientException", "TaskDefinition not found.")
    if record["status"] != "ACTIVE":
        raise AwsError("ClientException", "TaskDefinition is inactive")
    return record


def _family(world: World, family: str) -> list[Record]:
    return [record for record in world.tables[TASK_DEFINITION].values() if record["family"] == family]


def _lookup(world: World, name: str) -> Record | None:
    name = last_part(name)
    if ":" in name:
        return world.tables[TASK_DEFINITION].get(world.arn("ecs", f"task-definition/{name}"))
    return next((record for record in reversed(_family(world, name)) if record["status"] == "ACTIVE"), None)
