"""Polls a stack until its deploy or destroy has ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from cdk_settle_handlers.aws.errors import describe_error, is_outage, is_throttled
from cdk_settle_handlers.aws.retries import RetryPolicy
from cdk_settle_handlers.cloudformation.stack_reader import DELETE_COMPLETE_STATUS, StackDescription, StackReader
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.stacks import REVIEW_IN_PROGRESS, DeployedStack, is_in_progress_status

from .snapshot import Snapshot
from .snapshot_builder import SnapshotBuilder

POLL_SECONDS, SLOW_POLL_SECONDS = 3, 10
_SLOW_POLL_AFTER_SECONDS = 15 * 60
MAX_OUTAGE_SECONDS = 300
"""How long CloudFormation may be unreachable before `watch` gives up. A watch can run for hours on a laptop."""
_FINAL_READ_SECONDS = 15
_FAILED_CREATE_STATUSES = ("ROLLBACK_COMPLETE", "ROLLBACK_FAILED")


@dataclass(frozen=True)
class WatchResult:
    snapshot: Snapshot
    followed: bool
    """False if no operation began in time, in which case the snapshot shows an earlier operation."""


class WatchOutput(Protocol):
    def show(self, snapshot: Snapshot) -> None: ...

    def notify(self, notice: str) -> None:
        """Show a notice until the next snapshot."""


class StackPoller:
    def __init__(self, account: Account, name_or_id: str, output: WatchOutput, wait: float) -> None:
        self._account, self._name, self._output, self._max_wait_seconds = account, name_or_id, output, wait
        self._builder: SnapshotBuilder | None = None
        self._stacks_during_outage = StackReader(
            account.aws.with_retry_policy(RetryPolicy(self._should_retry, MAX_OUTAGE_SECONDS))
        )

    def follow(self) -> WatchResult:
        stack = self._describe(self._name)
        begun = stack if stack and is_in_progress_status(stack["StackStatus"]) else self._wait_for_operation(stack)
        if not begun:
            stack = stack or DeployedStack.require(self._account, self._name).described
            return WatchResult(self._poll_until_ended(stack), followed=False)
        last = self._poll_until_ended(begun)
        # `cdk deploy` deletes what is left of a failed first deploy, and then creates the stack anew.
        if (
            last.stack_status == DELETE_COMPLETE_STATUS
            and self._builder_for(begun).history.status_before in _FAILED_CREATE_STATUSES
        ):
            self._name = last.stack
            if successor := self._wait_for_operation(None):
                last = self._poll_until_ended(successor)
        return WatchResult(last, followed=True)

    def _wait_for_operation(self, before: StackDescription | None) -> StackDescription | None:
        """Wait for an operation to begin. A short operation may also have ended by the next poll."""
        if not self._max_wait_seconds or (before and before["StackStatus"] == DELETE_COMPLETE_STATUS):
            return None
        deadline = self._account.clock() + self._max_wait_seconds
        if before:
            self._output.show(self._builder_for(before).take_snapshot(before, POLL_SECONDS))
        self._output.notify(f"Waiting up to {self._max_wait_seconds:g} seconds for a deploy of {self._name} to begin.")
        while (left := deadline - self._account.clock()) > 0:
            self._account.sleep(min(POLL_SECONDS, left))
            stack = self._describe(self._name) or (before and self._describe(before["StackId"]))
            if stack and stack["StackStatus"] != REVIEW_IN_PROGRESS and _change_key(stack) != _change_key(before):
                return stack
        return None

    def _poll_until_ended(self, stack: StackDescription) -> Snapshot:
        builder, began = self._builder_for(stack), self._account.clock()
        while is_in_progress_status(stack["StackStatus"]):
            time = self._account.clock()
            next_poll = time + (POLL_SECONDS if time - began < _SLOW_POLL_AFTER_SECONDS else SLOW_POLL_SECONDS)
            self._output.show(builder.take_snapshot(stack, POLL_SECONDS))
            self._account.sleep(max(next_poll - self._account.clock(), 0))
            if not (now := self._describe(stack["StackId"])):
                raise CommandError(f"stack {stack['StackName']} has vanished: CloudFormation no longer knows its id.")
            stack = now
        last = builder.with_unread_resources(builder.take_snapshot(stack, _FINAL_READ_SECONDS))
        self._output.show(last)
        return last

    def _builder_for(self, stack: StackDescription) -> SnapshotBuilder:
        if self._builder is None or self._builder.history.stack_id != stack["StackId"]:
            self._builder = SnapshotBuilder(self._account, stack["StackId"])
        return self._builder

    def _describe(self, name_or_id: str) -> StackDescription | None:
        """An outage is waited out only after the first snapshot. Before that, a wrong setting is more likely."""
        stacks = self._stacks_during_outage if self._builder else self._account.stacks
        return stacks.describe(name_or_id, include_deleted=True)

    def _should_retry(self, error: BaseException, _attempts: int) -> bool:
        if is_outage(error):
            self._output.notify(f"Trying again: {describe_error(error).rstrip('.')}.")
        return is_outage(error) or is_throttled(error)


def _change_key(stack: StackDescription | None) -> object:
    return stack and [stack.get(key) for key in ("StackId", "StackStatus", "StackStatusReason", "LastUpdatedTime")]
