"""The default behaviour of a native resource: a record with a plausible id and attributes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from cdk_settle_testing.cloudformation.records import Json, Resource
from cdk_settle_testing.core.scheduler import Process
from cdk_settle_testing.errors import ResourceFailed

if TYPE_CHECKING:
    from cdk_settle_testing.cloudformation.stack import Stack

POLL_SECONDS = 5.0
POLLS = 360
REF_IS_ARN = ("AWS::ECS::TaskDefinition", "AWS::ECS::Service", "AWS::Batch::", "AWS::SNS::Topic")


class AnyAttributes(dict[str, Any]):
    """A record has whichever attribute is asked for."""

    def __init__(self, name: str, arn: str) -> None:
        super().__init__(Arn=arn)
        self._name = name

    def __missing__(self, attribute: str) -> str:
        return str(self["Arn"]) if attribute.endswith("Arn") else self._name


class Native:
    create_only: ClassVar[tuple[str, ...] | None] = ()
    """The properties whose change replaces the resource; None for all."""

    def __init__(self, stack: Stack, resource: Resource) -> None:
        self.stack = stack
        self.world = stack.world
        self.resource = resource
        self.properties = resource.properties

    @property
    def id(self) -> str:
        return self.resource.physical_id

    def client(self, service: str) -> Any:
        return self.world.cloud.client(service)

    def name(self, key: str, limit: int = 64) -> str:
        return str(self.properties.get(key) or self.stack.invent_name(self.resource.logical_id, limit))

    def pick(self, *keys: str) -> Json:
        return {key: self.properties[key] for key in keys if key in self.properties}

    def created(self, physical_id: str, **attributes: Any) -> None:
        self.resource.physical_id, self.resource.attributes = physical_id, attributes

    def poll(self, settled: Callable[[], bool]) -> Process[None]:
        for _ in range(POLLS):
            if settled():
                return
            yield POLL_SECONDS
        raise ResourceFailed(f"{self.resource.type} {self.id} did not stabilize")

    def is_replaced_from(self, old: Json) -> bool:
        keys = old.keys() | self.properties.keys() if self.create_only is None else self.create_only
        return any(old.get(key) != self.properties.get(key) for key in keys)

    def create(self) -> None:
        parts = self.resource.type.split("::")
        service, kind = parts[1].lower(), parts[-1]
        name = self.name(f"{kind}Name", 63)
        if kind == "Bucket":
            name = name.lower()
            arn = f"arn:{self.world.partition}:s3:::{name}"
        elif kind == "LogGroup":
            arn = self.world.arn(service, f"log-group:{name}:*")
        else:
            name = self.world.new_uuid() if kind == "Key" else name
            arn = self.world.arn(service, f"{'namespace' if kind.endswith('Namespace') else kind.lower()}/{name}")
        self.resource.physical_id = arn if self.resource.type.startswith(REF_IS_ARN) else name
        self.resource.attributes = AnyAttributes(name, arn)

    def update(self, old: Json) -> None:
        """A record has nothing to change."""

    def prepare_delete(self) -> Process[None]:
        yield from ()

    def delete(self) -> None:
        """A record has nothing to remove."""

    def settle(self) -> Process[None]:
        """Wait for the service to finish the last change."""
        yield from ()


def lower_camel(value: Any) -> Any:
    """Template properties as the ECS and Batch APIs spell them."""
    if isinstance(value, dict):
        return {key[0].lower() + key[1:]: lower_camel(item) for key, item in value.items()}
    return [lower_camel(item) for item in value] if isinstance(value, list) else value
