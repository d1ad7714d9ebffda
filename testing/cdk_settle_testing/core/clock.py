"""The virtual clock of the test cloud."""

DEFAULT_START_TIME = 1_800_000_000.0


class VirtualClock:
    """A clock in epoch seconds, which moves only when `advance` or `sleep` is called."""

    def __init__(self, start: float = DEFAULT_START_TIME) -> None:
        self._start = start
        self._offset = 0.0

    def now(self) -> float:
        return self._start + self._offset

    def advance(self, seconds: float) -> None:
        if not 0 <= seconds < float("inf"):
            raise ValueError(f"cannot advance the clock by {seconds} seconds: give a finite number, zero or more")
        self._offset += seconds

    def sleep(self, seconds: float) -> None:
        self.advance(seconds)
