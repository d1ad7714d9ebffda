"""Creates, updates and deletes a resource of one of AWS's own types, through the class that implements the type."""

import traceback
from collections.abc import Callable

from botocore.exceptions import ClientError, ParamValidationError

from cdk_settle_testing.cloudformation.records import Resource
from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, OptionalProcess
from cdk_settle_testing.cloudformation.resource_types.catalog import native_class, stub_class
from cdk_settle_testing.cloudformation.stack_state import StackState
from cdk_settle_testing.core.scheduler import Process
from cdk_settle_testing.errors import ResourceFailed, UsageError
from cdk_settle_testing.placeholders.schemas import must_replace

_NOT_FOUND_TEXTS = ("NotFound", "NoSuch", "does not exist")
_ALREADY_EXISTS_TEXTS = ("AlreadyExists", "already exists", "Duplicate", "Conflict")
_NOT_EMULATED_TEXTS = ("NotEmulated", "extraneous key")
_ERRORS_WITH_MESSAGES = (ResourceFailed, UsageError)


def replaces(stack: StackState, resource: Resource, old: Resource) -> bool:
    world = stack.world
    if native_class(world, resource.type)(stack, resource).is_replaced_from(old.properties):
        return True
    return bool(world.placeholders) and must_replace(world.region, resource.type, old.properties, resource.properties)


def apply(stack: StackState, resource: Resource, old: Resource | None) -> Process[None]:
    if old and not replaces(stack, resource, old):
        made = _implementation_of(stack, resource)
        yield from _run_or_create_stub(stack, made, lambda: made.update(old.properties), is_new=False)
        return
    native = native_class(stack.world, resource.type)(stack, resource)
    key = native.name_property or (native.usual_name_property if old and old.is_stub else "")
    name = resource.properties.get(key)
    if old and name and name == old.properties.get(key):
        raise ResourceFailed(
            "CloudFormation cannot update a stack when a custom-named resource requires replacing. "
            f"Rename {name} and update the stack again."
        )
    yield from _run_or_create_stub(stack, native, native.create, is_new=True)


def delete(stack: StackState, resource: Resource) -> Process[None]:
    native = _implementation_of(stack, resource)
    try:
        yield from _run(stack, native, native.delete)
    except ResourceFailed as failure:
        # Deleting a resource that someone else has already deleted succeeds.
        if not (
            isinstance(failure.__cause__, ClientError)
            and any(error_text in str(failure) for error_text in _NOT_FOUND_TEXTS)
        ):
            raise


def _implementation_of(stack: StackState, resource: Resource) -> NativeResource:
    return (NativeResource if resource.is_stub else native_class(stack.world, resource.type))(stack, resource)


def _run_or_create_stub(
    stack: StackState, native: NativeResource, action: Callable[[], OptionalProcess], *, is_new: bool
) -> Process[None]:
    """Run the action.

    With placeholders, a resource that is not emulated becomes a stub, unless AWS would reject it too.
    """
    placeholders, resource, previous_id = stack.world.placeholders, native.resource, native.id
    try:
        yield from _run(stack, native, action)
    except Exception as error:
        if not placeholders or not _is_not_emulated(
            error, placeholders.uses_placeholder(resource, stack.resources_of_all_stacks())
        ):
            raise
        if is_new and resource.physical_id == previous_id:
            stub_class(stack.world, resource.type)(stack, resource).create()
        placeholders.not_emulated_reasons[resource.physical_id] = (
            str(error) if isinstance(error, _ERRORS_WITH_MESSAGES) else repr(error)
        )


def _is_not_emulated(error: Exception, uses_placeholder: bool) -> bool:
    if not isinstance(error, ResourceFailed) or isinstance(error.__cause__, ParamValidationError):
        return True
    if any(error_text in str(error) for error_text in _ALREADY_EXISTS_TEXTS):
        return False
    return uses_placeholder or any(error_text in str(error) for error_text in (*_NOT_FOUND_TEXTS, *_NOT_EMULATED_TEXTS))


def _run(stack: StackState, native: NativeResource, action: Callable[[], OptionalProcess]) -> Process[None]:
    try:
        yield from action() or ()
    except (ClientError, ParamValidationError) as error:
        raise ResourceFailed(str(error)) from error
    except ResourceFailed:
        raise
    except Exception as error:
        if not stack.world.fails_instead_of_raising:
            raise
        traceback.print_exc()
        raise ResourceFailed(f"The test cloud could not handle {native.resource.type}: {error!r}") from error
