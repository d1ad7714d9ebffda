"""Generates placeholders for the values and resources that a template needs and the account lacks, and lists them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation.records import Resource
from cdk_settle_testing.iam.access import Access
from cdk_settle_testing.placeholders import places
from cdk_settle_testing.placeholders.imports import Imports


@dataclass(frozen=True)
class Invention:
    type: str
    name: str
    reason: str


class Placeholders:
    def __init__(self, cloud: Cloud, access: Access) -> None:
        self.gaps: dict[str, str] = {}
        """This maps a physical id to the reason why the test cloud could not create that resource as declared."""
        self._cloud = cloud
        self._inventions: dict[str, Invention] = {}
        """Each key is the text that appears in the JSON of a resource's properties if the resource uses the
        placeholder.
        """
        self._prefixes: dict[str, str] = {}
        self._stems: dict[str, str] = {}
        self._imports = Imports(cloud, access)

    def expect(self, template: Mapping[str, Any]) -> None:
        """Record which exports and parameters the template uses as ids or ARNs, so that their placeholders have that
        form.
        """
        prefixes = {places.VPC: "vpc-", places.SUBNET: "subnet-", places.GROUP: "sg-"}
        arns = {
            places.ROLE: self._cloud.arn("iam", "role/placeholder-"),
            places.PROFILE: self._cloud.arn("iam", "instance-profile/placeholder-"),
        }
        parameters = template.get("Parameters", {})
        for parameter in parameters.values():
            if "Image::Id" in parameter["Type"]:
                self._prefixes[parameter.get("Default")] = "ami-"
        for resource in template.get("Resources", {}).values():
            # IAM's own resource types take a role's name, and not its ARN.
            due = prefixes if resource["Type"].startswith("AWS::IAM::") else prefixes | arns
            for type_name, expression in places.named_by(resource["Type"], resource.get("Properties")):
                if type_name in due and (source := _source_of(expression, parameters)):
                    self._prefixes[source] = due[type_name]

    def invent(self, type_name: str, name: str, reason: str) -> str:
        """Return a placeholder value.

        The same name always gets the same value, so that a second deploy changes nothing.
        """
        digest = hashlib.sha256(name.encode()).hexdigest()
        if stem := next((stem for stem in self._stems.values() if stem in name), None):
            return stem + digest[:4]  # The name refers to part of a placeholder, such as an item of a list.
        stem = self._stems.setdefault(name, self._prefixes.get(name, "placeholder-") + digest[:13])
        self._inventions[stem] = Invention(type_name, name, reason)
        return f"{stem}0000"

    def supply_imports(self, resource: Resource) -> None:
        """Create the network and IAM resources that the resource refers to, unless the account has or once had them."""
        for type_name, name in self._imports.supply(resource):
            if not name.startswith(tuple(self._stems.values())):  # Report the missing export or parameter only once.
                self._inventions.setdefault(json.dumps(name), Invention(type_name, name, "No stack made it."))

    def inventions_in(self, properties: Any) -> list[Invention]:
        text = json.dumps(properties)
        return [invention for value, invention in self._inventions.items() if value in text]

    def is_built_on_one(self, resource: Resource, others: Iterable[Resource]) -> bool:
        """Return whether the resource's properties contain a placeholder value, or the id of a stub resource."""
        text = json.dumps(resource.properties)
        records = (re.escape(one.physical_id) for one in others if one.is_record and one is not resource)
        names_a_record = any(re.search(rf'["/:]{record}["/:]', text) for record in records)
        return names_a_record or bool(self.inventions_in(resource.properties))


def _source_of(expression: Any, parameters: Mapping[str, Any]) -> str | None:
    """Return the name of the export or SSM parameter that the expression reads, in whole or in part."""
    match expression:
        case {"Fn::Select": [_, whole]} | {"Fn::Split": [",", whole]}:
            return _source_of(whole, parameters)
        case {"Fn::ImportValue": str(name)}:
            return name
        case {"Ref": str(name)} if name in parameters:
            return str(parameters[name].get("Default"))
        case str() if expression.startswith("{{resolve:ssm:"):
            return expression.removeprefix("{{resolve:ssm:").removesuffix("}}")
    return None
