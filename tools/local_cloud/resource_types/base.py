"""What the resource types have in common. Each works through the emulated service's public API."""

import contextlib
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from botocore.exceptions import ClientError
from ministack.core.responses import get_region
from ministack.services.cloudformation import provisioners

from local_cloud.cloudformation.providers import BLOCKING_TYPES
from local_cloud.cloudformation.stack import ResourceFailed
from local_cloud.resource_types.shapes import arguments
from local_cloud.server import connection
from local_cloud.server.patching import Json

# The physical id, and the values of Fn::GetAtt.
Provisioned = tuple[str, Json]

HANDLERS: dict[str, Any] = provisioners._RESOURCE_HANDLERS

_PAUSES = (1, 1, 2, 4, 8, 15, *[30] * 120)


class ResourceType(ABC):
    name: ClassVar[str]
    service: ClassVar[str]
    create_only: ClassVar[tuple[str, ...]] = ()
    # The property that is generated when the template leaves it out.
    name_property: ClassVar[str | None] = None
    # "list" or "map", for a type with a Tags property.
    tag_shape: ClassVar[str | None] = None
    # The attribute that holds the ARN, for a type of the test cloud that carries CloudFormation's own tags.
    tagged_arn: ClassVar[str | None] = None

    @abstractmethod
    def create(self, properties: Json) -> Provisioned: ...

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        """By default the create call is made again. If that gives another id, it is a replacement."""
        return self.create(new)

    def needs_replacement(self, old: Json, new: Json) -> bool:
        """Whether a change outside `create_only` replaces the resource."""
        return False

    @abstractmethod
    def delete(self, physical_id: str, properties: Json) -> None: ...

    @property
    def client(self) -> Any:
        return connection().client(self.service, get_region())

    def call(self, method: str, properties: Json, *, partial: bool = False) -> Any:
        return getattr(self.client, method)(**arguments(self.client, method, properties, partial=partial))

    def wait_until(self, physical_id: str, is_ready: Callable[[], bool]) -> None:
        """Waits on the test cloud's clock."""
        for seconds in _PAUSES:
            if is_ready():
                return
            connection().advance(seconds)
        raise ResourceFailed(
            f"Resource of type {self.name} with identifier {physical_id} did not stabilize.", physical_id
        )

    def register(self) -> None:
        def create(logical_id: str, properties: Json, stack: str) -> Provisioned:
            physical_id, attributes = self.create(self._completed(properties, stack, logical_id))
            if self.tagged_arn:
                own = {
                    key: value for key, value in tags_of(properties).items() if key.startswith("aws:cloudformation:")
                }
                connection().control("POST", "cloudformation-tags", own, arn=attributes[self.tagged_arn])
            return physical_id, attributes

        def update(physical_id: str, old: Json, new: Json, stack: str, logical_id: str) -> Provisioned:
            if self.needs_replacement(old, new):
                if self.name_property in old and old[self.name_property] == new.get(self.name_property):
                    raise ValueError(
                        "CloudFormation cannot update a stack when a custom-named resource requires replacing. "
                        f"Rename {old[self.name_property]} and update the stack again."
                    )
                provisioners._NAME_SEED.set(secrets.token_hex(4))
                return create(logical_id, new, stack)
            return self.update(physical_id, *(self._completed(side, stack, logical_id) for side in (old, new)))

        handlers = {"create": create, "update": update, "update_with_logical_id": True, "delete": self.delete}
        HANDLERS[self.name] = handlers
        provisioners._REPLACING_PROPERTIES[self.name] = self.create_only
        provisioners._CUSTOM_NAME_REPLACEMENT.pop(self.name, None)
        if self.name_property in self.create_only:
            provisioners._CUSTOM_NAME_REPLACEMENT[self.name] = {"name": self.name_property}
        if self.tag_shape:
            provisioners._STACK_TAG_PROPERTY[self.name] = ("Tags", self.tag_shape)
        BLOCKING_TYPES.add(self.name)

    def _completed(self, properties: Json, stack: str, logical_id: str) -> Json:
        """Adds the generated name, and drops CloudFormation's own tags, which the public APIs refuse."""
        completed = without(properties, "Tags")
        if self.name_property:
            completed.setdefault(self.name_property, provisioners._physical_name(stack, logical_id))
        if tags := {key: value for key, value in tags_of(properties).items() if not key.startswith("aws:")}:
            completed["Tags"] = tags if self.tag_shape == "map" else tag_list(tags)
        return completed

    def retag(self, arn: str, old: Json, new: Json) -> None:
        """For the services that have TagResource and UntagResource."""
        if removed := sorted(tags_of(old).keys() - tags_of(new).keys()):
            self.call("untag_resource", {"ResourceArn": arn, "TagKeys": removed})
        if tags_of(new) and tags_of(new) != tags_of(old):
            self.call("tag_resource", {"ResourceArn": arn, "Tags": new["Tags"]})


def tags_of(properties: Json) -> dict[str, str]:
    return dict(provisioners._tag_map(properties.get("Tags")))


def tag_list(tags: dict[str, str]) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def without(properties: Json, *names: str) -> Json:
    return {name: value for name, value in properties.items() if name not in names}


def changed(old: Json, new: Json) -> Json:
    return {name: value for name, value in new.items() if old.get(name) != value}


def only_tags_differ(old: Json, new: Json) -> bool:
    return without(old, "Tags") == without(new, "Tags")


@contextlib.contextmanager
def unless_gone(*signs: str) -> Iterator[None]:
    """Deleting what is already gone succeeds. `signs` are parts of the error that says so."""
    try:
        yield
    except ClientError as error:
        if not any(sign in str(error) for sign in signs or ("NotFound",)):
            raise
