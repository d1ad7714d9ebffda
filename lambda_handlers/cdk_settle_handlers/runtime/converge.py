"""Runs one step of a Create or an Update request: describes the resource, then creates or updates it."""

from __future__ import annotations

from collections.abc import Callable

from ..model import markers
from ..model.ignored import ignored_fields
from . import rollback
from .capabilities import DelaysUpdatesForWork, RecreatesWhenBroken, RunsDeclaredWork
from .checkpoint import Journal, Stage
from .decision import WriteSituation
from .errors import TerminalError
from .finding import completed_normally, find_by_name, observe_held
from .journal_keys import CREATE_SENT, EventKey, NoticeKey
from .live import Live, Phase
from .manager import AnyManager
from .outcomes import Done, NotBefore, Pending, Wait
from .plan import Action, Plan, check_name_is_free, check_no_other_stack_holds, check_repairable, not_owned_error, plan
from .removal_rules import max_wait_for_work, wait_for_dependent_work
from .replacement import lost_settings_notice
from .run import CLOCK_SKEW_SECONDS, MAX_READ_LAG_SECONDS
from .selection import SelectedChanges, select
from .substitution import decode_values, encode_values, live_values, substitute
from .sync import advice, sync, unsent_changes
from .teardown import delete_leftovers, delete_unwanted, wait_for_leftover_deletion

MAX_CREATES = 3
SLOW_UPDATE_SECONDS = 300
"""After this many seconds, an unfinished update of a busy resource is assumed to be waiting for running work."""
BACKGROUND_SECONDS = 6 * 24 * 3600
"""How long an update may go on in the background. AWS delays one for running jobs by five days at most."""

Selector = Callable[[AnyManager, Live], SelectedChanges]

_SETTINGS_LOST = NoticeKey("losses")
_UPDATE_WAITS_FOR_WORK = NoticeKey("held up")
_ADOPTION_TAGS_WRITTEN = EventKey("claim")


def converge(manager: AnyManager) -> Pending | Done:
    checkpoint = manager.run.checkpoint
    if waiting := wait_for_leftover_deletion(manager):
        return waiting
    live = None
    if checkpoint.stage is Stage.PLAN:
        planned = plan(manager)
        if planned.live and planned.action is Action.LEAVE:
            checkpoint.target = planned.live.id
            return _finish(manager, planned.live)
        if waiting := wait_for_dependent_work(manager, planned.live, is_replaced=planned.action is Action.REPLACE):
            return waiting
        live = _save_plan(manager, planned)
    substitute(manager, decode_values(manager, checkpoint.settings.substitutes))
    if checkpoint.stage is Stage.CREATE:
        return _create_if_missing(manager)

    live = live or manager.observe(str(checkpoint.target))
    if checkpoint.stage is Stage.RECREATE:
        return _recreate(manager, live)
    if live and checkpoint.long_running.answer_by:
        checkpoint.long_running.attributes = manager.attributes(live)
    if checkpoint.stage is Stage.AWAIT_WORK:
        return (
            _finish(manager, live)
            if live and not live.is_deleting_or_deleted
            else _outcome_of_ended_resource(manager, live)
        )
    if checkpoint.action in (Action.CREATE, Action.REPLACE):
        return _follow_creation(manager, live)
    if live is None or live.is_deleting_or_deleted:
        return _outcome_of_ended_resource(manager, live)
    if checkpoint.action == Action.ADOPT and (waiting := _write_adoption_tags(manager, live)):
        return waiting
    return settle(manager, live)


def _save_plan(manager: AnyManager, planned: Plan) -> Live | None:
    """Save the plan in the checkpoint. Return the resource to update in place, or None if one must be created."""
    run, checkpoint = manager.run, manager.run.checkpoint
    kept = planned.live if planned.action in (Action.ADOPT, Action.KEEP) else None
    if kept and run.rolling_back:
        rollback.limit_to_updated_fields(manager, kept)
    if planned.live and planned.action is Action.REPLACE and (lost := lost_settings_notice(manager, planned.live)):
        run.notify(_SETTINGS_LOST, lost)
    if not kept and (ignored := ignored_fields(manager.desired)) and (predecessor := _predecessor(manager)):
        checkpoint.settings.substitutes = encode_values(
            manager, live_values(manager, predecessor, manager.desired, ignored)
        )
    checkpoint.stage, checkpoint.action = Stage.SYNC if kept else Stage.CREATE, planned.action
    checkpoint.target = kept.id if kept else None
    return kept


def select_for_deploy(manager: AnyManager, live: Live) -> SelectedChanges:
    return select(manager, live, WriteSituation.UPDATE_ROLLBACK if manager.run.rolling_back else WriteSituation.UPDATE)


def settle(manager: AnyManager, live: Live, selector: Selector = select_for_deploy) -> Pending | Done:
    """Update a resource that this stack owns until it matches its declaration."""
    run = manager.run
    if not manager.request.owner.owns(live.tags):
        raise not_owned_error(manager, live)
    if live.phase is Phase.FAILED and run.rolling_back:
        return _finish(manager, live)
    check_repairable(live)
    is_slow = run.elapsed >= min(SLOW_UPDATE_SECONDS, max_wait_for_work(manager.desired))
    delaying_work = (
        manager.work_delaying_update(live) if is_slow and isinstance(manager, DelaysUpdatesForWork) else None
    )
    if live.phase is Phase.SETTLING and not delaying_work:
        return Wait(str(live))

    selection = selector(manager, live)
    may_be_rolled_back = run.waiters and not (run.rolling_back or manager.request.created(live.tags))
    if may_be_rolled_back and (noting := rollback.record_for_rollback(manager, live, selection.to_make)):
        return noting
    waiting = Wait(str(live)) if live.phase is Phase.SETTLING else sync(manager, live, selection)
    if waiting and delaying_work:
        if unsent := unsent_changes(manager, selection.to_make):
            paths = ", ".join(dict.fromkeys(change.path for change in unsent))
            return _continue_in_background(manager, live, f"{delaying_work}, and {paths} cannot change until then")
        run.notify(
            _UPDATE_WAITS_FOR_WORK, f"{delaying_work}. AWS has accepted the changes, and finishes them by itself."
        )
        return _finish(manager, live)
    return waiting or _finish(manager, live)


def _continue_in_background(manager: AnyManager, live: Live, delaying_work: str) -> Wait:
    """Have the waiter answer with a success now, and send the remaining changes once the work has ended."""
    run, long_running = manager.run, manager.run.checkpoint.long_running
    if not run.waiters:
        raise TerminalError(
            f"{delaying_work}. A deploy's own changes are sent then by its waiter. For others, try again."
        )
    if not long_running.in_background:
        long_running.in_background, long_running.answer_by, long_running.attributes = (
            True,
            run.now,
            manager.attributes(live),
        )
        run.checkpoint.schedule.deadline = run.now + BACKGROUND_SECONDS
    return Wait(delaying_work, 10)


def _create_if_missing(manager: AnyManager) -> Pending | Done:
    """Create the resource, unless an earlier attempt of this step has created it."""
    run, request = manager.run, manager.request
    name = request.new_name
    same_name = find_by_name(manager, name, since=run.checkpoint.schedule.started - CLOCK_SKEW_SECONDS)
    if own := next((live for live in same_name if request.created(live.tags)), None):
        run.checkpoint.stage, run.checkpoint.target = Stage.SYNC, own.id
        return _follow_creation(manager, own)
    check_name_is_free(manager, same_name)
    if same_name and manager.model.unique_names:
        return Wait(f"the name is still taken: {same_name[0]}")
    if not run.stacks.is_request_current(request, rolling_back=run.rolling_back):
        raise TerminalError("the deploy was cancelled before the resource was made.")
    predecessor = _predecessor(manager)
    suffix = (
        markers.INHERITED_SETTINGS_SUFFIX
        if predecessor and markers.may_have_undeclared_settings(predecessor.tags)
        else ""
    )
    stamp = {markers.REQUEST: request.id, markers.FINGERPRINT: request.as_declared.fingerprint() + suffix}
    run.checkpoint.target = manager.create(name, {**manager.desired.tags, **request.owner.tags, **stamp}, predecessor)
    run.checkpoint.stage = Stage.SYNC
    run.record(CREATE_SENT)
    return Wait(f"creating {name}")


def _predecessor(manager: AnyManager) -> Live | None:
    """The resource that the stack had before this request, if it carries the stack's marker tags. It may have ended."""
    live = observe_held(manager)
    return live if live and manager.request.owner.owns(live.tags) else None


def _follow_creation(manager: AnyManager, live: Live | None) -> Pending | Done:
    run, checkpoint = manager.run, manager.run.checkpoint
    # Just after a create, AWS may describe nothing, or a deleted resource of the same name.
    unseen = live is None or not manager.request.created(live.tags) or (manager.model.unique_names and not live.exists)
    if unseen and run.happened_within(CREATE_SENT, MAX_READ_LAG_SECONDS):
        return Wait(f"waiting for {checkpoint.target} to appear")
    if live is None or live.is_deleting_or_deleted:
        return _outcome_of_ended_resource(manager, live)
    if unseen:
        # If someone else has just taken the name, a create call may return their resource.
        checkpoint.target = None
        raise not_owned_error(manager, live)
    if isinstance(manager, RecreatesWhenBroken) and manager.should_recreate(live):
        if checkpoint.faults.recreations + 1 == MAX_CREATES:
            fix = advice(manager, live, "Fix what that reason names.")
            raise TerminalError(f"{live}, after {MAX_CREATES} attempts to make it. {fix}")
        checkpoint.stage = Stage.RECREATE
        checkpoint.faults.recreations += 1
        return Wait(f"{live}; it will be made again", 0)
    return settle(manager, live)


def _recreate(manager: AnyManager, live: Live | None) -> Pending:
    checkpoint = manager.run.checkpoint
    if live and live.exists and (live.is_deleting_or_deleted or manager.request.created(live.tags)):
        return delete_unwanted(manager, live) or Wait(str(live))
    checkpoint.stage, checkpoint.target = Stage.CREATE, None
    checkpoint.journal = Journal(notices=checkpoint.journal.notices)
    return NotBefore("the broken resource is gone, and will be made again", manager.read_lag)


def _outcome_of_ended_resource(manager: AnyManager, live: Live | None) -> Pending | Done:
    if live and completed_normally(manager, live):
        return _finish(manager, live)
    what = str(live) if live else f"{manager.run.checkpoint.target} disappeared"
    raise TerminalError(f"{what}. {advice(manager, live, 'Fix the cause, then deploy again to make a new one.')}")


def _write_adoption_tags(manager: AnyManager, live: Live) -> Pending | None:
    """Write this stack's marker tags on the resource being adopted. If two stacks do so at once, the later one wins."""
    run, request = manager.run, manager.request
    if not run.count(_ADOPTION_TAGS_WRITTEN):
        if not (request.owner.owns(live.tags) and markers.is_adopted(live.tags)):
            check_no_other_stack_holds(manager, live)
            stamp = {
                markers.REQUEST: markers.ADOPTED_PREFIX + request.id,
                markers.FINGERPRINT: manager.desired.fingerprint(),
            }
            manager.tag(live, {**request.owner.tags, **stamp})
        run.record(_ADOPTION_TAGS_WRITTEN)
    # Another stack may not see these tags for one read lag, and its own tags take a second one to show.
    if run.happened_within(_ADOPTION_TAGS_WRITTEN, 2 * manager.read_lag):
        return Wait(f"adopting {live.name}")
    if request.owner.owns(live.tags) and markers.is_adopted(live.tags):
        return None
    if not request.owner.owns(live.tags):
        check_no_other_stack_holds(manager, live)
    if run.happened_within(_ADOPTION_TAGS_WRITTEN, MAX_READ_LAG_SECONDS):
        return Wait(f"adopting {live.name}")
    raise TerminalError(f"the markers written to {live.name} did not stay. Check what else manages its tags.")


def _finish(manager: AnyManager, live: Live) -> Pending | Done:
    """Succeed, once the declared work has ended and the resources of abandoned requests are deleted."""
    checkpoint = manager.run.checkpoint
    may_wait = checkpoint.action != Action.LEAVE and not manager.run.rolling_back
    if may_wait and isinstance(manager, RunsDeclaredWork) and (working := manager.unfinished_declared_work(live)):
        checkpoint.stage = Stage.AWAIT_WORK
        return working
    # The replaced resource may have been given work while its replacement was starting.
    replaced = manager.previous if checkpoint.action == Action.REPLACE else None
    may_depend = replaced and replaced.dependencies_removed_by(manager.desired)
    if may_depend and (needed := wait_for_dependent_work(manager, _predecessor(manager), is_replaced=True)):
        return needed
    # After a lost reply, a listing that lagged unusually long may have led to a duplicate create.
    may_have_duplicates = (
        checkpoint.faults.may_have_written
        and not manager.model.unique_names
        and checkpoint.action in (Action.CREATE, Action.REPLACE)
    )
    requests = [*checkpoint.history.abandoned_request_ids, *([manager.request.id] if may_have_duplicates else [])]
    note = str(live)
    try:
        if waiting := delete_leftovers(manager, requests, keep=(live.id, manager.request.physical_id)):
            return waiting
    except TerminalError as refusal:
        # A failed rollback would leave the stack unusable. `cdk-settle list --orphans` shows the leftover.
        note += f"; a leftover of an abandoned request remains: {refusal}"
    return Done(live.id, manager.attributes(live), note)
