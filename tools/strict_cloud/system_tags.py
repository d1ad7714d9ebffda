"""The tags that CloudFormation puts on its resources. No public API accepts their prefix."""

from strict_cloud.batch.state import ENVIRONMENT
from strict_cloud.ecs.state import CLUSTER
from strict_cloud.tags import Tags
from strict_cloud.world import World

PREFIX = "aws:cloudformation:"


def tag_as_cloudformation(world: World, arn: str, tags: Tags) -> None:
    """Tag an ECS cluster or a Batch compute environment."""
    if others := [key for key in tags if not key.startswith(PREFIX)]:
        raise ValueError(f"{others} do not start with {PREFIX}: set them through the service's API")
    kind, field = (CLUSTER, "_tags") if ":ecs:" in arn else (ENVIRONMENT, "tags")
    with world.turn():
        doc = world.write(world.find(arn, kind))
        doc[field] = {**doc[field], **tags}
