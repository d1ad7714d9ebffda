"""CloudFormation's read operations, which answer from the stacks of a `World`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cdk_settle_testing.cloudformation.records import Event, Json, Resource
from cdk_settle_testing.cloudformation.sources import is_json
from cdk_settle_testing.cloudformation.stack import Stack, WorldWithStacks
from cdk_settle_testing.cloudformation.template import Template
from cdk_settle_testing.errors import AwsError, ResourceFailed

PAGE_SIZE = 100


class ReadOperations:
    def __init__(self, world: WorldWithStacks) -> None:
        self._world = world

    def describe_stacks(self, **params: Any) -> Json:
        stacks = [self._stack(params["StackName"])] if "StackName" in params else self._existing()
        return _page("Stacks", [_describe(stack) for stack in stacks], params)

    def list_stacks(self, **params: Any) -> Json:
        stacks, wanted = [*self._existing(), *self._world.deleted_stacks.values()], params.get("StackStatusFilter")
        return _page("StackSummaries", [_summary(one) for one in stacks if not wanted or one.status in wanted], params)

    def describe_stack_events(self, **params: Any) -> Json:
        """List events, newest first.

        The token counts from the oldest event, so that new events do not shift the pages.
        """
        stack = self._stack(params["StackName"], "Stack [{}] does not exist")
        end = int(params.get("NextToken", len(stack.events)))
        start = max(0, end - PAGE_SIZE)
        page = [
            _stack_id_and_name(stack) | _event(stack, index, stack.events[index])
            for index in reversed(range(start, end))
        ]
        return without_none(StackEvents=page, NextToken=str(start) if start else None)

    def describe_stack_resource(self, **params: Any) -> Json:
        name, logical_id = params["StackName"], params["LogicalResourceId"]
        stack = self._stack(name, "Stack '{}' does not exist")
        resource = stack.resources.get(logical_id) or stack.deleted_resources.get(logical_id)
        if resource is None:
            raise AwsError("ValidationError", f"Resource {logical_id} does not exist for stack {name}")
        metadata = {"Metadata": json.dumps(_metadata(stack, resource))}
        return {"StackResourceDetail": _stack_id_and_name(stack) | _resource(resource) | metadata}

    def describe_stack_resources(self, **params: Any) -> Json:
        """List a stack's resources. A PhysicalResourceId selects the stack that contains that resource."""
        physical_id = params.get("PhysicalResourceId")
        stack = self._stack_with(physical_id) if physical_id else self._stack(params.get("StackName", ""))
        found = [one for one in _resources(stack) if params.get("LogicalResourceId") in (None, one.logical_id)]
        return {
            "StackResources": [_stack_id_and_name(stack) | _resource(one, "Timestamp") for one in found[:PAGE_SIZE]]
        }

    def list_stack_resources(self, **params: Any) -> Json:
        resources = _resources(self._stack(params["StackName"]))
        return _page("StackResourceSummaries", [_resource(one) for one in resources], params)

    def get_template(self, **params: Any) -> Json:
        stack = self._stack(params.get("StackName", ""))
        lags = stack.status == "UPDATE_IN_PROGRESS" and not stack.world.cloud.assumptions.get_template_gives_the_new_one
        return template_body(stack.template if lags else stack.latest_template)

    def list_exports(self, **params: Any) -> Json:
        exports = [
            {"ExportingStackId": stack.stack_id, "Name": name, "Value": value}
            for stack in self._existing()
            for name, value in stack.exports.items()
        ]
        return _page("Exports", exports, params)

    def list_imports(self, **params: Any) -> Json:
        name = params["ExportName"]
        if importers := [stack.name for stack in self._existing() if stack.template and name in stack.template.imports]:
            return _page("Imports", importers, params)
        raise AwsError("ValidationError", f"Export '{name}' is not imported by any stack.")

    def _existing(self) -> list[Stack]:
        return [stack for stack in self._world.stacks.values() if stack.status]

    def _stack_with(self, physical_id: str) -> Stack:
        """Return the stack that contains this physical id. CloudFormation also finds deleted stacks, for 90 days."""
        for stack in (*self._existing(), *self._world.deleted_stacks.values()):
            if any(one.physical_id == physical_id for one in _resources(stack)):
                return stack
        raise AwsError("ValidationError", f"Stack for {physical_id} does not exist")

    def _stack(self, name_or_id: str, missing: str = "Stack with id {} does not exist") -> Stack:
        """Return the stack with this name or id. A deleted stack can be found only by its id."""
        if stack := self._world.find_stack(name_or_id) or self._world.deleted_stacks.get(name_or_id):
            return stack
        raise AwsError("ValidationError", missing.format(name_or_id))


def without_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def timestamp(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def template_body(template: Template | None) -> Json:
    """Return the response of GetTemplate as botocore returns it, with a JSON template already parsed."""
    if template is None:
        return {"TemplateBody": ""}
    return {"TemplateBody": template.text if template.text and not is_json(template.text) else template.body}


def parameters_and_tags(template: Template | None) -> Json:
    """Return the Parameters, Tags and Description of a stack or a change set."""
    if template is None:
        return {"Tags": []}
    parameters = [
        without_none(
            ParameterKey=name,
            ParameterValue="****" if _is_no_echo(template, name) else value,
            ResolvedValue=None if _is_no_echo(template, name) else template.stored_values.get(name),
        )
        for name, value in template.parameters.items()
    ]
    tags = [{"Key": key, "Value": value} for key, value in template.tags.items()]
    return without_none(Parameters=parameters or None, Tags=tags, Description=template.body.get("Description"))


def _is_no_echo(template: Template, parameter: str) -> bool:
    return str(template.body["Parameters"][parameter].get("NoEcho")).lower() == "true"


def _page(field: str, items: Sequence[Any], params: Json) -> Json:
    start = int(params.get("NextToken", 0))
    end = start + PAGE_SIZE
    return {field: items[start:end]} | without_none(NextToken=str(end) if end < len(items) else None)


def _stack_id_and_name(stack: Stack) -> Json:
    return {"StackId": stack.stack_id, "StackName": stack.name}


def _summary(stack: Stack) -> Json:
    return _stack_id_and_name(stack) | without_none(
        StackStatus=stack.status,
        StackStatusReason=stack.reason or None,
        CreationTime=timestamp(stack.created_at),
        LastUpdatedTime=timestamp(stack.updated_at),
        DeletionTime=timestamp(stack.events[-1].time) if stack.status == "DELETE_COMPLETE" else None,
        ParentId=stack.parent and stack.parent.stack_id,
        RootId=stack.parent and stack.root.stack_id,
    )


def _describe(stack: Stack) -> Json:
    outputs = [{"OutputKey": key, "OutputValue": value} for key, value in stack.outputs.items()]
    for output in outputs:
        output.update(without_none(ExportName=stack.export_names.get(output["OutputKey"])))
    own = {"Outputs": outputs, "EnableTerminationProtection": stack.protected}
    return _summary(stack) | parameters_and_tags(stack.latest_template) | own


def _resources(stack: Stack) -> list[Resource]:
    return [resource for _, resource in sorted((stack.deleted_resources | stack.resources).items())]


def _metadata(stack: Stack, resource: Resource) -> Json:
    if stack.template and not stack.busy and not stack.world.cloud.assumptions.metadata_keeps_stack_output:
        written = stack.template.resources.get(resource.logical_id, {}).get("Metadata")
        if "Fn::GetStackOutput" in json.dumps(written):
            with suppress(ResourceFailed):  # The output may no longer exist.
                return dict(stack.template.resolve(written))
    return resource.metadata


def _resource(resource: Resource, time_field: str = "LastUpdatedTimestamp") -> Json:
    return {time_field: timestamp(resource.updated_at)} | without_none(
        LogicalResourceId=resource.logical_id,
        PhysicalResourceId=resource.physical_id or None,
        ResourceType=resource.type,
        ResourceStatus=resource.status,
        ResourceStatusReason=resource.reason or None,
    )


def _event(stack: Stack, index: int, event: Event) -> Json:
    return without_none(
        EventId=f"{stack.stack_id.rpartition('/')[2]}-{index}",
        Timestamp=timestamp(event.cloud_time if stack.world.functions.running else event.time),
        LogicalResourceId=event.logical_id,
        PhysicalResourceId=event.physical_id,
        ResourceType=event.type,
        ResourceStatus=event.status,
        ResourceStatusReason=event.reason or None,
        ResourceProperties=json.dumps(event.properties) if event.properties else None,
    )
