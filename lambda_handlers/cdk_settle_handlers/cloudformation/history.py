"""What earlier waiters tell that an event does not.

After an update that failed without a rollback, AWS does not say whether OldResourceProperties are those that failed or
those that were last deployed. And the Delete of a replaced resource carries only its old properties.
"""

from __future__ import annotations

from dataclasses import replace

from ..runtime.checkpoint import DeleteReason
from ..runtime.manager import AnyManager
from . import waiter
from .roster import Roster
from .waiter import Event

MAX_FAILED_UPDATES = 10


def find(manager: AnyManager, event: Event, roster: Roster) -> list[str]:
    """The waiters whose declarations matter to this request, newest first. Most requests have none.

    On the way, it notes a request that failed after the stack had taken over what it made.
    """
    run = manager.run
    is_update = event["RequestType"] == "Update"
    if not is_update and run.occasion is DeleteReason.DESTROY:
        return []
    found: list[str] = []
    for arn in roster.latest_first():
        earlier, succeeded = waiter.recall(run.aws, arn)
        is_of_this_resource = earlier.get("PhysicalResourceId") == event["PhysicalResourceId"]
        if run.occasion is DeleteReason.ROLLBACK and not is_update:
            # After an Update, the rollback leaves the earlier resource at the address.
            run.checkpoint.takeover.undoes = arn
            return [arn] if earlier.get("RequestType") == "Update" else []
        if not is_update:
            # A resource that is removed, not replaced, is deleted with the properties of its last update.
            is_replaced = is_of_this_resource and earlier["ResourceProperties"] != event["ResourceProperties"]
            return [arn] if is_replaced else []
        if not (succeeded or is_of_this_resource):
            run.checkpoint.takeover.failed = earlier.get("RequestId")
            note_leads(manager, earlier)
        if succeeded or not is_of_this_resource or len(found) == MAX_FAILED_UPDATES:
            break
        found.append(arn)
    return [] if run.rolling_back else found


def note_leads(manager: AnyManager, earlier: Event) -> None:
    """Remember by what an earlier request may have made, adopted or replaced a resource."""
    takeover, declared = (
        manager.run.checkpoint.takeover,
        manager.model.decode_leniently(earlier.get("ResourceProperties", {})),
    )
    mentioned = (declared.name_to_create, earlier.get("PhysicalResourceId"))
    takeover.leads = sorted({*takeover.leads, *filter(None, mentioned)})
    takeover.adoptees = sorted({*takeover.adoptees, *filter(None, [declared.adopt])})


def apply(manager: AnyManager, event: Event) -> None:
    """Add what those waiters declared to the request."""
    run, read = manager.run, manager.model.decode_leniently
    events = [waiter.recall(run.aws, arn)[0] for arn in reversed(run.checkpoint.takeover.history)]
    declared = [read(one["ResourceProperties"]) for one in events]
    if declared and event["RequestType"] == "Delete":
        was_rolled_back = events[0]["ResourceProperties"] == event["ResourceProperties"]
        staying = read(events[0]["OldResourceProperties"]) if was_rolled_back else declared[0]
        run.request = replace(run.request, successor=staying)
    elif declared:
        run.request = replace(run.request, previous=read(events[0]["OldResourceProperties"]), attempted=declared)
