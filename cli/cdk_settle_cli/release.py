"""Removes a resource's marker tags, for `cdk-settle release`."""

from __future__ import annotations

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.step_runner import ResourceOperation, ignore_progress, run_resource_operations
from cdk_settle_handlers.runtime import teardown
from cdk_settle_handlers.runtime.errors import TerminalError
from cdk_settle_handlers.runtime.journal_keys import JournalEventKey
from cdk_settle_handlers.runtime.manager import AnyResourceManager
from cdk_settle_handlers.runtime.outcomes import PollAgain, RequestPending, RequestSucceeded
from cdk_settle_handlers.runtime.run import MAX_READ_LAG_SECONDS

from .owning_stacks import OwningStackFinder
from .resource_lookup import ResourceFoundByArn, check_ownership_tags_unchanged

_OWNERSHIP_TAGS_REMOVED_EVENT = JournalEventKey("release")


def remove_marker_tags(account: Account, target: ResourceFoundByArn) -> None:
    def work(manager: AnyResourceManager) -> RequestPending | RequestSucceeded:
        live = manager.describe_one(target.live_state.id)
        if live is None or not live.has_marker_tags:
            return RequestSucceeded(note="released")
        if not manager.run.times_recorded_in_checkpoint(_OWNERSHIP_TAGS_REMOVED_EVENT):
            check_ownership_tags_unchanged(target, live)
            if owning_stack := OwningStackFinder(account).find(live):
                owning_stack.stack.check_idle()
            teardown.remove_marker_tags(manager, live)
            manager.run.record_in_checkpoint(_OWNERSHIP_TAGS_REMOVED_EVENT)
        if manager.run.was_recorded_within_seconds(_OWNERSHIP_TAGS_REMOVED_EVENT, MAX_READ_LAG_SECONDS):
            return PollAgain("removing the markers", 1)
        raise TerminalError("the markers came back. Check what else manages its tags.")

    run_resource_operations(
        account,
        [ResourceOperation(target.live_state.name, account.create_resource_manager(target.inventory_entry.type), work)],
        ignore_progress,
    )
