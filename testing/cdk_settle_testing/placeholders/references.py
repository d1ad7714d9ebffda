"""Finds the properties in which a resource refers to a network or IAM resource."""

from collections.abc import Iterable, Iterator
from typing import Any

from cdk_settle_testing.service import PlaceholderResourceType

VPC, SUBNET, GROUP = "AWS::EC2::VPC", "AWS::EC2::Subnet", "AWS::EC2::SecurityGroup"
ROLE, PROFILE, POLICY = "AWS::IAM::Role", "AWS::IAM::InstanceProfile", "AWS::IAM::ManagedPolicy"
TEMPLATE = "AWS::EC2::LaunchTemplate"

# These tables map a resource type to the suffixes of the property names that refer to a resource of that type.
_SUFFIXES_IN_ANY_RESOURCE = {
    VPC: ("VpcId",),
    SUBNET: ("Subnets", "SubnetId", "SubnetIds", "VPCZoneIdentifier"),
    GROUP: ("SecurityGroup", "SecurityGroups", "SecurityGroupId", "SecurityGroupIds"),
}
_SUFFIXES_IN_CUSTOM_RESOURCES = {
    ROLE: ("ServiceRole", "FleetRole", "ScalingRole", "InfrastructureRole", "ExecutionRole"),
    PROFILE: ("InstanceProfile",),
    TEMPLATE: ("LaunchTemplate.Id", "LaunchTemplate.Name"),
}
_SUFFIXES_BY_OWNER_TYPE: dict[str, dict[str, tuple[str, ...]]] = {
    "AWS::EC2::SecurityGroupIngress": {GROUP: ("GroupId",)},
    "AWS::EC2::SecurityGroupEgress": {GROUP: ("GroupId",)},
    "AWS::IAM::Policy": {ROLE: ("Roles",)},
    "AWS::IAM::RolePolicy": {ROLE: ("RoleName",)},
    "AWS::Lambda::Function": {ROLE: (".Role",)},
    "AWS::StepFunctions::StateMachine": {ROLE: ("RoleArn",)},
    POLICY: {ROLE: ("Roles",)},
    PROFILE: {ROLE: ("Roles",)},
    ROLE: {POLICY: ("ManagedPolicyArns", "PermissionsBoundary")},
}
_FREE_FORM_PROPERTIES = ("Tags", "Configurations", "Environment", "Document")


def referenced_resources(
    resource_type: str, properties: Any, of_services: Iterable[PlaceholderResourceType] = ()
) -> Iterator[tuple[str, Any]]:
    """Yield the type and the name or expression of each resource referred to. VPCs come first, as subnets need them."""
    of_custom = _SUFFIXES_IN_CUSTOM_RESOURCES | {one.name: one.property_suffixes for one in of_services}
    own = of_custom if resource_type.startswith("Custom::Settle") else _SUFFIXES_BY_OWNER_TYPE.get(resource_type, {})
    leaves = [(path, leaf) for path, leaf in _leaves(properties) if leaf not in ("", "true", "false")]
    for type_name, endings in (*_SUFFIXES_IN_ANY_RESOURCE.items(), *own.items()):
        yield from ((type_name, leaf) for path, leaf in leaves if path.endswith(endings))


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    elif not isinstance(value, dict) or any(key == "Ref" or key.startswith("Fn::") for key in value):
        yield path, value
    elif not path.endswith(_FREE_FORM_PROPERTIES):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}")
