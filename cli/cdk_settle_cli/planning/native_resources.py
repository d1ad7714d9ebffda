"""Plans changes to native CloudFormation resources. Only property paths are shown, since any value may be secret."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from cdk_settle_handlers.deployed.difference import PropertyDifference
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.types import ValuesByName

from .expressions import changed_property_paths
from .model import PlanAction, PlanEntry

REMOVAL_POLICY_ATTRIBUTES = ("DeletionPolicy", "UpdateReplacePolicy")
RETAINING_DELETION_POLICIES = ("Retain", "RetainExceptOnCreate")

# CloudFormation's reference says that these properties change without replacement. Any other change may give a new id.
# Without this table of in-place properties, a new stack tag would show many resources as "may replace".
_PROPERTIES_UPDATABLE_IN_PLACE = {
    r"AWS::(EC2::(VPC|Subnet|SecurityGroup|RouteTable|InternetGateway|NatGateway|EIP)|IAM::Role)": {"Tags"},
    r"AWS::(S3::Bucket|KMS::Key|Logs::LogGroup|Lambda::Function|StepFunctions::StateMachine)": {"Tags"},
    r"AWS::EC2::SecurityGroup": {"SecurityGroupIngress", "SecurityGroupEgress"},
    r"AWS::IAM::Role": {"AssumeRolePolicyDocument", "Description", "ManagedPolicyArns", "Policies"},
    r"AWS::Lambda::Function": {"Code", "Description", "Environment", "MemorySize", "Runtime", "Timeout"},
    r"AWS::StepFunctions::StateMachine": {"DefinitionString"},
}

# These types get a generated id, unless the given property sets it.
_TYPES_WITH_GENERATED_IDS = {
    "AWS::EC2::LaunchTemplate": None,
    "AWS::EC2::SecurityGroup": None,
    "AWS::EC2::Subnet": None,
    "AWS::IAM::InstanceProfile": "InstanceProfileName",
    "AWS::IAM::Role": "RoleName",
    "AWS::S3::Bucket": "BucketName",
}
_RESOURCE_ID_ATTRIBUTES = (None, "Arn", "GroupId", "LaunchTemplateId", "SubnetId")


def property_differences(before: ValuesByName, after: ValuesByName) -> list[PropertyDifference]:
    return [
        PropertyDifference(path, hidden=True, unknown=unknown)
        for path, unknown in changed_property_paths(before, after)
    ]


def plan_entries_for_update(
    address: str, type_name: str, physical_id: str | None, changed: Sequence[PropertyDifference]
) -> list[PlanEntry]:
    action = PlanAction.MAY_UPDATE if all(one.unknown for one in changed) else PlanAction.UPDATE
    return [PlanEntry(address, type_name, action, physical_id, list(changed))] if changed else []


def update_keeps_physical_id(type_name: str, changed: Iterable[PropertyDifference]) -> bool:
    harmless = {
        name
        for types, names in _PROPERTIES_UPDATABLE_IN_PLACE.items()
        if re.fullmatch(types, type_name)
        for name in names
    }
    return harmless.issuperset(changed_property_names(changed))


def changed_property_names(changed: Iterable[PropertyDifference]) -> list[str]:
    names = dict.fromkeys(re.split(r"[.\[]", one.path)[0] for one in changed)
    return [name for name in names if name not in REMOVAL_POLICY_ATTRIBUTES]


def attribute_survives_update(attribute: str | None) -> bool:
    """Whether the attribute keeps its value unless the resource is replaced. None stands for the Ref."""
    return attribute is None or (attribute.endswith(("Arn", "Id")) and not re.search("Version|Revision", attribute))


def attributes_generated_on_create(type_name: str, properties: ValuesByName) -> Sequence[str | None]:
    """The attributes whose values are unique to a newly created resource. None stands for the Ref."""
    tables = (_TYPES_WITH_GENERATED_IDS, *(kind.types_with_generated_ids for kind in KINDS.values()))
    is_generated = any(type_name in table and table[type_name] not in properties for table in tables)
    return _RESOURCE_ID_ATTRIBUTES if is_generated else ()
