"""What the runtime asks of a stack's other waiters."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..aws.client import Aws, ignoring
from ..runtime.checkpoint import Checkpoint, DeleteReason
from ..runtime.live import Live
from ..runtime.ownership import Owner
from ..runtime.run import Request
from . import retirement, waiter
from .protocol import WAITER_KEY
from .roster import Roster
from .waiter import Event


class OtherWaiters:
    def __init__(self, aws: Aws, event: Event, checkpoint: Checkpoint, now: Callable[[], float]) -> None:
        self._aws, self._event, self._takeover, self._now = aws, event, checkpoint.takeover, now

    def undone_request(self) -> tuple[Checkpoint | None, bool]:
        # An execution stays under the key that the waiter had then, which the stack may have given up.
        with ignoring("^Kms"):
            if self._takeover.undoes and (data := waiter.latest_data(self._aws, self._takeover.undoes)):
                return Checkpoint.from_json(data["Progress"]["Memo"]), "Answer" in data["Progress"]
        return None, False

    def retire(self, request: Request[Any], live: Live, occasion: DeleteReason) -> None:
        machine = self._event["ResourceProperties"][WAITER_KEY]
        retirement.start(self._aws, retirement.first_request(machine, request, live, occasion), self._now())

    def retiring(self, owner: Owner) -> list[str]:
        # The survey has already listed those of the request's own address.
        is_own = owner == Owner(self._event["StackId"], self._event["LogicalResourceId"])
        arns = self._takeover.retirements if is_own else self._roster.retirements(owner)
        events = (waiter.recall(self._aws, arn)[0] for arn in arns)
        return sorted({event["PhysicalResourceId"] for event in events if event})

    def stop_retirements(self) -> None:
        owner = Owner(self._event["StackId"], self._event["LogicalResourceId"])
        for arn, is_running in self._roster.retirements(owner).items() if self._takeover.retirements else ():
            if is_running:
                waiter.stop(self._aws, arn)
        self._takeover.retirements = []

    @cached_property
    def _roster(self) -> Roster:
        return Roster(self._aws, self._event)
