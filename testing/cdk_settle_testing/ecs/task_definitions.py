"""The ECS operations on task definitions."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, public
from cdk_settle_testing.ecs.state import TASK_DEFINITION, last_part, listing, operation, requested_tags, shown, tag_list
from cdk_settle_testing.errors import AwsError


@operation
def register_task_definition(account: Account, request: Doc) -> Doc:
    if not request["containerDefinitions"]:
        raise AwsError("ClientException", "Container list cannot be empty.")
    if "FARGATE" in request.get("requiresCompatibilities", ()):
        if request.get("networkMode") != "awsvpc":
            raise AwsError("ClientException", "Fargate only supports network mode 'awsvpc'.")
        for size in ("cpu", "memory"):
            if size not in request:
                raise AwsError("ClientException", f"Fargate requires that '{size}' be defined at the task level.")
    tags = requested_tags(request)
    revision = len(_family(account, request["family"])) + 1
    arn = account.arn("ecs", f"task-definition/{request['family']}:{revision}")
    doc = {
        "taskDefinitionArn": arn,
        "revision": revision,
        "volumes": [],
        "placementConstraints": [],
        "compatibilities": sorted({"EC2", *request.get("requiresCompatibilities", ())}),
        "registeredAt": account.timestamp(),
        "_tags": tags,
        **request,
    }
    account.enter(account.add(TASK_DEFINITION, arn, doc), "ACTIVE")
    return {"taskDefinition": public(doc), "tags": tag_list(doc)}


@operation
def describe_task_definition(account: Account, request: Doc) -> Doc:
    doc = account.read(_lookup(account, request["taskDefinition"]))
    if doc is None:
        raise AwsError("ClientException", "Unable to describe task definition.")
    return {"taskDefinition": public(doc), "tags": shown(doc, request)["tags"]}


@operation
def deregister_task_definition(account: Account, request: Doc) -> Doc:
    name = request["taskDefinition"]
    record = _lookup(account, name) if ":" in last_part(name) else None
    if record is None:
        raise AwsError("ClientException", "The specified task definition does not exist.")
    account.write(record)["deregisteredAt"] = account.timestamp()
    account.enter(record, "INACTIVE")
    return {"taskDefinition": public(record.doc)}


@operation
def list_task_definitions(account: Account, request: Doc) -> Doc:
    docs = [
        doc
        for doc in account.read_all(TASK_DEFINITION)
        if doc["status"] == request.get("status", "ACTIVE") and request.get("familyPrefix") in (None, doc["family"])
    ]
    docs.sort(key=lambda doc: (doc["family"], doc["revision"]), reverse=request.get("sort") == "DESC")
    return listing("taskDefinitionArns", [doc["taskDefinitionArn"] for doc in docs], request)


def active_definition(account: Account, name: str) -> Record:
    record = _lookup(account, name)
    if record is None:
        raise AwsError("ClientException", "TaskDefinition not found.")
    if record["status"] != "ACTIVE":
        raise AwsError("ClientException", "TaskDefinition is inactive")
    return record


def _family(account: Account, family: str) -> list[Record]:
    return [record for record in account.tables[TASK_DEFINITION].values() if record["family"] == family]


def _lookup(account: Account, name: str) -> Record | None:
    name = last_part(name)
    if ":" in name:
        return account.tables[TASK_DEFINITION].get(account.arn("ecs", f"task-definition/{name}"))
    return next((record for record in reversed(_family(account, name)) if record["status"] == "ACTIVE"), None)
