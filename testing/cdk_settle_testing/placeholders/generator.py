"""Makes up the values and resources that a template needs and the emulated account lacks, and lists them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation.records import StackResource
from cdk_settle_testing.iam.access import IamAuthorizer
from cdk_settle_testing.placeholders import references
from cdk_settle_testing.placeholders.imports import ImportedResourceCreator


@dataclass(frozen=True)
class GeneratedPlaceholder:
    type: str
    name: str
    reason: str


class Placeholders:
    def __init__(self, cloud: Cloud, access: IamAuthorizer) -> None:
        self.not_emulated_reasons: dict[str, str] = {}
        """This maps a physical id to the reason why the test cloud could not create that resource as declared."""
        self._cloud = cloud
        self._entries: dict[str, GeneratedPlaceholder] = {}
        """The made-up values and resources, each keyed by the text that identifies it in a resource's properties."""
        self._prefixes: dict[str, str] = {}
        self._value_prefixes: dict[str, str] = {}
        self._imports = ImportedResourceCreator(cloud, access)

    def record_imports_used_as_ids_or_arns(self, template: Mapping[str, Any]) -> None:
        """Record which exports and parameters a template uses as ids or ARNs, so made-up values get that form."""
        prefixes = {
            references.VPC_TYPE: "vpc-",
            references.SUBNET_TYPE: "subnet-",
            references.SECURITY_GROUP_TYPE: "sg-",
        }
        arns = {
            references.IAM_ROLE_TYPE: self._cloud.arn("iam", "role/placeholder-"),
            references.INSTANCE_PROFILE_TYPE: self._cloud.arn("iam", "instance-profile/placeholder-"),
        }
        parameters = template.get("Parameters", {})
        for parameter in parameters.values():
            if "Image::Id" in parameter["Type"]:
                self._prefixes[parameter.get("Default")] = "ami-"
        for resource in template.get("Resources", {}).values():
            # IAM's own resource types take a role's name, and not its ARN.
            due = prefixes if resource["Type"].startswith("AWS::IAM::") else prefixes | arns
            for type_name, expression in references.find_referenced_resources(
                resource["Type"], resource.get("Properties")
            ):
                if type_name in due and (source := _referenced_export_or_ssm_parameter(expression, parameters)):
                    self._prefixes[source] = due[type_name]

    def generate_value(self, type_name: str, name: str, reason: str) -> str:
        """Return a made-up value for an export or parameter that the account lacks.

        The same name always gets the same value, so that a second deploy changes nothing.
        """
        digest = hashlib.sha256(name.encode()).hexdigest()
        if value_prefix := next(
            (value_prefix for value_prefix in self._value_prefixes.values() if value_prefix in name), None
        ):
            return value_prefix + digest[:4]  # The name refers to part of a made-up value, such as a list item.
        value_prefix = self._value_prefixes.setdefault(name, self._prefixes.get(name, "placeholder-") + digest[:13])
        self._entries[value_prefix] = GeneratedPlaceholder(type_name, name, reason)
        return f"{value_prefix}0000"

    def create_imported_resources(self, resource: StackResource) -> None:
        """Create the network and IAM resources that a stack resource refers to, if the account never had them."""
        for type_name, name in self._imports.create_missing(resource):
            if not name.startswith(
                tuple(self._value_prefixes.values())
            ):  # Report the missing export or parameter only once.
                self._entries.setdefault(json.dumps(name), GeneratedPlaceholder(type_name, name, "No stack made it."))

    def find_in_properties(self, properties: Any) -> list[GeneratedPlaceholder]:
        text = json.dumps(properties)
        return [entry for value, entry in self._entries.items() if value in text]

    def uses_placeholder(self, resource: StackResource, others: Iterable[StackResource]) -> bool:
        """Return whether the resource's properties contain a made-up value, or the id of an unemulated resource."""
        text = json.dumps(resource.properties)
        records = (re.escape(one.physical_id) for one in others if one.is_stub and one is not resource)
        refers_to_stub = any(re.search(rf'["/:]{record}["/:]', text) for record in records)
        return refers_to_stub or bool(self.find_in_properties(resource.properties))


def _referenced_export_or_ssm_parameter(expression: Any, parameters: Mapping[str, Any]) -> str | None:
    """Return the name of the export or SSM parameter that the expression reads, in whole or in part."""
    match expression:
        case {"Fn::Select": [_, whole]} | {"Fn::Split": [",", whole]}:
            return _referenced_export_or_ssm_parameter(whole, parameters)
        case {"Fn::ImportValue": str(name)}:
            return name
        case {"Ref": str(name)} if name in parameters:
            return str(parameters[name].get("Default"))
        case str() if expression.startswith("{{resolve:ssm:"):
            return expression.removeprefix("{{resolve:ssm:").removesuffix("}}")
    return None
