"""Looks at a stack again and again, until its deploy or destroy has ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from cdk_settle_handlers.aws.errors import describe_error, is_outage, is_throttled
from cdk_settle_handlers.aws.retries import RetryPolicy
from cdk_settle_handlers.cloudformation.stack_reader import DELETED, StackDescription, StackReader
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.stacks import UNDER_REVIEW, DeployedStack, is_under_way

from .observer import Observer
from .snapshot import Snapshot

POLL_SECONDS, SLOW_POLL_SECONDS = 3, 10
_SLOW_AFTER = 15 * 60
OUTAGE_SECONDS = 300
"""For how long CloudFormation may be out of reach. A watch can last twelve hours, on a laptop."""
_LAST_LOOK_SECONDS = 15
_ONLY_TO_BE_DELETED = ("ROLLBACK_COMPLETE", "ROLLBACK_FAILED")


@dataclass(frozen=True)
class Ending:
    snapshot: Snapshot
    followed: bool
    """False if no operation began in time, so that the snapshot is of an earlier one."""


class Audience(Protocol):
    def show(self, snapshot: Snapshot) -> None: ...

    def notify(self, notice: str) -> None:
        """It holds until the next snapshot."""


class Follower:
    def __init__(self, account: Account, name_or_id: str, audience: Audience, wait: float) -> None:
        self._account, self._name, self._audience, self._wait = account, name_or_id, audience, wait
        self._observer: Observer | None = None
        self._stacks_during_outage = StackReader(account.aws.using(RetryPolicy(self._should_retry, OUTAGE_SECONDS)))

    def follow(self) -> Ending:
        stack = self._describe(self._name)
        begun = stack if stack and is_under_way(stack["StackStatus"]) else self._await_operation(stack)
        if not begun:
            stack = stack or DeployedStack.require(self._account, self._name).described
            return Ending(self._see_through(stack), followed=False)
        last = self._see_through(begun)
        # `cdk deploy` deletes what is left of a failed first deploy, and then creates the stack anew.
        if last.stack_status == DELETED and self._of(begun).ledger.status_before in _ONLY_TO_BE_DELETED:
            self._name = last.stack
            if successor := self._await_operation(None):
                last = self._see_through(successor)
        return Ending(last, followed=True)

    def _await_operation(self, before: StackDescription | None) -> StackDescription | None:
        """A short one can begin and end between two looks."""
        if not self._wait or (before and before["StackStatus"] == DELETED):
            return None
        deadline = self._account.clock() + self._wait
        if before:
            self._audience.show(self._of(before).look(before, POLL_SECONDS))
        self._audience.notify(f"Waiting up to {self._wait:g} seconds for a deploy of {self._name} to begin.")
        while (left := deadline - self._account.clock()) > 0:
            self._account.sleep(min(POLL_SECONDS, left))
            stack = self._describe(self._name) or (before and self._describe(before["StackId"]))
            if stack and stack["StackStatus"] != UNDER_REVIEW and _version(stack) != _version(before):
                return stack
        return None

    def _see_through(self, stack: StackDescription) -> Snapshot:
        observer, began = self._of(stack), self._account.clock()
        while is_under_way(stack["StackStatus"]):
            time = self._account.clock()
            next_look = time + (POLL_SECONDS if time - began < _SLOW_AFTER else SLOW_POLL_SECONDS)
            self._audience.show(observer.look(stack, POLL_SECONDS))
            self._account.sleep(max(next_look - self._account.clock(), 0))
            if not (now := self._describe(stack["StackId"])):
                raise CommandError(f"stack {stack['StackName']} has vanished: CloudFormation no longer knows its id.")
            stack = now
        last = observer.as_last(observer.look(stack, _LAST_LOOK_SECONDS))
        self._audience.show(last)
        return last

    def _of(self, stack: StackDescription) -> Observer:
        if self._observer is None or self._observer.ledger.stack_id != stack["StackId"]:
            self._observer = Observer(self._account, stack["StackId"])
        return self._observer

    def _describe(self, name_or_id: str) -> StackDescription | None:
        """An outage is waited out only after the first snapshot. Before that, a wrong setting is more likely."""
        stacks = self._stacks_during_outage if self._observer else self._account.stacks
        return stacks.describe(name_or_id, include_deleted=True)

    def _should_retry(self, error: BaseException, _attempts: int) -> bool:
        if is_outage(error):
            self._audience.notify(f"Trying again: {describe_error(error).rstrip('.')}.")
        return is_outage(error) or is_throttled(error)


def _version(stack: StackDescription | None) -> object:
    return stack and [stack.get(key) for key in ("StackId", "StackStatus", "StackStatusReason", "LastUpdatedTime")]
