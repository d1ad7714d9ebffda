"""Retries a failed AWS call within the time that its caller has left. Step Functions handles longer waits."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class DeadlineTooCloseError(Exception):
    """A call was not sent, because it could have lasted beyond the deadline."""


class Deadline(NamedTuple):
    """The time by which all calls must have ended, with the clock that measures it."""

    clock: Callable[[], float]
    sleep: Callable[[float], None]
    at: float = math.inf

    def of_lambda_invocation(self, context: Any) -> Deadline:
        """The time at which Lambda ends the function."""
        return self._replace(at=self.clock() + context.get_remaining_time_in_millis() / 1000)

    def earlier_by(self, seconds: float) -> Deadline:
        return self._replace(at=self.at - seconds)

    @property
    def seconds_left(self) -> float:
        return self.at - self.clock()


class RetryPolicy(NamedTuple):
    should_retry: Callable[[BaseException, int], bool]
    """Takes an error and the number of attempts so far, and says whether to try again."""
    max_total_seconds: float = math.inf
    """No retry starts later than this many seconds after the first attempt."""
    first_delay: float = 1
    max_delay: float = 20

    def delay_after(self, attempts: int) -> float:
        """Exponential backoff with full jitter, as in AWS's SDKs."""
        return random.uniform(0, min(self.first_delay * 2.0 ** (attempts - 1), self.max_delay))


NO_RETRIES = RetryPolicy(lambda _error, _attempts: False)


def with_retries(call: Callable[[], T], policy: RetryPolicy, deadline: Deadline, *, call_seconds: float) -> T:
    """No attempt starts unless `call_seconds`, its longest duration, are left. The last error is raised as it is."""
    if deadline.seconds_left < call_seconds:
        raise DeadlineTooCloseError("too little time is left for another call")
    last_start = min(deadline.clock() + policy.max_total_seconds, deadline.at - call_seconds)
    try:
        return call()
    except Exception as error:
        if not policy.should_retry(error, 1):
            raise
        first_error = [error]
    # tenacity is imported only when needed: most requests never retry, and the import slows a cold start.
    from tenacity import Retrying

    def attempt() -> T:
        if first_error:
            raise first_error.pop()
        return call()

    return Retrying(
        retry=lambda state: bool(
            (error := state.outcome and state.outcome.exception()) and policy.should_retry(error, state.attempt_number)
        ),
        wait=lambda state: policy.delay_after(state.attempt_number),
        stop=lambda state: deadline.clock() + state.upcoming_sleep > last_start,
        sleep=deadline.sleep,
        reraise=True,
    )(attempt)
