"""The plan for a resource that is not ours. Only paths are reported: any value of such a resource may be a secret."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from cdk_settle_handlers.deployed.difference import Difference
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.types import Values

from .expressions import changed_paths
from .model import Action, Entry

POLICIES = ("DeletionPolicy", "UpdateReplacePolicy")
RETAINING = ("Retain", "RetainExceptOnCreate")

# Common changes that CloudFormation's reference lists as needing no replacement. Any other change may bring a new id.
# Without these, a new tag on the stack would put every cluster that uses its network or roles in doubt.
_IN_PLACE = {
    r"AWS::(EC2::(VPC|Subnet|SecurityGroup|RouteTable|InternetGateway|NatGateway|EIP)|IAM::Role)": {"Tags"},
    r"AWS::(S3::Bucket|KMS::Key|Logs::LogGroup|Lambda::Function|StepFunctions::StateMachine)": {"Tags"},
    r"AWS::EC2::SecurityGroup": {"SecurityGroupIngress", "SecurityGroupEgress"},
    r"AWS::IAM::Role": {"AssumeRolePolicyDocument", "Description", "ManagedPolicyArns", "Policies"},
    r"AWS::Lambda::Function": {"Code", "Description", "Environment", "MemorySize", "Runtime", "Timeout"},
    r"AWS::StepFunctions::StateMachine": {"DefinitionString"},
}

# Types whose id is generated, unless this property fixes it. Other types may answer with anything.
_NAMED_BY = {
    "AWS::EC2::LaunchTemplate": None,
    "AWS::EC2::SecurityGroup": None,
    "AWS::EC2::Subnet": None,
    "AWS::IAM::InstanceProfile": "InstanceProfileName",
    "AWS::IAM::Role": "RoleName",
    "AWS::S3::Bucket": "BucketName",
}
_IDENTIFYING = (None, "Arn", "GroupId", "LaunchTemplateId", "SubnetId")


def differences(before: Values, after: Values) -> list[Difference]:
    return [Difference(path, hidden=True, unknown=unknown) for path, unknown in changed_paths(before, after)]


def update(address: str, type_name: str, physical_id: str | None, changed: Sequence[Difference]) -> list[Entry]:
    action = Action.MAY_UPDATE if all(one.unknown for one in changed) else Action.UPDATE
    return [Entry(address, type_name, action, physical_id, list(changed))] if changed else []


def keeps_its_identity(type_name: str, changed: Iterable[Difference]) -> bool:
    harmless = {name for types, names in _IN_PLACE.items() if re.fullmatch(types, type_name) for name in names}
    return harmless.issuperset(changed_properties(changed))


def changed_properties(changed: Iterable[Difference]) -> list[str]:
    names = dict.fromkeys(re.split(r"[.\[]", one.path)[0] for one in changed)
    return [name for name in names if name not in POLICIES]


def outlasts_an_update(attribute: str | None) -> bool:
    """Whether it stays the same as long as the resource is not replaced. None stands for the Ref."""
    return attribute is None or (attribute.endswith(("Arn", "Id")) and not re.search("Version|Revision", attribute))


def generated_attributes(type_name: str, properties: Values) -> Sequence[str | None]:
    """Those in which a new resource differs from every existing one. None stands for its Ref."""
    tables = (_NAMED_BY, *(kind.types_with_generated_ids for kind in KINDS.values()))
    is_generated = any(type_name in table and table[type_name] not in properties for table in tables)
    return _IDENTIFYING if is_generated else ()
