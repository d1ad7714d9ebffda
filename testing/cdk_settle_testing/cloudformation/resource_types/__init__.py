"""AWS's own resource types. Those that neither a handler nor the cloud looks at are mere records."""

from __future__ import annotations

from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from cdk_settle_testing.cloudformation.records import Resource
from cdk_settle_testing.cloudformation.resource_types import compute, identity, network, serverless
from cdk_settle_testing.cloudformation.resource_types.base import Native
from cdk_settle_testing.core.scheduler import Process
from cdk_settle_testing.errors import ResourceFailed

if TYPE_CHECKING:
    from cdk_settle_testing.cloudformation.stack import Stack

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
