"""AWS's own resource types. Those that neither a handler nor the cloud looks at are mere records."""

from __future__ import annotations

from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from rehearsal.cloudformation.records import Resource
from rehearsal.errors import ResourceFailed
from rehearsal.native import compute, identity, network, serverless
from rehearsal.native.base import Native
from rehearsal.scheduler import Process

if TYPE_CHECKING:
    from rehearsal.cloudformation.stack import Stack

TYPES = compute.TYPES | identity.TYPES | network.TYPES | serverless.TYPES


def apply(stack: Stack, resource: Resource, old: Resource | None) -> Process[None]:
    native = TYPES.get(resource.type, Native)(stack, resource)
    try:
        if old is None or native.is_replaced_from(old.properties):
            native.create()
        else:
            native.update(old.properties)
        yield from native.settle()
    except ClientError as error:
        raise ResourceFailed(str(error)) from error


def delete(stack: Stack, resource: Resource) -> Process[None]:
    native = TYPES.get(resource.type, Native)(stack, resource)
    try:
        yield from native.prepare_delete()
        native.delete()
        yield from native.settle()
    except ClientError as error:
        # What someone else has deleted counts as deleted.
        if not any(sign in str(error) for sign in ("NotFound", "NoSuchEntity", "does not exist")):
            raise ResourceFailed(str(error)) from error
