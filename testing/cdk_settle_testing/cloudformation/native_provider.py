"""Creates, updates and deletes a resource of one of AWS's own types, through the class that implements the type."""

import traceback
from collections.abc import Callable

from botocore.exceptions import ClientError, ParamValidationError

from cdk_settle_testing.cloudformation.records import StackResource
from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, SimulatedProcessOrNone
from cdk_settle_testing.cloudformation.resource_types.catalog import (
    class_for_resource_type,
    stub_class_for_resource_type,
)
from cdk_settle_testing.cloudformation.stack_state import StackState
from cdk_settle_testing.core.scheduler import SimulatedProcess
from cdk_settle_testing.errors import EmulatorUsageError, ResourceOperationFailed
from cdk_settle_testing.placeholders.schemas import change_requires_replacement

_NOT_FOUND_ERROR_TEXTS = ("NotFound", "NoSuch", "does not exist")
_ALREADY_EXISTS_ERROR_TEXTS = ("AlreadyExists", "already exists", "Duplicate", "Conflict")
_NOT_EMULATED_ERROR_TEXTS = ("NotEmulated", "extraneous key")
_ERRORS_USED_VERBATIM_AS_STATUS_REASON = (ResourceOperationFailed, EmulatorUsageError)


def update_requires_replacement(stack: StackState, resource: StackResource, old: StackResource) -> bool:
    emulator = stack.emulator
    if class_for_resource_type(emulator, resource.type)(stack, resource).requires_replacement(old.properties):
        return True
    return bool(emulator.placeholders) and change_requires_replacement(
        emulator.region, resource.type, old.properties, resource.properties
    )


def create_or_update_resource(
    stack: StackState, resource: StackResource, old: StackResource | None
) -> SimulatedProcess[None]:
    if old and not update_requires_replacement(stack, resource, old):
        made = _native_resource_emulation(stack, resource)
        yield from _run_resource_action_with_stub_fallback(
            stack, made, lambda: made.update(old.properties), is_new=False
        )
        return
    native = class_for_resource_type(stack.emulator, resource.type)(stack, resource)
    key = native.name_property or (native.default_name_property_key if old and old.is_stub else "")
    name = resource.properties.get(key)
    if old and name and name == old.properties.get(key):
        raise ResourceOperationFailed(
            "CloudFormation cannot update a stack when a custom-named resource requires replacing. "
            f"Rename {name} and update the stack again."
        )
    yield from _run_resource_action_with_stub_fallback(stack, native, native.create, is_new=True)


def delete_resource(stack: StackState, resource: StackResource) -> SimulatedProcess[None]:
    native = _native_resource_emulation(stack, resource)
    try:
        yield from _run_resource_action(stack, native, native.delete)
    except ResourceOperationFailed as failure:
        # Deleting a resource that someone else has already deleted succeeds.
        if not (
            isinstance(failure.__cause__, ClientError)
            and any(error_text in str(failure) for error_text in _NOT_FOUND_ERROR_TEXTS)
        ):
            raise


def _native_resource_emulation(stack: StackState, resource: StackResource) -> NativeResource:
    return (NativeResource if resource.is_stub else class_for_resource_type(stack.emulator, resource.type))(
        stack, resource
    )


def _run_resource_action_with_stub_fallback(
    stack: StackState, native: NativeResource, action: Callable[[], SimulatedProcessOrNone], *, is_new: bool
) -> SimulatedProcess[None]:
    """Create, update or delete a resource of one of AWS's own CloudFormation types.

    If `uses_placeholders` is set, a resource that the emulator cannot create gets only a made-up id and attributes.
    A resource that AWS would reject too still fails.
    """
    placeholders, resource, previous_id = stack.emulator.placeholders, native.resource, native.id
    try:
        yield from _run_resource_action(stack, native, action)
    except Exception as error:
        if not placeholders or not _is_not_emulated_error(
            error, placeholders.uses_placeholder(resource, stack.resources_of_all_stacks())
        ):
            raise
        if is_new and resource.physical_id == previous_id:
            stub_class_for_resource_type(stack.emulator, resource.type)(stack, resource).create()
        placeholders.not_emulated_reasons[resource.physical_id] = (
            str(error) if isinstance(error, _ERRORS_USED_VERBATIM_AS_STATUS_REASON) else repr(error)
        )


def _is_not_emulated_error(error: Exception, uses_placeholder: bool) -> bool:
    if not isinstance(error, ResourceOperationFailed) or isinstance(error.__cause__, ParamValidationError):
        return True
    if any(error_text in str(error) for error_text in _ALREADY_EXISTS_ERROR_TEXTS):
        return False
    return uses_placeholder or any(
        error_text in str(error) for error_text in (*_NOT_FOUND_ERROR_TEXTS, *_NOT_EMULATED_ERROR_TEXTS)
    )


def _run_resource_action(
    stack: StackState, native: NativeResource, action: Callable[[], SimulatedProcessOrNone]
) -> SimulatedProcess[None]:
    try:
        yield from action() or ()
    except (ClientError, ParamValidationError) as error:
        raise ResourceOperationFailed(str(error)) from error
    except ResourceOperationFailed:
        raise
    except Exception as error:
        if not stack.emulator.fails_resource_if_not_emulated:
            raise
        traceback.print_exc()
        raise ResourceOperationFailed(f"The test cloud could not handle {native.resource.type}: {error!r}") from error
