"""Interrupts one of a handler's API calls or responses, for the tests that try every point of interruption."""

from dataclasses import dataclass
from typing import Literal, get_args

from cdk_settle_testing.errors import Killed, UsageError

InterruptionMode = Literal["kill_before", "kill_after", "lose_reply"]
INTERRUPTION_MODES: tuple[InterruptionMode, ...] = get_args(InterruptionMode)


@dataclass
class Interruption:
    point: int
    mode: InterruptionMode
    hit: str | None = None
    """This is the interrupted call, as ``service:Operation`` or ``PUT``. It is None until the call is made."""

    @property
    def fired(self) -> bool:
        return self.hit is not None


class CallInterrupter:
    def __init__(self) -> None:
        self.interruption_points: list[str] = []
        self._by_index: dict[int, Interruption] = {}

    def plan(self, index: int, mode: InterruptionMode) -> Interruption:
        if mode not in INTERRUPTION_MODES or index < 0:
            raise UsageError(
                f"interrupt_call({index!r}, {mode!r}): give an index from 0 and one of {', '.join(INTERRUPTION_MODES)}"
            )
        interruption = Interruption(len(self.interruption_points) + index, mode)
        self._by_index[interruption.point] = interruption
        return interruption

    def before(self, name: str) -> None:
        self.interruption_points.append(name)
        if self._interrupts("kill_before"):
            raise Killed(f"before {name}")

    def after(self) -> bool:
        """Return whether the reply to the latest call is lost. Raise Killed if the handler is to be killed after it."""
        if self._interrupts("kill_after"):
            raise Killed(f"after {self.interruption_points[-1]}")
        return self._interrupts("lose_reply")

    def _interrupts(self, mode: InterruptionMode) -> bool:
        interruption = self._by_index.get(len(self.interruption_points) - 1)
        if interruption is None or interruption.mode != mode:
            return False
        interruption.hit = self.interruption_points[-1]
        return True
