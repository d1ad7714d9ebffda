"""Tags on any Batch resource."""

from strict_cloud.batch.state import CLIENT, ENVIRONMENT, JOB, JOB_DEFINITION, QUEUE, living, operation, refused
from strict_cloud.records import Doc, Record
from strict_cloud.tags import with_tags, without_tags
from strict_cloud.world import World


@operation
def tag_resource(world: World, request: Doc) -> Doc:
    record = _resource(world, request["resourceArn"])
    if not request["tags"]:
        raise refused("tags must have at least one entry.")
    tags = with_tags(record["tags"], request["tags"], CLIENT)
    world.write(record)["tags"] = tags
    return {}


@operation
def untag_resource(world: World, request: Doc) -> Doc:
    record = _resource(world, request["resourceArn"])
    if len(request["tagKeys"]) > 50:
        raise refused("tagKeys can have at most 50 items.")
    tags = without_tags(record["tags"], request["tagKeys"], CLIENT)
    world.write(record)["tags"] = tags
    return {}


@operation
def list_tags_for_resource(world: World, request: Doc) -> Doc:
    doc = world.read(_resource(world, request["resourceArn"]))
    return {"tags": doc["tags"] if doc else {}}


def _resource(world: World, arn: str) -> Record:
    jobs = {job["jobArn"]: job for job in world.tables[JOB].values()}
    for by_arn in (living(world, ENVIRONMENT), living(world, QUEUE), world.tables[JOB_DEFINITION], jobs):
        if arn in by_arn:
            return by_arn[arn]
    raise refused(f"{arn} does not exist")
