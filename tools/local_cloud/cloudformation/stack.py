"""A view of MiniStack's record of one stack."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

import copy
from dataclasses import dataclass
from typing import Any, Self

from ministack.core.responses import now_iso
from ministack.services import cloudformation
from ministack.services.cloudformation import engine, provisioners, stacks

from local_cloud.server.patching import Json

NESTED_STACK = "AWS::CloudFormation::Stack"


class ResourceFailed(Exception):
    """A create or update failed and may have left something behind, under this id."""

    def __init__(self, reason: str, physical_id: str) -> None:
        super().__init__(reason)
        self.physical_id = physical_id


@dataclass(frozen=True)
class Stack:
    """The live record, or the snapshot of one that MiniStack takes before an update."""

    name: str
    id: str
    record: Json

    @classmethod
    def find(cls, name_or_id: str) -> Self:
        record = cloudformation._stacks.get(name_or_id) or next(
            record for record in cloudformation._stacks.values() if record["StackId"] == name_or_id
        )
        return cls(record["StackName"], record["StackId"], record)

    @property
    def resources(self) -> dict[str, Json]:
        resources: dict[str, Json] = self.record["_resources"]
        return resources

    @property
    def definitions(self) -> dict[str, Json]:
        return dict(self.record["_template"].get("Resources", {}))

    def creation_order(self) -> list[str]:
        return list(engine._topological_sort(self.definitions, self.record["_conditions"]))

    def deletion_order(self) -> list[str]:
        # A stack without resources may have failed because its template has no order.
        ordered = self.creation_order() if self.resources else []
        undeclared = [logical_id for logical_id in self.resources if logical_id not in ordered]
        return [logical_id for logical_id in reversed(ordered + undeclared) if logical_id in self.resources]

    def dependencies(self, logical_id: str) -> set[str]:
        return set(engine._extract_deps(self.definitions.get(logical_id, {}), set(self.resources)))

    def resolve(self, value: Any) -> Any:
        record = self.record
        scope = record["_resolved_params"], record["_conditions"], record["_template"].get("Mappings", {})
        return engine._resolve_refs(copy.deepcopy(value), self.resources, *scope, self.name, self.id)

    def policy(self, logical_id: str, attribute: str) -> str:
        return str(self.resolve(self.definitions.get(logical_id, {}).get(attribute, "Delete")))

    def tagged_properties(self, resource: Json) -> Json:
        """A resource's properties with the stack's tags, where its type takes them."""
        kind, logical_id, tags = resource["ResourceType"], resource["LogicalResourceId"], self.record["Tags"]
        return dict(provisioners._with_stack_tags(kind, resource["Properties"], tags, self.name, self.id, logical_id))

    def set_status(self, status: str, reason: str = "") -> None:
        self.record.update(StackStatus=status, StackStatusReason=reason)
        stacks._add_event(self.id, self.name, self.name, NESTED_STACK, status, reason, self.id)

    def report(self, resource: Json, status: str, reason: str = "") -> None:
        resource.update(ResourceStatus=status, ResourceStatusReason=reason, Timestamp=now_iso())
        logical_id, kind = resource["LogicalResourceId"], resource["ResourceType"]
        stacks._add_event(self.id, self.name, logical_id, kind, status, reason, resource["PhysicalResourceId"])

    def publish_exports(self, exports: Json) -> None:
        for name, export in cloudformation._exports.items():
            if export["StackId"] == self.id:
                del cloudformation._exports[name]
        for name, export in exports.items():
            cloudformation._exports[name] = export


def failure_summary(verb: str, logical_ids: list[str]) -> str:
    return f"The following resource(s) failed to {verb}: [{', '.join(sorted(logical_ids))}]. "
