"""The reconcile step. It looks, does what is possible now, and returns; waiting is the caller's job."""

from __future__ import annotations

import json
import logging
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from .kind import Kind
from .outcomes import Done, Failed, Outcome, Wait
from .setbacks import classify
from .teardown import undo

log = logging.getLogger("cdk_settle")

MAX_CRASHES = 3
UNDO_SECONDS = 100
"""How long a failed request may spend on starting to remove what it made."""
SLOWEST_POLL = 10

Work = Callable[[Kind], Wait | Done]


def step(kind: Kind, work: Work, *, deleting: bool = False) -> Outcome:
    """Run `work` once, under the deadline. Whatever it raises becomes an outcome. A `Wait` has its seconds set."""
    run, memo = kind.run, kind.run.memo
    memo.crashes = 0
    if deleting:
        memo.action = "delete"
    outcome: Outcome
    if memo.failure is None:
        outcome = _attempt(kind, work)
        if isinstance(outcome, Wait) and run.now >= memo.deadline:
            outcome = _timed_out(kind, outcome)
        if isinstance(outcome, Failed):
            memo.failure = _redact(kind, outcome.reason)
    if memo.failure is not None:
        outcome = _wind_up(kind, memo.failure, deleting)
    return _conclude(kind, outcome)


def after_crash(kind: Kind, error: str) -> Outcome:
    """Account for a step that died. This makes no AWS call, so that it survives whatever killed the step."""
    run, memo = kind.run, kind.run.memo
    memo.unsure = True
    memo.crashes += 1
    if memo.crashes < MAX_CRASHES and run.now + kind.read_lag < memo.deadline:
        # What the dead step wrote must show before the next one looks.
        return _conclude(kind, Wait(f"the last step died ({error})", kind.read_lag, blind=True))
    died = f"the handler died ({error}). Last seen: {memo.last_seen}. See the provider's log group, then try again."
    return _conclude(kind, Failed(memo.failure or died))


def _attempt(kind: Kind, work: Work) -> Outcome:
    try:
        outcome = work(kind)
    except Exception as error:
        return classify(kind, error)
    kind.run.forget("throttled", "outage")
    return outcome


def _timed_out(kind: Kind, wait: Wait) -> Failed:
    memo = kind.run.memo
    minutes = (kind.run.now - memo.started) / 60
    seen = f"{memo.last_seen}; then {wait.why}" if wait.blind else wait.why
    return Failed(
        f"timed out after {minutes:.2g} minutes. Last seen: {seen}. Mend what holds it up, or raise timeout "
        "(55 minutes at most), then try again."
    )


def _wind_up(kind: Kind, failure: str, deleting: bool) -> Wait | Failed:
    def clear_up(kind: Kind) -> Wait | Done:
        if deleting:
            kind.abandon_delete()
            return Done()
        return undo(kind) or Done()

    outcome = _attempt(kind, clear_up)
    if isinstance(outcome, Wait) and kind.run.patient_with("undo", UNDO_SECONDS):
        return Wait(f"undoing a failed request: {outcome.why}", outcome.seconds)
    if isinstance(outcome, Done):
        return Failed(failure)
    remains = outcome.why if isinstance(outcome, Wait) else outcome.reason
    return Failed(f"{failure} Clearing up is not finished: {remains}")


def _conclude(kind: Kind, outcome: Outcome) -> Outcome:
    run, memo = kind.run, kind.run.memo
    action = "undo" if memo.failure and isinstance(outcome, Wait) else memo.action
    line: dict[str, Any] = {"resource": kind.request.owner.logical_id, "kind": kind.spec.noun}
    line |= {"request": kind.request.id, "id": memo.target or kind.request.physical_id, "action": action}
    if isinstance(outcome, Wait):
        seconds = _poll_seconds(kind) if outcome.seconds is None else outcome.seconds
        outcome = replace(outcome, why=_redact(kind, outcome.why), seconds=seconds)
        line |= {"outcome": "wait", "why": outcome.why, "seconds": seconds}
        memo.not_before = run.now + seconds
        if not outcome.blind:
            memo.last_seen = outcome.why[:500]
    elif isinstance(outcome, Failed):
        outcome = replace(outcome, reason=_redact(kind, outcome.reason))
        line |= {"outcome": "failed", "why": outcome.reason}
    else:
        line |= {"outcome": "done", "why": _redact(kind, outcome.note)}
    log.info(json.dumps({**line, "state": kind.last_state, "elapsed": round(run.now - memo.started)}))
    return outcome


def _poll_seconds(kind: Kind) -> int:
    """Quick at first, slower as a wait drags on: an hour of one-second polls would overflow the waiter's history."""
    elapsed = kind.run.now - kind.run.memo.started
    seconds = max(kind.poll_seconds, min(int(elapsed // 60), SLOWEST_POLL))
    # Jitter keeps clusters that started together from polling together.
    return seconds + random.randint(-1, 1) if seconds == SLOWEST_POLL else seconds


def _redact(kind: Kind, text: str) -> str:
    """AWS sometimes quotes a rejected value in its error. Very short values are left, or nothing would be legible."""
    secrets = [values[prop.name] for values in kind.request.declarations for prop in kind.spec.props if prop.secret]
    for secret in sorted(_secret_texts(secrets), key=len, reverse=True):
        # "cluster" is an argument of most Spark steps, and a word of most messages.
        if len(secret) > 5 and secret not in kind.spec.noun:
            text = text.replace(secret, "***")
    return text


def _secret_texts(value: Any, inside: bool = False) -> Iterator[str]:
    """The values of `properties` and `args`. Names of steps and classifications stay readable."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secret_texts(item, inside or key in ("properties", "args"))
    elif isinstance(value, list):
        for item in value:
            yield from _secret_texts(item, inside)
    elif isinstance(value, str) and inside:
        yield value
