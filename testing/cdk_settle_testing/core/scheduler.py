"""Cooperative processes in virtual time.

A process is a generator. It yields the seconds to sleep, or a `Signal` to wait for.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Generator
from typing import Protocol, TypeAlias, TypeVar

from cdk_settle_testing.errors import UsageError

T = TypeVar("T")
Process: TypeAlias = Generator["float | Signal", None, T]

# A simulation that is still busy after this many seconds is assumed to be in an endless loop.
MAX_RUN_SECONDS = 30 * 24 * 3600.0


class Clock(Protocol):
    def now(self) -> float: ...
    def advance(self, seconds: float, /) -> object: ...


class Signal:
    """An event that fires once. A process that waits for a signal that has already fired continues at once."""

    def __init__(self) -> None:
        self.fired = False
        self._listeners: list[Callable[[], object]] = []

    def fire(self) -> None:
        self.fired = True
        listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener()

    def then(self, listener: Callable[[], object]) -> None:
        if self.fired:
            listener()
        else:
            self._listeners.append(listener)


class Timer:
    def __init__(self, action: Callable[[], object]) -> None:
        self.action = action
        self.cancelled = False

    def cancel(self) -> None:
        self.cancelled = True


class Scheduler:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._queue: list[tuple[float, int, Timer]] = []
        self._background: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._running = False

    def after(self, seconds: float, action: Callable[[], object]) -> Timer:
        timer = Timer(action)
        heapq.heappush(self._queue, (self._clock.now() + seconds, next(self._order), timer))
        return timer

    def in_background(self, time: float, action: Callable[[], object]) -> Timer:
        """Schedule a recurring action. It runs when the clock reaches `time`, but does not itself move the clock."""
        timer = Timer(action)
        heapq.heappush(self._background, (time, next(self._order), timer))
        return timer

    def spawn(self, process: Process[object]) -> Signal:
        """Start a process, and return a signal that fires when the process ends."""
        ended = Signal()

        def resume() -> None:
            try:
                awaited = next(process)
            except StopIteration:
                ended.fire()
                return
            if isinstance(awaited, Signal):
                awaited.then(lambda: self.after(0, resume))
            else:
                self.after(awaited, resume)

        self.after(0, resume)
        return ended

    def first(self, *signals: Signal, timeout: float | None = None) -> Signal:
        """Return a signal that fires when the first of `signals` fires, or after `timeout` seconds."""
        first = Signal()
        if timeout is not None:
            first.then(self.after(timeout, first.fire).cancel)
        for signal in signals:
            signal.then(first.fire)
        return first

    def next_due(self) -> float:
        wanted, background = _first_due(self._queue), _first_due(self._background)
        return min(wanted, background) if self._queue or background <= self._clock.now() else math.inf

    def step(self) -> None:
        """Move the clock to the next action that is due, and run that action."""
        if (due := self.next_due()) < math.inf:
            if due > self._clock.now():
                self._clock.advance(due - self._clock.now())
            heapq.heappop(self._queue if _first_due(self._queue) == due else self._background)[2].action()

    def run(self, until: Signal | None = None) -> None:
        """Run actions until the signal fires. Without a signal, run until no action is left."""
        if self._running:
            raise UsageError("The world is already running: inside at() or a hook, use start_deploy/start_destroy")
        self._running = True
        limit = self._clock.now() + MAX_RUN_SECONDS
        try:
            while not (until and until.fired) and (due := self.next_due()) < math.inf:
                if due > limit:
                    raise UsageError("The world is still busy after 30 days of virtual time")
                self.step()
        finally:
            self._running = False
        if until and not until.fired:
            raise UsageError("Nothing is left to run, but what is awaited has not happened")


def _first_due(queue: list[tuple[float, int, Timer]]) -> float:
    while queue and queue[0][2].cancelled:
        heapq.heappop(queue)
    return queue[0][0] if queue else math.inf
