"""Finds the properties in which a resource refers to a network or IAM resource."""

from collections.abc import Iterable, Iterator
from typing import Any

from cdk_settle_testing.service import PlaceholderResourceType

VPC_TYPE, SUBNET_TYPE, SECURITY_GROUP_TYPE = "AWS::EC2::VPC", "AWS::EC2::Subnet", "AWS::EC2::SecurityGroup"
IAM_ROLE_TYPE, INSTANCE_PROFILE_TYPE, MANAGED_POLICY_TYPE = (
    "AWS::IAM::Role",
    "AWS::IAM::InstanceProfile",
    "AWS::IAM::ManagedPolicy",
)
LAUNCH_TEMPLATE_TYPE = "AWS::EC2::LaunchTemplate"

# These tables map a resource type to the suffixes of the property names that refer to a resource of that type.
_PROPERTY_SUFFIXES_NAMING_NETWORK_RESOURCES = {
    VPC_TYPE: ("VpcId",),
    SUBNET_TYPE: ("Subnets", "SubnetId", "SubnetIds", "VPCZoneIdentifier"),
    SECURITY_GROUP_TYPE: ("SecurityGroup", "SecurityGroups", "SecurityGroupId", "SecurityGroupIds"),
}
_CUSTOM_RESOURCE_PROPERTY_SUFFIXES_BY_REFERENCED_TYPE = {
    IAM_ROLE_TYPE: ("ServiceRole", "FleetRole", "ScalingRole", "InfrastructureRole", "ExecutionRole"),
    INSTANCE_PROFILE_TYPE: ("InstanceProfile",),
    LAUNCH_TEMPLATE_TYPE: ("LaunchTemplate.Id", "LaunchTemplate.Name"),
}
_REFERENCE_PROPERTY_SUFFIXES_BY_RESOURCE_TYPE: dict[str, dict[str, tuple[str, ...]]] = {
    "AWS::EC2::SecurityGroupIngress": {SECURITY_GROUP_TYPE: ("GroupId",)},
    "AWS::EC2::SecurityGroupEgress": {SECURITY_GROUP_TYPE: ("GroupId",)},
    "AWS::IAM::Policy": {IAM_ROLE_TYPE: ("Roles",)},
    "AWS::IAM::RolePolicy": {IAM_ROLE_TYPE: ("RoleName",)},
    "AWS::Lambda::Function": {IAM_ROLE_TYPE: (".Role",)},
    "AWS::StepFunctions::StateMachine": {IAM_ROLE_TYPE: ("RoleArn",)},
    MANAGED_POLICY_TYPE: {IAM_ROLE_TYPE: ("Roles",)},
    INSTANCE_PROFILE_TYPE: {IAM_ROLE_TYPE: ("Roles",)},
    IAM_ROLE_TYPE: {MANAGED_POLICY_TYPE: ("ManagedPolicyArns", "PermissionsBoundary")},
}
_PROPERTIES_NOT_SEARCHED_FOR_RESOURCE_IDS = ("Tags", "Configurations", "Environment", "Document")


def find_referenced_resources(
    resource_type: str, properties: Any, of_services: Iterable[PlaceholderResourceType] = ()
) -> Iterator[tuple[str, Any]]:
    """Yield the type and name of each network or IAM resource referred to, with VPCs before their subnets."""
    of_custom = _CUSTOM_RESOURCE_PROPERTY_SUFFIXES_BY_REFERENCED_TYPE | {
        one.name: one.referring_property_name_suffixes for one in of_services
    }
    own = (
        of_custom
        if resource_type.startswith("Custom::Settle")
        else _REFERENCE_PROPERTY_SUFFIXES_BY_RESOURCE_TYPE.get(resource_type, {})
    )
    leaves = [(path, leaf) for path, leaf in _flatten_property_values(properties) if leaf not in ("", "true", "false")]
    for type_name, endings in (*_PROPERTY_SUFFIXES_NAMING_NETWORK_RESOURCES.items(), *own.items()):
        yield from ((type_name, leaf) for path, leaf in leaves if path.endswith(endings))


def _flatten_property_values(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _flatten_property_values(item, path)
    elif not isinstance(value, dict) or any(key == "Ref" or key.startswith("Fn::") for key in value):
        yield path, value
    elif not path.endswith(_PROPERTIES_NOT_SEARCHED_FOR_RESOURCE_IDS):
        for key, item in value.items():
            yield from _flatten_property_values(item, f"{path}.{key}")
