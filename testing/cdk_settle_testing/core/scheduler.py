"""Cooperative processes in virtual time.

A process is a generator. It yields the seconds to sleep, or a `OneTimeSignal` to wait for.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Generator
from typing import Protocol, TypeAlias, TypeVar

from cdk_settle_testing.errors import EmulatorUsageError

T = TypeVar("T")
SimulatedProcess: TypeAlias = Generator["float | OneTimeSignal", None, T]

# A simulation that is still busy after this many seconds is assumed to be in an endless loop.
MAX_SIMULATED_SECONDS = 30 * 24 * 3600.0


class AdvanceableClock(Protocol):
    def now(self) -> float: ...
    def advance(self, seconds: float, /) -> object: ...


class OneTimeSignal:
    """An event that fires once. A process that waits for a signal that has already fired continues at once."""

    def __init__(self) -> None:
        self.fired = False
        self._listeners: list[Callable[[], object]] = []

    def fire(self) -> None:
        self.fired = True
        listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener()

    def on_fired(self, listener: Callable[[], object]) -> None:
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


class VirtualTimeScheduler:
    def __init__(self, clock: AdvanceableClock) -> None:
        self._clock = clock
        self._queue: list[tuple[float, int, Timer]] = []
        self._background: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._running = False

    def call_after(self, seconds: float, action: Callable[[], object]) -> Timer:
        timer = Timer(action)
        heapq.heappush(self._queue, (self._clock.now() + seconds, next(self._order), timer))
        return timer

    def call_in_background(self, time: float, action: Callable[[], object]) -> Timer:
        """Schedule a recurring action. It runs when the clock reaches `time`, but does not itself move the clock."""
        timer = Timer(action)
        heapq.heappush(self._background, (time, next(self._order), timer))
        return timer

    def start_process(self, process: SimulatedProcess[object]) -> OneTimeSignal:
        """Start a process, and return a signal that fires when the process ends."""
        ended = OneTimeSignal()

        def resume() -> None:
            try:
                awaited = next(process)
            except StopIteration:
                ended.fire()
                return
            if isinstance(awaited, OneTimeSignal):
                awaited.on_fired(lambda: self.call_after(0, resume))
            else:
                self.call_after(awaited, resume)

        self.call_after(0, resume)
        return ended

    def first_signal_or_timeout(self, *signals: OneTimeSignal, timeout: float | None = None) -> OneTimeSignal:
        """Return a signal that fires when the first of `signals` fires, or after `timeout` seconds."""
        first = OneTimeSignal()
        if timeout is not None:
            first.on_fired(self.call_after(timeout, first.fire).cancel)
        for signal in signals:
            signal.on_fired(first.fire)
        return first

    def next_action_time(self) -> float:
        wanted, background = _earliest_timer_time(self._queue), _earliest_timer_time(self._background)
        return min(wanted, background) if self._queue or background <= self._clock.now() else math.inf

    def run_next_action(self) -> None:
        """Move the clock to the next action that is due, and run that action."""
        if (due := self.next_action_time()) < math.inf:
            if due > self._clock.now():
                self._clock.advance(due - self._clock.now())
            heapq.heappop(self._queue if _earliest_timer_time(self._queue) == due else self._background)[2].action()

    def run(self, until: OneTimeSignal | None = None) -> None:
        """Run scheduled actions until the signal fires. Without a signal, run until no action is left."""
        if self._running:
            raise EmulatorUsageError(
                "The emulator is already running: inside schedule_after() or a hook, use start_deploy/start_destroy"
            )
        self._running = True
        limit = self._clock.now() + MAX_SIMULATED_SECONDS
        try:
            while not (until and until.fired) and (due := self.next_action_time()) < math.inf:
                if due > limit:
                    raise EmulatorUsageError("The emulator is still busy after 30 days of virtual time")
                self.run_next_action()
        finally:
            self._running = False
        if until and not until.fired:
            raise EmulatorUsageError("Nothing is left to run, but what is awaited has not happened")


def _earliest_timer_time(queue: list[tuple[float, int, Timer]]) -> float:
    while queue and queue[0][2].cancelled:
        heapq.heappop(queue)
    return queue[0][0] if queue else math.inf
