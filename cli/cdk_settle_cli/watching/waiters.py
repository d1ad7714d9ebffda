"""What the provider is doing, read from the checkpoints of its running waiters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from cdk_settle_handlers.aws.client import paginate
from cdk_settle_handlers.aws.errors import ignoring
from cdk_settle_handlers.cloudformation.executions import latest_data
from cdk_settle_handlers.cloudformation.protocol import RETIREMENT_KEY
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import is_under_way
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.runtime.checkpoint import Checkpoint, DeleteReason, Stage

from .ledger import Entry, Ledger
from .snapshot import RetiringResource

_WAITER = "SettleProviderWaiter"
_BY_REQUEST = {"create": "creating", "update": "updating", "delete": "deleting", "import": "importing"}
_BY_ACTION = {"create": "creating", "replace": "replacing", "adopt": "adopting"}
_BY_STAGE = {Stage.UNDO: "undoing", Stage.RECREATE: "remaking"}


@dataclass(frozen=True)
class Progress:
    """All that leaves this module. The waiter's data also holds the signed response URL, and declared secrets."""

    phase: str
    subject: str | None
    awaiting: str | None = None


def as_the_stack_tells(entry: Entry) -> Progress | None:
    if not is_under_way(entry.latest.status):
        return None
    verb = entry.latest.status.partition("_")[0].lower()
    return Progress(_BY_REQUEST.get(verb, verb), entry.latest.physical_id or None)


class RunningWaiters(NamedTuple):
    """By logical id."""

    requests: dict[str, Progress]
    retirements: dict[str, list[RetiringResource]]


def running(account: Account, ledger: Ledger) -> RunningWaiters:
    found = RunningWaiters({}, {})
    if not (machine := ledger.arn_of(_WAITER)):
        return found
    client = account.aws.client("stepfunctions")
    with ignoring("^StateMachineDoesNotExist"):
        for execution in paginate(client, "list_executions", stateMachineArn=machine, statusFilter="RUNNING"):
            data = latest_data(account.aws, execution["executionArn"])
            if not (data and data["Request"]["ResourceType"] in KINDS):
                continue
            logical_id, progress = data["Request"]["LogicalResourceId"], _progress(data)
            if RETIREMENT_KEY in data["Request"]:
                found.retirements.setdefault(logical_id, []).append(
                    RetiringResource(str(progress.subject), progress.awaiting)
                )
            else:
                # The newest comes first, and is about to stop any other for the same resource.
                found.requests.setdefault(logical_id, progress)
    return found


def _progress(data: Mapping[str, Any]) -> Progress:
    request, checkpoint = data["Request"], Checkpoint.from_json(data["Progress"]["Memo"])
    is_making_another = checkpoint.action in ("create", "replace")
    subject = checkpoint.target or (None if is_making_another else request.get("PhysicalResourceId"))
    has_looked = checkpoint.last_seen != Checkpoint.last_seen
    return Progress(_phase(request, checkpoint), subject, checkpoint.last_seen if has_looked else None)


def _phase(request: Mapping[str, Any], checkpoint: Checkpoint) -> str:
    if checkpoint.history.rolling_back and checkpoint.stage is not Stage.UNDO:
        return "rolling back"
    if checkpoint.history.delete_reason == DeleteReason.CLEAN_UP:
        return "cleaning up"
    if checkpoint.stage is Stage.AWAIT_WORK:
        return f"running {KINDS[request['ResourceType']].declared_work_noun}"
    by_request = _BY_REQUEST[request["RequestType"].lower()]
    return _BY_STAGE.get(checkpoint.stage) or _BY_ACTION.get(checkpoint.action or "") or by_request
