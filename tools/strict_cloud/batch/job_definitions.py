"""Batch job definitions."""

import json

from strict_cloud.batch.state import CLIENT, JOB_DEFINITION, check_name, operation, refused
from strict_cloud.paging import page
from strict_cloud.records import Doc, Record, pick
from strict_cloud.tags import with_tags
from strict_cloud.world import World


@operation
def register_job_definition(world: World, request: Doc) -> Doc:
    name = request["jobDefinitionName"]
    check_name(name)
    if not request.keys() & {"containerProperties", "ecsProperties", "eksProperties", "nodeProperties"}:
        raise refused("A job definition needs container, ECS, EKS or node properties.")
    if len(json.dumps(request)) > 24 * 1024:
        raise refused("Job definition size must be less than 24 KiB.")
    revision = len(_revisions(world, name)) + 1
    arn = world.arn("batch", f"job-definition/{name}:{revision}")
    tags = with_tags({}, request.get("tags", {}), CLIENT)
    doc = {"parameters": {}, **request, "jobDefinitionArn": arn, "revision": revision, "tags": tags}
    world.enter(world.add(JOB_DEFINITION, arn, doc), "ACTIVE")
    return pick(doc, "jobDefinitionName", "jobDefinitionArn", "revision")


@operation
def describe_job_definitions(world: World, request: Doc) -> Doc:
    wanted = pick(request, "jobDefinitionName", "status")
    arns = {_arn(world, name) for name in request.get("jobDefinitions", ())}
    found = [
        doc
        for doc in reversed(world.read_all(JOB_DEFINITION))
        if wanted.items() <= doc.items() and (not arns or doc["jobDefinitionArn"] in arns)
    ]
    return page("jobDefinitions", found, request, error=CLIENT)


@operation
def deregister_job_definition(world: World, request: Doc) -> Doc:
    arn = _arn(world, request["jobDefinition"])
    if not (record := world.tables[JOB_DEFINITION].get(arn)):
        raise refused(f"{arn} does not exist")
    world.write(record)
    world.enter(record, "INACTIVE")
    return {}


def active_definition(world: World, name: str) -> Record:
    """By ARN, by name and revision, or the latest of that name."""
    exact = world.tables[JOB_DEFINITION].get(_arn(world, name))
    for record in [exact] if exact else reversed(_revisions(world, name.rpartition("/")[2])):
        if record["status"] == "ACTIVE":
            return record
    raise refused(f"JobDefinition {name} does not exist or is not active.")


def _arn(world: World, name: str) -> str:
    return name if name.startswith("arn:") else world.arn("batch", f"job-definition/{name}")


def _revisions(world: World, name: str) -> list[Record]:
    return [record for record in world.tables[JOB_DEFINITION].values() if record["jobDefinitionName"] == name]
