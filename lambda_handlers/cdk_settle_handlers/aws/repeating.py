"""Repeats a call within one invocation. Waits of more than seconds belong to the waiter."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def repeating(
    call: Callable[[], T],
    sleep: Callable[[float], None],
    *,
    attempts: int,
    delay: Callable[[int], float],
    on: Callable[[BaseException], bool],
) -> T:
    """`delay` gives the seconds to wait after that many failures. The last error is raised as it is."""
    try:
        return call()
    except Exception as error:
        if not on(error):
            raise
    # Most requests never get here, and compiling it would be a twentieth of their cold start.
    from tenacity import Retrying, retry_if_exception, stop_after_attempt

    sleep(delay(1))
    return Retrying(
        retry=retry_if_exception(on),
        stop=stop_after_attempt(attempts - 1),
        wait=lambda state: delay(state.attempt_number + 1),
        sleep=sleep,
        reraise=True,
    )(call)
