"""Interrupts one of a handler's API calls or responses, for the tests that try every point of interruption."""

from dataclasses import dataclass
from typing import Literal, get_args

from cdk_settle_testing.errors import EmulatorUsageError, InvocationKilled

CallInterruptionMode = Literal["kill_before", "kill_after", "lose_reply"]
INTERRUPTION_MODES: tuple[CallInterruptionMode, ...] = get_args(CallInterruptionMode)


@dataclass
class CallInterruption:
    call_index: int
    mode: CallInterruptionMode
    interrupted_call_name: str | None = None
    """The name of the interrupted call, ``service:Operation`` or ``PUT``. It is None until the call is made."""

    @property
    def has_happened(self) -> bool:
        return self.interrupted_call_name is not None


class CallInterrupter:
    def __init__(self) -> None:
        self.interruption_points: list[str] = []
        self._by_index: dict[int, CallInterruption] = {}

    def plan_interruption(self, index: int, mode: CallInterruptionMode) -> CallInterruption:
        if mode not in INTERRUPTION_MODES or index < 0:
            raise EmulatorUsageError(
                f"interrupt_call({index!r}, {mode!r}): give an index from 0 and one of {', '.join(INTERRUPTION_MODES)}"
            )
        interruption = CallInterruption(len(self.interruption_points) + index, mode)
        self._by_index[interruption.call_index] = interruption
        return interruption

    def before_call(self, name: str) -> None:
        self.interruption_points.append(name)
        if self._should_interrupt_latest_call("kill_before"):
            raise InvocationKilled(f"before {name}")

    def after_call(self) -> bool:
        """Return whether the test drops the last API call's reply. In the mode kill_after, kill the invocation."""
        if self._should_interrupt_latest_call("kill_after"):
            raise InvocationKilled(f"after {self.interruption_points[-1]}")
        return self._should_interrupt_latest_call("lose_reply")

    def _should_interrupt_latest_call(self, mode: CallInterruptionMode) -> bool:
        interruption = self._by_index.get(len(self.interruption_points) - 1)
        if interruption is None or interruption.mode != mode:
            return False
        interruption.interrupted_call_name = self.interruption_points[-1]
        return True
