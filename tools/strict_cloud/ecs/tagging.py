"""Tags on any ECS resource."""

from strict_cloud.ecs.state import (
    CLUSTER,
    INSTANCE,
    INVALID,
    PROVIDER,
    SERVICE,
    TASK,
    TASK_DEFINITION,
    invalid,
    operation,
    requested_tags,
    tag_list,
)
from strict_cloud.errors import AwsError
from strict_cloud.records import Doc, Record
from strict_cloud.tags import with_tags, without_tags
from strict_cloud.world import World


@operation
def tag_resource(world: World, request: Doc) -> Doc:
    record = _resource(world, request["resourceArn"])
    if not request["tags"]:
        raise invalid("Tags can not be empty.")
    tags = with_tags(record["_tags"], requested_tags(request), INVALID)
    world.write(record)["_tags"] = tags
    return {}


@operation
def untag_resource(world: World, request: Doc) -> Doc:
    record = _resource(world, request["resourceArn"])
    if not request["tagKeys"]:
        raise invalid("Tag keys can not be empty.")
    tags = without_tags(record["_tags"], request["tagKeys"], INVALID)
    world.write(record)["_tags"] = tags
    return {}


@operation
def list_tags_for_resource(world: World, request: Doc) -> Doc:
    doc = world.read(_resource(world, request["resourceArn"]))
    return {"tags": tag_list(doc) if doc else []}


def _resource(world: World, arn: str) -> Record:
    if not arn.startswith("arn:"):
        raise invalid(f"The ARN {arn} is not valid.")
    for kind in (CLUSTER, SERVICE, TASK, TASK_DEFINITION, PROVIDER, INSTANCE):
        if record := world.tables[kind].get(arn):
            if record["status"] in ("INACTIVE", "STOPPED"):
                raise invalid(f"The specified {kind.removeprefix('ecs ')} is inactive.")
            return record
    if ":cluster/" in arn:
        raise AwsError("ClusterNotFoundException", "Cluster not found.")
    raise AwsError("ResourceNotFoundException", "The specified resource could not be found.")
