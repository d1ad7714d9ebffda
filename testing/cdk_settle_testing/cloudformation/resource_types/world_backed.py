"""The base class of the resource types that a `World` runs itself, such as roles and functions."""

from cdk_settle_testing.cloudformation.resource_types.base import NativeResource
from cdk_settle_testing.world_services import WorldServices


class WorldBacked(NativeResource):
    world: WorldServices
