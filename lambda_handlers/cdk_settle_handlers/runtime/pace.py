"""How long a request waits, so that a stack's requests together stay within AWS's rate limits.

Requests share no state. Each one counts the stack's running waiters, and takes its turn and its share from that.
"""

from __future__ import annotations

import math
import random
import re
from contextlib import suppress

from botocore.exceptions import BotoCoreError, ClientError

from ..model.rates import Rate
from .checkpoint import Checkpoint, Stage
from .manager import AnyManager
from .outcomes import NotBefore

SLOWEST_POLL = 10
"""For a request that is alone."""
POLLING_SHARE = 1 / 2
"""Of the limit on polls. The rest is left to the account's other callers."""
LONGEST_BACKOFF = 30
_BRIEF_SECONDS = 60
"""A request that ends sooner, and is never throttled, does not look at the crowd."""
_TRUSTED_SECONDS = 90
"""How long a count holds. The crowd may be of a quicker kind, and soon gone."""


def gives_way(checkpoint: Checkpoint) -> bool:
    """Not if waiting its turn did not help, since the load is then someone else's, nor while a cluster could leak."""
    return checkpoint.stage is not Stage.UNDO and not checkpoint.journal.counts.get("throttled")


def count_crowd(manager: AnyManager) -> None:
    """Bring the count up to date, if a wait depends on it. Together, a stack's requests count about once a second."""
    run, crowd = manager.run, manager.run.checkpoint.crowd
    if not (run.census and _minds_the_crowd(manager)):
        return
    is_slowed = run.count("throttled") or _crowded_poll(manager) > manager.poll_seconds
    lifetime = min(max(crowd.peers, SLOWEST_POLL), _TRUSTED_SECONDS)
    is_due = not crowd.counted_at or (is_slowed and run.now - crowd.counted_at >= lifetime)
    if is_due and not run.recently("census", lifetime):
        run.record("census")
        with suppress(ClientError, BotoCoreError):  # Then the last count will do.
            (crowd.ahead, crowd.peers), crowd.counted_at = run.census(), run.now


def after_throttle(manager: AnyManager, operation: str) -> int:
    """Until the requests that came earlier have had their turn, and longer with each refusal in a row."""
    run, crowd = manager.run, manager.run.checkpoint.crowd
    crowd.was_throttled = True
    run.record("throttled")
    count_crowd(manager)
    longest = min(2 ** min(run.count("throttled"), 5) + manager.poll_seconds, LONGEST_BACKOFF)
    rate, calls = _queue_for(manager, operation)
    own, last = (crowd.counted_at + rate.seconds_for(n * calls) - run.now for n in (crowd.ahead + 1, crowd.peers))
    # If its turn has passed, another request has taken it, and has left a gap somewhere in the queue.
    turn = _in_time(manager, own if own > 0 else random.uniform(0, last))
    crowd.turn_at, crowd.seconds_each = run.now + turn, calls / rate.per_second
    return max(random.randint(longest // 2 + 1, longest), min(turn, _TRUSTED_SECONDS))


def await_turn(manager: AnyManager) -> NotBefore | None:
    """A long wait is broken up to count again, which costs the kind's service no call."""
    run, crowd = manager.run, manager.run.checkpoint.crowd
    if crowd.turn_at <= run.now:
        return None
    count_crowd(manager)
    crowd.turn_at = min(crowd.turn_at, run.now + crowd.ahead * crowd.seconds_each)
    seconds = min(math.ceil(crowd.turn_at - run.now), _TRUSTED_SECONDS)
    return NotBefore(f"letting {crowd.ahead} earlier requests go first", seconds, blind=True) if seconds else None


def poll_seconds(manager: AnyManager) -> int:
    """Quick at first, slower as a wait drags on: an hour of one-second polls would overflow the waiter's history."""
    seconds = max(manager.poll_seconds, min(int(manager.run.elapsed // 60), SLOWEST_POLL))
    if _minds_the_crowd(manager) and (crowded := _crowded_poll(manager)) > seconds:
        trusted = max(manager.run.elapsed, _TRUSTED_SECONDS)
        return max(seconds, _in_time(manager, min(crowded, trusted) * random.uniform(0.75, 1.25)))
    # Jitter keeps clusters that started together from polling together.
    return seconds + random.randint(-1, 1) if seconds == SLOWEST_POLL else seconds


def _queue_for(manager: AnyManager, operation: str) -> tuple[Rate, int]:
    """The limit, and the calls of each request under it. A create or a delete queues for its write at once."""
    checkpoint, limits = manager.run.checkpoint, manager.rate_limits
    is_delete = checkpoint.action == "delete"
    is_writing = is_delete or checkpoint.stage is Stage.CREATE or re.match(limits.as_slow_as_writes, operation)
    return limits.writes if is_writing else limits.polls, manager.writes_to_delete() if is_delete else 1


def _minds_the_crowd(manager: AnyManager) -> bool:
    """The count does not tell kinds apart, so a crowd of quick requests must not hold up a slow kind's start."""
    return manager.run.checkpoint.crowd.was_throttled or manager.run.elapsed >= _BRIEF_SECONDS


def _crowded_poll(manager: AnyManager) -> float:
    return manager.run.checkpoint.crowd.peers / (manager.rate_limits.polls.per_second * POLLING_SHARE)


def _in_time(manager: AnyManager, seconds: float) -> int:
    """Waiting for others must leave time for the steps that are still to come."""
    run, checkpoint = manager.run, manager.run.checkpoint
    if checkpoint.stage is Stage.UNDO:
        return 0
    due = checkpoint.deadline if checkpoint.overtime.answered else checkpoint.overtime.answer_by or checkpoint.deadline
    return math.ceil(min(seconds, (due - run.now) / 4))
