"""One step of a continuation. It only reads: the work stays with the waiter of the resource that it continues."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..aws.client import Aws
from ..model.timeouts import HAND_OVER_MARGIN
from ..runtime.checkpoint import Stage
from ..runtime.errors import TerminalError
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Wait
from . import waiter
from .answers import ROLLBACK, final_answer
from .protocol import NO_WAITER, WAITER_ATTRIBUTE
from .stacks import CloudFormationStacks
from .waiter import Event

PHYSICAL_ID = "settle:continuation"
_POLL_SECONDS = 30
_RETRY = "To try again with the same properties, deploy with -c settle:reconcile=ANY-NEW-VALUE."


def without_waiting(_aws: Aws, event: Event) -> Done | None:
    """Most requests find no work under way, and need no waiter."""
    properties = event["ResourceProperties"]
    if event["RequestType"] == "Delete":
        return Done()
    return Done(PHYSICAL_ID, properties.get("Attributes", {})) if properties[WAITER_ATTRIBUTE] == NO_WAITER else None


def in_a_rollback(manager: AnyManager, event: Event) -> Done | None:
    """For a continuation whose waiter cannot start."""
    return _done(manager, event) if _is_rolling_back(manager) else None


def follow(manager: AnyManager, event: Event) -> Wait | Done:
    run, properties = manager.run, event["ResourceProperties"]
    name, continued = properties[WAITER_ATTRIBUTE], properties["Continues"]
    # By the clock alone, so that no failing call can keep it from handing over. The last must see the end.
    can_hand_over = "Last" not in properties or run.rolling_back
    if can_hand_over and run.now >= run.checkpoint.deadline - HAND_OVER_MARGIN:
        return _done(manager, event, "Not finished after another hour.")
    if run.checkpoint.stage is Stage.SURVEY:
        run.checkpoint.stage, run.checkpoint.takeover.rolling_back = Stage.AWAIT_WORK, _is_rolling_back(manager)
    if run.rolling_back and not name.startswith(ROLLBACK):
        return _done(manager, event)
    execution = waiter.find(run.aws, event, name.removeprefix(ROLLBACK))
    if run.rolling_back and not (execution and _is_of_this_deploy(manager, execution)):
        return _done(manager, event)
    if execution is None:
        if run.within_retry_window("execution", manager.read_lag):
            return Wait(f"looking for the waiter of {continued['LogicalId']}")
        raise TerminalError(f"its waiter {name} can no longer be read. {_RETRY}")
    if execution["status"] == "RUNNING":
        return Wait(f"{continued['LogicalId']} is still at work", _POLL_SECONDS)
    answer = _answer_of(execution)
    if "Reason" not in answer:
        return _done(manager, event, answer.get("Notice", "") if "Last" in properties else "")
    reason = answer["Reason"].removeprefix(f"{continued['LogicalId']}: ")
    if not _is_of_this_deploy(manager, execution):
        reason = f"an earlier deploy failed, and was not rolled back. {_RETRY} It said: {reason}"
    raise TerminalError(reason)


def _answer_of(execution: Mapping[str, Any]) -> Mapping[str, Any]:
    if execution["status"] != "SUCCEEDED":
        return {"Reason": f"its waiter is {execution['status']}. See the execution {execution['name']}."}
    output = json.loads(execution["output"])
    return final_answer(output["Request"], output["Progress"])


def _is_rolling_back(manager: AnyManager) -> bool:
    stack = CloudFormationStacks(manager.run.aws).describe(manager.request.owner.stack_id) or {}
    return "ROLLBACK" in stack.get("StackStatus", "")


def _is_of_this_deploy(manager: AnyManager, execution: Mapping[str, Any]) -> bool:
    if execution["status"] == "RUNNING":
        return True
    stacks = CloudFormationStacks(manager.run.aws)
    began = stacks.deploy_began(stacks.describe(manager.request.owner.stack_id) or {})
    return began is None or execution["stopDate"] >= began


def _done(manager: AnyManager, event: Event, notice: str = "") -> Done:
    """The last continuation gives the attributes that the resource may not have had when it answered."""
    properties = event["ResourceProperties"]
    attributes = properties.get("Attributes", {})
    if attributes and (live := manager.observe(properties["Continues"]["PhysicalId"])):
        attributes = {name: manager.attributes(live)[name] for name in attributes}
    if notice:
        manager.run.tell("continued", notice)
    return Done(PHYSICAL_ID, attributes)
