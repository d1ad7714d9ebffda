"""Removes a resource's marker tags, for `cdk-settle release`."""

from __future__ import annotations

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.step_runner import RuntimeJob, ignore_progress, run_jobs
from cdk_settle_handlers.runtime import teardown
from cdk_settle_handlers.runtime.errors import TerminalError
from cdk_settle_handlers.runtime.journal_keys import EventKey
from cdk_settle_handlers.runtime.manager import AnyManager
from cdk_settle_handlers.runtime.outcomes import Done, Pending, Wait
from cdk_settle_handlers.runtime.run import MAX_READ_LAG_SECONDS

from .owning_stacks import OwningStackFinder
from .resource_lookup import FoundResource, check_marker_tags_unchanged

_MARKERS_REMOVED = EventKey("release")


def remove_marker_tags(account: Account, target: FoundResource) -> None:
    def work(manager: AnyManager) -> Pending | Done:
        live = manager.observe(target.live.id)
        if live is None or not live.has_marker_tags:
            return Done(note="released")
        if not manager.run.count(_MARKERS_REMOVED):
            check_marker_tags_unchanged(target, live)
            if owning_stack := OwningStackFinder(account).find(live):
                owning_stack.stack.check_idle()
            teardown.release(manager, live)
            manager.run.record(_MARKERS_REMOVED)
        if manager.run.happened_within(_MARKERS_REMOVED, MAX_READ_LAG_SECONDS):
            return Wait("removing the markers", 1)
        raise TerminalError("the markers came back. Check what else manages its tags.")

    run_jobs(account, [RuntimeJob(target.live.name, account.manager(target.item.type), work)], ignore_progress)
