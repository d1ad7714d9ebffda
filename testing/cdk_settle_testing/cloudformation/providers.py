"""Creates, updates or deletes one resource, through either its custom resource provider or its native type."""

from __future__ import annotations

from cdk_settle_testing.cloudformation import native_provider
from cdk_settle_testing.cloudformation.records import Json, Resource, Result
from cdk_settle_testing.cloudformation.resource_types.catalog import is_custom
from cdk_settle_testing.cloudformation.stack_state import StackState
from cdk_settle_testing.cloudformation.template import stringify
from cdk_settle_testing.core.scheduler import Process, Signal
from cdk_settle_testing.errors import ResourceFailed


class ResourceProviders:
    """Each method stores in `resource` the physical id that CloudFormation would know, even if the method fails."""

    def __init__(self, stack: StackState, result: Result) -> None:
        self._stack = stack
        self._world = stack.world
        self._result = result

    def apply(self, resource: Resource, old: Resource | None, cancel: Signal) -> Process[None]:
        """Create the resource, or update it from `old`."""
        if self._world.placeholders:
            self._world.placeholders.create_imported_resources(resource)
        if not is_custom(self._world, resource.type):
            yield self._world.native_seconds
            yield from native_provider.apply(self._stack, resource, old)
        elif old is None:
            yield from self._request("Create", resource, {}, cancel)
        else:
            fields = {"PhysicalResourceId": old.physical_id, "OldResourceProperties": old.properties}
            yield from self._request("Update", resource, fields, cancel)

    def replaces(self, resource: Resource, old: Resource) -> bool:
        """Return whether the update is known to replace the resource. For a custom resource that is never known."""
        return native_provider.replaces(self._stack, resource, old)

    def delete(self, resource: Resource) -> Process[None]:
        if not resource.physical_id:
            return
        if is_custom(self._world, resource.type):
            yield from self._request("Delete", resource, {"PhysicalResourceId": resource.physical_id}, Signal())
        else:
            yield self._world.native_seconds
            yield from native_provider.delete(self._stack, resource)

    def _request(self, kind: str, resource: Resource, fields: Json, cancel: Signal) -> Process[None]:
        request = self._world.protocol.send(
            {
                "RequestType": kind,
                "StackId": self._result.stack_id,
                "LogicalResourceId": resource.logical_id,
                "ResourceType": resource.type,
                "ResourceProperties": resource.properties,
                **fields,
            }
        )
        self._result.requests.append(request)
        yield from self._world.protocol.wait(request, cancel)
        if request.cancelled or request.rejection or request.response is None:
            resource.physical_id = resource.physical_id or self._stack.generate_name(resource.logical_id)
            cancelled = f"Resource {'creation' if kind == 'Create' else 'update'} cancelled"
            raise ResourceFailed(request.rejection or cancelled)
        resource.physical_id = request.response["PhysicalResourceId"]
        if request.status == "FAILED":
            reason = request.response["Reason"]
            quoted = f"Message returned: {reason} (RequestId: {request.event['RequestId']})"
            raise ResourceFailed(reason, f"Received response status [FAILED] from custom resource. {quoted}")
        resource.attributes = stringify(request.response.get("Data") or {})
