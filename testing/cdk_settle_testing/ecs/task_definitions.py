"""The ECS operations on task definitions."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, without_internal_fields
from cdk_settle_testing.ecs.state import (
    TASK_DEFINITION_TABLE,
    name_from_arn,
    operation,
    paginated_list_response,
    pop_tags_from_request,
    resource_as_api_response,
    tags_as_key_value_list,
)
from cdk_settle_testing.errors import AwsError


@operation
def register_task_definition(account: Account, request: JsonDict) -> JsonDict:
    if not request["containerDefinitions"]:
        raise AwsError("ClientException", "Container list cannot be empty.")
    if "FARGATE" in request.get("requiresCompatibilities", ()):
        if request.get("networkMode") != "awsvpc":
            raise AwsError("ClientException", "Fargate only supports network mode 'awsvpc'.")
        for size in ("cpu", "memory"):
            if size not in request:
                raise AwsError("ClientException", f"Fargate requires that '{size}' be defined at the task level.")
    tags = pop_tags_from_request(request)
    revision = len(_task_definition_revisions(account, request["family"])) + 1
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
    account.set_status(account.add_record(TASK_DEFINITION_TABLE, arn, doc), "ACTIVE")
    return {"taskDefinition": without_internal_fields(doc), "tags": tags_as_key_value_list(doc)}


@operation
def describe_task_definition(account: Account, request: JsonDict) -> JsonDict:
    doc = account.read_record(_find_task_definition(account, request["taskDefinition"]))
    if doc is None:
        raise AwsError("ClientException", "Unable to describe task definition.")
    return {"taskDefinition": without_internal_fields(doc), "tags": resource_as_api_response(doc, request)["tags"]}


@operation
def deregister_task_definition(account: Account, request: JsonDict) -> JsonDict:
    name = request["taskDefinition"]
    record = _find_task_definition(account, name) if ":" in name_from_arn(name) else None
    if record is None:
        raise AwsError("ClientException", "The specified task definition does not exist.")
    account.edit_record(record)["deregisteredAt"] = account.timestamp()
    account.set_status(record, "INACTIVE")
    return {"taskDefinition": without_internal_fields(record.doc)}


@operation
def list_task_definitions(account: Account, request: JsonDict) -> JsonDict:
    docs = [
        doc
        for doc in account.read_eventually_consistent_records(TASK_DEFINITION_TABLE)
        if doc["status"] == request.get("status", "ACTIVE") and request.get("familyPrefix") in (None, doc["family"])
    ]
    docs.sort(key=lambda doc: (doc["family"], doc["revision"]), reverse=request.get("sort") == "DESC")
    return paginated_list_response("taskDefinitionArns", [doc["taskDefinitionArn"] for doc in docs], request)


def require_active_task_definition(account: Account, name: str) -> ResourceRecord:
    record = _find_task_definition(account, name)
    if record is None:
        raise AwsError("ClientException", "TaskDefinition not found.")
    if record["status"] != "ACTIVE":
        raise AwsError("ClientException", "TaskDefinition is inactive")
    return record


def _task_definition_revisions(account: Account, family: str) -> list[ResourceRecord]:
    return [record for record in account.tables[TASK_DEFINITION_TABLE].values() if record["family"] == family]


def _find_task_definition(account: Account, name: str) -> ResourceRecord | None:
    name = name_from_arn(name)
    if ":" in name:
        return account.tables[TASK_DEFINITION_TABLE].get(account.arn("ecs", f"task-definition/{name}"))
    return next(
        (record for record in reversed(_task_definition_revisions(account, name)) if record["status"] == "ACTIVE"), None
    )
