"""What an EMR cluster needs of its VPC, and does to it."""

from strict_cloud.world import World


def users_of_group(world: World, group_id: str) -> list[str]:
    """The groups and clusters because of which EC2 refuses to delete this security group."""
    return world.neighbours.groups_referring_to(group_id)
