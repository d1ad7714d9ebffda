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
    ServiceResourceTypes,
    StubWithArnAsRef,
    TaggableResource,
)
from cdk_settle_testing.emulator_services import EmulatorServices

CUSTOM_RESOURCE_TYPE_PREFIX = "Custom::Settle"

_RESOURCE_TYPE_MODULES = (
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
_BUILTIN_RESOURCE_TYPES: list[ServiceResourceTypes] = [
    ServiceResourceTypes(
        always_emulated={NESTED_STACK_TYPE: TaggableResource}
    ),  # TaggableResource only passes the parent stack's tags to the nested stack.
    *(module.RESOURCE_TYPES for module in _RESOURCE_TYPE_MODULES),
]


def class_for_resource_type(emulator: EmulatorServices, type_name: str) -> type[NativeResource]:
    for types in _all_resource_types(emulator):
        if found := types.always_emulated.get(type_name) or (
            emulator.all_native_types and types.emulated_only_if_all_types_enabled.get(type_name)
        ):
            return found
    return stub_class_for_resource_type(emulator, type_name)


def stub_class_for_resource_type(emulator: EmulatorServices, type_name: str) -> type[NativeResource]:
    has_arn = any(type_name.startswith(types.type_prefixes_whose_ref_is_arn) for types in _all_resource_types(emulator))
    return StubWithArnAsRef if has_arn else NativeResource


def is_custom_resource_type(emulator: EmulatorServices, type_name: str) -> bool:
    """Return whether the type is a custom resource that is run. `make_handler` runs only cdk-settle's types."""
    if not emulator.runs_deployed_code:
        return type_name.startswith(CUSTOM_RESOURCE_TYPE_PREFIX)
    custom = type_name.startswith(("Custom::", "AWS::CloudFormation::CustomResource"))
    return custom and not any(
        type_name in types.emulated_only_if_all_types_enabled for types in _all_resource_types(emulator)
    )


def _all_resource_types(emulator: EmulatorServices) -> list[ServiceResourceTypes]:
    return [*_BUILTIN_RESOURCE_TYPES, *(service.resource_types for service in emulator.cloud.services.values())]
