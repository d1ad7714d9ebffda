"""Runs one step of a request, which does what is possible now and returns. The caller waits between steps."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..aws.errors import is_throttled
from ..model.timeouts import MAX_REQUEST_SECONDS, MAX_TIMEOUT
from . import pacing
from .capabilities import UndoesFailedDelete
from .checkpoint import Stage
from .diagnosis import suggested_fix
from .error_outcomes import OUTAGE_TIMER, REFUSAL_TIMER, classify
from .journal_keys import THROTTLED, TimerKey
from .manager import AnyManager
from .outcomes import Done, Failed, NotBefore, Outcome, Pending
from .redaction import redact
from .teardown import undo

log = logging.getLogger("cdk_settle")

MAX_CRASHES = 3
UNDO_SECONDS = 100
"""How long a failed request may spend on starting to remove what it made."""
LONG_RUNNING_POLL_SECONDS = 45
"""The polling interval after the first hour. A poll takes 9 of 25,000 history events, which must last 12 hours."""

BACKGROUND_POLL_SECONDS = 300
"""The polling interval of a background update, whose history events must last six days."""

Work = Callable[[AnyManager], Pending | Done]

_UNDO_BEGAN = TimerKey("undo")


def step(manager: AnyManager, work: Work, *, deleting: bool = False) -> Outcome:
    """Run `work` once, and turn its errors and the request's timeout into an outcome. A wait gets its delay here."""
    run, checkpoint = manager.run, manager.run.checkpoint
    checkpoint.faults.crashes = 0
    if deleting:
        checkpoint.action = "delete"
    outcome: Outcome
    if checkpoint.stage is not Stage.UNDO:
        outcome = pacing.wait_for_earlier_requests(manager) or _attempt(manager, work)
        if isinstance(outcome, Pending) and run.now >= checkpoint.deadline:
            outcome = _timed_out(manager, outcome)
        if isinstance(outcome, Failed):
            checkpoint.stage, checkpoint.faults.failure = Stage.UNDO, _redact(manager, outcome.reason)
    if checkpoint.stage is Stage.UNDO:
        outcome = _clean_up_after_failure(manager, str(checkpoint.faults.failure), deleting)
    if isinstance(outcome, Pending):
        pacing.count_concurrent_requests(manager)
    return _finalize_and_log(manager, outcome)


def after_crash(manager: AnyManager, error: str) -> Outcome:
    """Record that a step crashed. This makes no AWS call, so that the cause of the crash cannot recur here."""
    run, checkpoint = manager.run, manager.run.checkpoint
    checkpoint.faults.may_have_written = True
    checkpoint.faults.crashes += 1
    # Pages that were listed before the crash lack anything that the crashed step created.
    checkpoint.searches.interrupted_listings.clear()
    if checkpoint.faults.crashes < MAX_CRASHES and run.now + manager.read_lag < checkpoint.deadline:
        # The crashed step's writes must be visible before the next step describes the resource.
        return _finalize_and_log(
            manager, NotBefore(f"the last step died ({error})", manager.read_lag, observed_nothing=True)
        )
    died = (
        f"the handler died ({error}). Last seen: {checkpoint.last_seen}. See the provider's log group, then try again."
    )
    return _finalize_and_log(manager, Failed(checkpoint.faults.failure or died))


def _attempt(manager: AnyManager, work: Work) -> Outcome:
    listings = manager.run.checkpoint.searches.interrupted_listings
    try:
        outcome = work(manager)
    except Exception as error:
        if not is_throttled(error):
            listings.clear()
        return classify(manager, error)
    listings.clear()
    manager.run.forget(THROTTLED, OUTAGE_TIMER, REFUSAL_TIMER)
    return outcome


def _timed_out(manager: AnyManager, wait: Pending) -> Failed:
    checkpoint = manager.run.checkpoint
    minutes = manager.run.elapsed / 60
    seen = f"{checkpoint.last_seen}; then {wait.why}" if _observed_nothing(wait) else wait.why
    taken = f"{minutes:.2g} minutes" if minutes < 99 else f"{minutes / 60:.3g} hours"
    fix = suggested_fix(manager.suggested_fixes, manager.last_reason)
    return Failed(
        f"timed out after {taken}. Last seen: {seen}. {fix or 'Fix what holds it up.'} {_timeout_advice(manager)}"
    )


def _timeout_advice(manager: AnyManager) -> str:
    checkpoint, timeout = manager.run.checkpoint, manager.desired.timeout
    if checkpoint.action == "delete" and timeout >= MAX_REQUEST_SECONDS:
        return "A delete gets 55 minutes at most, and the next one goes on from here."
    if checkpoint.long_running.answer_by and not checkpoint.long_running.answered:
        return "The resource must exist within 55 minutes, whatever the timeout."
    return "No longer timeout is possible." if timeout >= MAX_TIMEOUT else "Or raise timeout, then try again."


def _clean_up_after_failure(manager: AnyManager, failure: str, deleting: bool) -> Pending | Failed:
    def clear_up(manager: AnyManager) -> Pending | Done:
        if deleting:
            if isinstance(manager, UndoesFailedDelete):
                manager.undo_failed_delete()
            return Done()
        return undo(manager) or Done()

    outcome = _attempt(manager, clear_up)
    if isinstance(outcome, Pending) and manager.run.has_waited_less_than(_UNDO_BEGAN, UNDO_SECONDS):
        return replace(outcome, why=f"undoing a failed request: {outcome.why}")
    if isinstance(outcome, Done):
        return Failed(failure)
    remains = outcome.why if isinstance(outcome, Pending) else outcome.reason
    return Failed(f"{failure} Clearing up is not finished: {remains}")


def _finalize_and_log(manager: AnyManager, outcome: Outcome) -> Outcome:
    run, checkpoint = manager.run, manager.run.checkpoint
    action = "undo" if checkpoint.stage is Stage.UNDO and isinstance(outcome, Pending) else checkpoint.action
    line: dict[str, Any] = {"resource": manager.request.owner.logical_id, "kind": manager.model.noun}
    line |= {"request": manager.request.id, "id": checkpoint.target or manager.request.physical_id, "action": action}
    if isinstance(outcome, Pending):
        seconds = pacing.poll_seconds(manager) if outcome.seconds is None else outcome.seconds
        if checkpoint.long_running.answered and checkpoint.stage is not Stage.UNDO:
            seconds = max(
                seconds, BACKGROUND_POLL_SECONDS if checkpoint.long_running.in_background else LONG_RUNNING_POLL_SECONDS
            )
        outcome = replace(outcome, why=_redact(manager, outcome.why), seconds=seconds)
        line |= {"outcome": "wait", "why": outcome.why, "seconds": seconds}
        checkpoint.schedule.not_before = run.now + (seconds if isinstance(outcome, NotBefore) else 0)
        if not _observed_nothing(outcome):
            checkpoint.last_seen = outcome.why[:500]
    elif isinstance(outcome, Failed):
        outcome = replace(outcome, reason=_redact(manager, outcome.reason))
        line |= {"outcome": "failed", "why": outcome.reason}
    else:
        outcome = replace(outcome, notice=_redact(manager, " ".join(checkpoint.journal.notices.values())))
        line |= {"outcome": "done", "why": _redact(manager, outcome.note)}
    log.info(json.dumps({**line, "state": manager.last_state, "elapsed": round(run.elapsed)}))
    return outcome


def _observed_nothing(wait: Pending) -> bool:
    return isinstance(wait, NotBefore) and wait.observed_nothing


def _redact(manager: AnyManager, text: str) -> str:
    return redact(text, manager.request.declarations)
