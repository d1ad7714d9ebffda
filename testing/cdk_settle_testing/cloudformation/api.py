"""CloudFormation's read calls, served from the world's stacks."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from cdk_settle_testing import AwsError
from cdk_settle_testing.cloudformation.records import Json, Resource

if TYPE_CHECKING:
    from cdk_settle_testing.cloudformation.stack import Stack
    from cdk_settle_testing.world import World

PAGE_SIZE = 100


class CloudFormationApi:
    def __init__(self, world: World) -> None:
        self._world = world

    def find(self, name_or_id: str) -> Stack | None:
        return next((stack for stack in self._live() if name_or_id in (stack.name, stack.stack_id)), None)

    def describe_stacks(self, **params: Any) -> Json:
        name = params.get("StackName")
        if name in self._world.deleted_stacks:
            # A deleted stack can still be described, by its id only.
            deleted = {"StackId": name, "StackName": self._world.deleted_stacks[name], "StackStatus": "DELETE_COMPLETE"}
            return {"Stacks": [deleted | {"CreationTime": _time(self._world.now())}]}
        return {"Stacks": [_describe(stack) for stack in ([self._stack(name)] if name else self._live())]}

    def describe_stack_resource(self, **params: Any) -> Json:
        name, logical_id = params["StackName"], params["LogicalResourceId"]
        stack = self._stack(name, "Stack '{}' does not exist")
        if logical_id not in stack.resources:
            raise AwsError("ValidationError", f"Resource {logical_id} does not exist for stack {name}", 400)
        resource = stack.resources[logical_id]
        detail = {"StackName": stack.name, "StackId": stack.stack_id, "Metadata": json.dumps(resource.metadata)}
        return {"StackResourceDetail": _summarize(resource) | detail}

    def list_stack_resources(self, **params: Any) -> Json:
        resources = sorted(self._stack(params["StackName"]).resources.items())
        start = int(params.get("NextToken", 0))
        end = start + PAGE_SIZE
        page = {"StackResourceSummaries": [_summarize(resource) for _, resource in resources[start:end]]}
        return {**page, "NextToken": str(end)} if end < len(resources) else page

    def _live(self) -> list[Stack]:
        return [stack for stack in self._world.stacks.values() if stack.status]

    def _stack(self, name_or_id: str, missing: str = "Stack with id {} does not exist") -> Stack:
        if stack := self.find(name_or_id):
            return stack
        raise AwsError("ValidationError", missing.format(name_or_id), 400)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _describe(stack: Stack) -> Json:
    return {
        "StackId": stack.stack_id,
        "StackName": stack.name,
        "StackStatus": stack.status,
        "CreationTime": _time(stack.created_at),
        **({"LastUpdatedTime": _time(stack.updated_at)} if stack.updated_at else {}),
        "Outputs": [{"OutputKey": key, "OutputValue": value} for key, value in stack.outputs.items()],
        "Tags": [],
    }


def _summarize(resource: Resource) -> Json:
    summary = {
        "LogicalResourceId": resource.logical_id,
        "ResourceType": resource.type,
        "ResourceStatus": resource.status,
        "LastUpdatedTimestamp": _time(resource.updated_at),
    }
    return summary | ({"PhysicalResourceId": resource.physical_id} if resource.physical_id else {})
