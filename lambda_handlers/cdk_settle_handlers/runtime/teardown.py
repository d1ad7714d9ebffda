"""One step of a Delete, and the removal of what failed or abandoned requests made."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto

from botocore.exceptions import ClientError

from ..aws.errors import is_throttled
from ..model import markers
from ..model.timeouts import MAX_SERVICE_TIMEOUT
from . import deletion
from .capabilities import CleansUpAfterDelete
from .checkpoint import DeleteReason, Stage
from .decision import WriteSituation
from .errors import TerminalError
from .finding import owned
from .journal_keys import CREATE_SENT, EventKey, NoticeKey, TimerKey
from .live import Live, Phase
from .manager import AnyManager
from .outcomes import Done, Pending, Wait
from .ownership import Owner
from .plan import find_resource_to_adopt
from .removal_rules import is_retiring, retiring_resources
from .run import CLOCK_SKEW_SECONDS, MAX_READ_LAG_SECONDS
from .selection import changes_marker_tag, select
from .substitution import decode_values
from .sync import sync

_LEFT_RUNNING = NoticeKey("left")
_ADOPTION_NOT_UNDONE = EventKey("adoption stays")
_UNDOING_ADOPTION = TimerKey("undoing adoption")
_ADOPTION_CHANGES_REMAIN = NoticeKey("adoption")
_MARKERS_RESTORED = EventKey("mark")
_LEFTOVER_DELETED = EventKey("discard")
_LEFTOVER_RELEASED = EventKey("release {}")


class DeleteAction(Enum):
    """What a Delete request does to a resource that is not already being deleted."""

    LEAVE_ALONE = auto()
    RELEASE = auto()
    DELETE = auto()


def delete_action_for(manager: AnyManager, live: Live) -> DeleteAction:
    if not (manager.request.owner.owns(live.tags) or _remaining_markers_prove_ownership(manager, live)):
        return DeleteAction.LEAVE_ALONE
    return DeleteAction.RELEASE if manager.desired.adopt or markers.is_adopted(live.tags) else DeleteAction.DELETE


def _remaining_markers_prove_ownership(manager: AnyManager, live: Live) -> bool:
    """Whether the remaining marker tags still prove that the resource belongs to this stack."""
    owner, made_by = manager.request.owner, live.tags.get(markers.REQUEST)
    if not owner.lacks_some_marker_tags(live.tags):
        return False
    if markers.STACK in live.tags:
        return True
    if made_by is None or made_by.startswith((markers.ADOPTED_PREFIX, markers.OWNED_PREFIX)):
        return False
    # Another stack could have reused the name, but not the id, nor a name that was generated for this owner.
    return not manager.model.unique_names or live.name == owner.generated_name(made_by)


def not_owned_reason(manager: AnyManager, live: Live) -> str:
    if other := Owner.of(live.tags):
        return f"it is marked as belonging to {other}"
    if manager.request.owner.lacks_some_marker_tags(live.tags):
        return f"it has lost its {markers.STACK} tag, and nothing else shows that it is this stack's"
    return "it does not carry this stack's markers"


def teardown(manager: AnyManager) -> Pending | Done:
    checkpoint, physical_id = manager.run.checkpoint, manager.request.physical_id or ""
    checkpoint.stage = Stage.DELETE
    if not manager.model.is_id(physical_id):
        waiting = (
            wait_for_leftover_deletion(manager)
            or delete_leftovers(manager, checkpoint.history.abandoned_request_ids)
            or _clean_up(manager)
        )
        return waiting or Done(note="nothing of this request is left")
    live = manager.observe(physical_id)
    if live is None or not live.exists:
        return _delete_retiring(manager) or _clean_up(manager) or Done(note=f"{physical_id} is gone")
    if live.phase is Phase.DELETING:
        return Wait(str(live))
    fate = delete_action_for(manager, live)
    if fate is not DeleteAction.LEAVE_ALONE and markers.STACK not in live.tags:
        # The provider's IAM policy allows changes only to resources that have the stack tag.
        return restore_markers(manager, live)
    if fate is not DeleteAction.DELETE and (waiting := _delete_retiring(manager)):
        return waiting
    match fate:
        case DeleteAction.LEAVE_ALONE:
            why = not_owned_reason(manager, live)
            manager.run.notify(_LEFT_RUNNING, f"{manager.model.noun} {live.name} ({live.id}) was left running: {why}.")
            return Done(note=f"{live.name} was left alone: {why}")
        case DeleteAction.RELEASE:
            if manager.run.delete_reason is DeleteReason.ROLLBACK and (waiting := _undo_adoption(manager, live)):
                return waiting
            release(manager, live)
            return Done(note=f"{live.name} was only adopted, and was released")
        case DeleteAction.DELETE:
            return deletion.delete(manager, live)


def finish_retiring(manager: AnyManager) -> Pending | Done:
    """Run one step of the execution that deletes a retiring resource once it is idle."""
    manager.run.checkpoint.stage = Stage.DELETE
    live = manager.observe(str(manager.request.physical_id))
    if live is None or not live.exists:
        return _clean_up(manager) or Done(note="it has retired")
    if not is_retiring(manager, live):
        if manager.run.elapsed < MAX_SERVICE_TIMEOUT:
            return Wait(f"waiting for {live.name} to be marked as retiring", deletion.RETIRING_POLL_SECONDS)
        return Done(note=f"{live.name} is no longer marked as retiring, and was left alone")
    return deletion.delete(manager, live)


def _clean_up(manager: AnyManager) -> Pending | None:
    return manager.clean_up() if isinstance(manager, CleansUpAfterDelete) else None


def _delete_retiring(manager: AnyManager) -> Pending | None:
    """When a construct is removed, also delete its retiring resources, whose roles are deleted next."""
    run = manager.run
    if manager.request.successor or run.delete_reason is DeleteReason.ROLLBACK or not run.waiters:
        return None
    for live in retiring_resources(manager):
        outcome = deletion.delete(manager, live)
        if isinstance(outcome, Pending):
            return outcome
    run.waiters.stop_retirements()
    return None


def _undo_adoption(manager: AnyManager, live: Live) -> Pending | None:
    """Restore the settings that an adoption changed, as far as AWS allows. A failure here only becomes a notice."""
    run, request = manager.run, manager.request
    adoption, _ = run.waiters.undone_request() if run.waiters else (None, False)
    adopter = next((one for one in reversed(request.declarations) if one.adopt), None)
    if not (adopter and adoption and adoption.target == live.id and adoption.settings.overwritten):
        return None
    if run.count(_ADOPTION_NOT_UNDONE) or not run.has_waited_less_than(
        _UNDOING_ADOPTION, deletion.RETIRE_AFTER_SECONDS
    ):
        return None
    before = adopter.replace(**decode_values(manager, adoption.settings.overwritten))
    undoing = manager.for_request(
        replace(request, desired=before, declared=None, previous=adopter, physical_id=live.id)
    )
    scope, run.checkpoint.settings.scope = run.checkpoint.settings.scope, adoption.settings.written
    was_rolling_back, run.checkpoint.history.rolling_back = run.rolling_back, True
    try:
        if live.phase is Phase.SETTLING:
            return Wait(str(live))
        selection = select(undoing, live, WriteSituation.UPDATE_ROLLBACK)
        selection.to_make = [change for change in selection.to_make if not changes_marker_tag(change)]
        return sync(undoing, live, selection)
    except (TerminalError, ClientError) as error:
        if is_throttled(error):
            raise
        run.record(_ADOPTION_NOT_UNDONE)
        run.notify(
            _ADOPTION_CHANGES_REMAIN, f"What the adoption changed on {live.name} could not all be undone: {error}"
        )
        return None
    finally:
        run.checkpoint.settings.scope, run.checkpoint.history.rolling_back = scope, was_rolling_back


def restore_markers(manager: AnyManager, live: Live) -> Wait:
    run = manager.run
    if not run.count(_MARKERS_RESTORED):
        manager.tag(live, {key: value for key, value in manager.request.owner.tags.items() if key not in live.tags})
        run.record(_MARKERS_RESTORED)
    if run.happened_within(_MARKERS_RESTORED, MAX_READ_LAG_SECONDS):
        return Wait(f"restoring the markers of {live.name}", 1)
    raise TerminalError(f"the markers written to {live.name} did not stay. Check what else manages its tags.")


def release(manager: AnyManager, live: Live) -> None:
    manager.untag(live, [key for key in markers.MARKER_KEYS if key in live.tags])


def delete_unwanted(manager: AnyManager, live: Live) -> Pending | None:
    """Take the next step in deleting what an unsuccessful request created. Returns None if it retires instead."""
    if live.phase is Phase.DELETING:
        return Wait(str(live))
    request = manager.request
    if request.previous:
        # After an Update the construct still exists, and so do the roles that running work needs.
        if manager.run.rolling_back:
            manager = manager.for_request(replace(request, desired=request.previous, successor=request.desired))
        else:
            manager = manager.for_request(replace(request, successor=request.previous))
    manager.run.deletes_leftover = True
    outcome = deletion.delete(manager, live)
    return outcome if isinstance(outcome, Pending) else None


def wait_for_leftover_deletion(manager: AnyManager) -> Pending | None:
    """Wait for the leftover resource that is being deleted. Its saved id spares another search."""
    searches = manager.run.checkpoint.searches
    live = manager.observe(searches.leftover_id) if searches.leftover_id else None
    if live and live.phase is Phase.DELETING:
        return Wait(str(live))
    searches.leftover_id = None
    return None


def delete_leftovers(
    manager: AnyManager, request_ids: Sequence[str], keep: Collection[str | None] = ()
) -> Pending | None:
    """Delete what these requests created, and release what they adopted. Returns None when nothing is left."""
    for live in leftovers(manager, request_ids):
        if live.id in keep:
            continue
        if not markers.is_adopted(live.tags):
            manager.run.checkpoint.searches.leftover_id = live.id
            manager.run.record(_LEFTOVER_DELETED)
            return delete_unwanted(manager, live) or Wait(f"{live.name} is retiring", 0)
        if not manager.run.count(_LEFTOVER_RELEASED.of(live.id)):
            if waiting := _undo_adoption(manager, live):
                return waiting
            release(manager, live)
            manager.run.record(_LEFTOVER_RELEASED.of(live.id))
    if manager.previous and manager.run.count(_LEFTOVER_DELETED):
        # CloudFormation never learnt of the leftover resource, so it sends no Delete that would clean up.
        return _clean_up(manager.for_request(replace(manager.request, desired=manager.previous)))
    return None


def leftovers(manager: AnyManager, request_ids: Sequence[str]) -> list[Live]:
    if not request_ids:
        return []
    return _created_by(manager, request_ids, [*_by_name(manager, request_ids), *_adopted_resources(manager)])


def _created_by(manager: AnyManager, request_ids: Sequence[str], candidates: Iterable[Live]) -> list[Live]:
    """The candidates whose request tag names one of these requests. The owner alone would match retained ones too."""
    return [
        live
        for live in candidates
        if manager.request.owner.owns(live.tags)
        and live.tags.get(markers.REQUEST, "").removeprefix(markers.ADOPTED_PREFIX) in request_ids
    ]


def _by_name(manager: AnyManager, request_ids: Sequence[str]) -> list[Live]:
    """Look up resources under the declared names, and under the names generated from these request ids."""
    request, checkpoint = manager.request, manager.run.checkpoint
    names = {*map(request.owner.generated_name, request_ids), *(one.name_to_create for one in request.declarations)}
    names.update(lead for lead in checkpoint.history.candidate_names if not manager.model.is_id(lead))
    began = checkpoint.history.abandoned_since if set(request_ids) - {request.id} else checkpoint.schedule.started
    return owned(
        manager, set(filter(None, names)), began and min(began, checkpoint.schedule.started) - CLOCK_SKEW_SECONDS
    )


def _adopted_resources(manager: AnyManager) -> Iterator[Live]:
    declared = (one.adopt for one in manager.request.declarations if one.adopt)
    for reference in sorted({*declared, *manager.run.checkpoint.history.adopt_references}):
        if not manager.model.is_id_or_arn(reference):
            yield from owned(manager, [reference])
            continue
        # An invalid `adopt` value cannot have adopted anything.
        with suppress(TerminalError):
            yield from filter(None, [find_resource_to_adopt(manager, reference)])


def undo(manager: AnyManager) -> Pending | None:
    """Start deleting what this failed request created.

    CloudFormation's own Delete then waits until it is gone. Under a Retain policy or with --no-rollback that Delete
    never comes, which is why the request starts the deletion itself.
    """
    run, request = manager.run, manager.request
    target = manager.observe(run.checkpoint.target) if run.checkpoint.target else None
    if target is None and run.happened_within(CREATE_SENT, manager.read_lag):
        return Wait(f"waiting for {run.checkpoint.target} to appear")
    made = [target] if target else []
    if run.checkpoint.faults.may_have_written:
        made += leftovers(manager, [request.id])
    for live in made:
        if request.created(live.tags) and not live.is_deleting_or_deleted:
            return delete_unwanted(manager, live)
    return None
