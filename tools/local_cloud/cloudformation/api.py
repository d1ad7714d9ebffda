"""Connects MiniStack's CloudFormation API to this package's operations."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Collection
from typing import Any
from urllib.parse import parse_qs

from ministack.services import cloudformation
from ministack.services.cloudformation import changesets, handlers, stacks

from local_cloud.cloudformation.deletion import RETAINING, delete_stack
from local_cloud.cloudformation.operation import Operation, OperationFailed
from local_cloud.cloudformation.stack import Stack
from local_cloud.server.patching import Json, Response, replace, wrap

LONG_POLL_SECONDS = 10

# By stack id: the operations that RollbackStack and ContinueUpdateRollback take up again.
_failed: dict[str, Operation] = {}


def install() -> None:
    for module in (handlers, changesets):
        replace(module, "_deploy_stack_async", _deploy)
    for module in (handlers, stacks):
        replace(module, "_delete_stack_async", _delete)
    replace(handlers, "_roll_back_operation", _roll_back)
    replace(handlers, "_continue_update_rollback_async", _continue_rollback)
    wrap(cloudformation, "handle_request", _handle_request)


async def _deploy(
    name: str,
    stack_id: str,
    template: Json,
    parameters: Json,
    disable_rollback: bool,
    _tags: object,
    *,
    is_update: bool = False,
    previous_stack: Json | None = None,
    retain_except_on_create: bool = False,
    imports: Json | None = None,
) -> None:
    stack = Stack.find(name)
    stack.record.update(_template=template, _resolved_params=parameters)
    snapshot = previous_stack if is_update else None
    checked = stack.definitions, list(stack.definitions), parameters, stack.record["_conditions"]
    if not stack.record.get("_disable_validation") and stacks._fail_property_validation(
        stack.record, stack_id, name, *checked, template.get("Mappings", {}), disable_rollback, snapshot
    ):
        return
    operation = Operation(stack, snapshot, imports)
    try:
        await operation.apply()
    except OperationFailed as failure:
        _failed[stack_id] = operation
        if disable_rollback:
            stack.set_status(f"{operation.verb}_FAILED", str(failure))
        else:
            await operation.roll_back(str(failure), retaining=_kept_by_rollback(retain_except_on_create))
    else:
        await operation.clean_up()


async def _delete(_name: str, stack_id: str, keep: Collection[str] = (), force: bool = False) -> None:
    stack = Stack.find(stack_id)
    # AWS would cancel a running create. Here it runs to its end first.
    while _is_busy(stack.record):
        await asyncio.sleep(0.02)
    await delete_stack(stack, retaining=RETAINING, keep=keep, force=force)


async def _roll_back(_name: str, stack_id: str, _record: Json, request: Json, reason_override: str) -> None:
    retaining = _kept_by_rollback(request.get("retain_except_on_create", False))
    await _failed[stack_id].roll_back(reason_override, retaining=retaining)


async def _continue_rollback(_name: str, stack_id: str, skip: Collection[str]) -> None:
    await _failed[stack_id].roll_back("User Initiated", retaining=_kept_by_rollback(False), skip=skip)


def _kept_by_rollback(retain_except_on_create: bool) -> tuple[str, ...]:
    return () if retain_except_on_create else ("Retain",)


async def _handle_request(
    original: Callable[..., Awaitable[Response]], method: str, path: str, headers: Json, body: bytes, query: Json
) -> Response:
    request: dict[str, Any] = {name: values[0] for name, values in (query | parse_qs(body.decode())).items()}
    if request.get("Action") == "DescribeStacks" and "aws-sdk-js" in headers.get("user-agent", ""):
        await _wait_for_operation(request.get("StackName", ""))
    status, response_headers, response = await original(method, path, headers, body, query)
    if request.get("Action") in ("DescribeStacks", "ListStacks"):
        response = re.sub(rb"<StackId>([^<]+)</StackId>", _with_lineage, response)
    return status, response_headers, response


async def _wait_for_operation(name_or_id: str) -> None:
    """The cdk command sleeps for seconds between looks at a busy stack. Answering late lets it finish sooner."""
    record = handlers._resolve_stack(name_or_id) or {"StackStatus": ""}
    deadline = time.monotonic() + LONG_POLL_SECONDS
    while _is_busy(record) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)


def _is_busy(record: Json) -> bool:
    return re.fullmatch(r"(?!REVIEW).*_IN_PROGRESS", record["StackStatus"]) is not None


def _with_lineage(stack_id: re.Match[bytes]) -> bytes:
    record = Stack.find(stack_id[1].decode()).record
    fields = [f"<{name}>{record[name]}</{name}>" for name in ("ParentId", "RootId", "DeletionTime") if name in record]
    return stack_id[0] + "".join(fields).encode()
