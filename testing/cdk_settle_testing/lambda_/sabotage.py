"""Interrupts one of a handler's API calls or responses, for the tests that try every point of interruption."""

from dataclasses import dataclass
from typing import Literal, get_args

from cdk_settle_testing.errors import Killed, UsageError

Mode = Literal["kill_before", "kill_after", "lose_reply"]
MODES: tuple[Mode, ...] = get_args(Mode)


@dataclass
class Sabotage:
    point: int
    mode: Mode
    hit: str | None = None
    """This is the interrupted call, as ``service:Operation`` or ``PUT``. It is None until the call is made."""

    @property
    def fired(self) -> bool:
        return self.hit is not None


class Saboteur:
    def __init__(self) -> None:
        self.points: list[str] = []
        self._planned: dict[int, Sabotage] = {}

    def plan(self, index: int, mode: Mode) -> Sabotage:
        if mode not in MODES or index < 0:
            raise UsageError(f"sabotage({index!r}, {mode!r}): give an index from 0 and one of {', '.join(MODES)}")
        sabotage = Sabotage(len(self.points) + index, mode)
        self._planned[sabotage.point] = sabotage
        return sabotage

    def before(self, name: str) -> None:
        self.points.append(name)
        if self._strikes("kill_before"):
            raise Killed(f"before {name}")

    def after(self) -> bool:
        """Return whether the reply to the latest call is lost. Raise Killed if the handler is to be killed after it."""
        if self._strikes("kill_after"):
            raise Killed(f"after {self.points[-1]}")
        return self._strikes("lose_reply")

    def _strikes(self, mode: Mode) -> bool:
        sabotage = self._planned.get(len(self.points) - 1)
        if sabotage is None or sabotage.mode != mode:
            return False
        sabotage.hit = self.points[-1]
        return True
