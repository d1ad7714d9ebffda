"""Finds the class that implements a CloudFormation resource type."""

from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE
from cdk_settle_testing.cloudformation.resource_types import (
    cdk_helpers,
    ec2,
    iam,
    load_balancing,
    monitoring,
    scaling,
    security_groups,
    serverless,
    service_discovery,
    storage,
)
from cdk_settle_testing.cloudformation.resource_types.base import (
    NativeResource,
    ResourceTypes,
    StubWithArnAsRef,
    TaggableResource,
)
from cdk_settle_testing.world_services import WorldServices

CUSTOM_PREFIX = "Custom::Settle"

_MODULES = (
    cdk_helpers,
    ec2,
    iam,
    load_balancing,
    monitoring,
    scaling,
    security_groups,
    serverless,
    service_discovery,
    storage,
)
_SUPPORTING_TYPES: list[ResourceTypes] = [
    ResourceTypes(
        always={NESTED_STACK_TYPE: TaggableResource}
    ),  # The class only passes the stack's tags to the nested stack.
    *(module.RESOURCE_TYPES for module in _MODULES),
]


def native_class(world: WorldServices, type_name: str) -> type[NativeResource]:
    for types in _all_types(world):
        if found := types.always.get(type_name) or (
            world.all_native_types and types.with_all_native_types.get(type_name)
        ):
            return found
    return stub_class(world, type_name)


def stub_class(world: WorldServices, type_name: str) -> type[NativeResource]:
    has_arn = any(type_name.startswith(types.with_arn_as_ref) for types in _all_types(world))
    return StubWithArnAsRef if has_arn else NativeResource


def is_custom(world: WorldServices, type_name: str) -> bool:
    """Return whether a Lambda function provides the type. With `make_handler`, only cdk-settle's provider runs."""
    if not world.runs_deployed_code:
        return type_name.startswith(CUSTOM_PREFIX)
    custom = type_name.startswith(("Custom::", "AWS::CloudFormation::CustomResource"))
    return custom and not any(type_name in types.with_all_native_types for types in _all_types(world))


def _all_types(world: WorldServices) -> list[ResourceTypes]:
    return [*_SUPPORTING_TYPES, *(service.resource_types for service in world.cloud.services.values())]
