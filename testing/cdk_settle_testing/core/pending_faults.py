"""The faults that a test has injected and that have not occurred yet."""

from collections import defaultdict, deque
from typing import Any


class PendingFaults:
    def __init__(self) -> None:
        self._by_name: defaultdict[str, deque[Any]] = defaultdict(deque)

    def inject(self, fault: str, value: Any = True, times: int = 1) -> None:
        self._by_name[fault].extend([value] * times)

    def take_next_fault(self, fault: str) -> Any:
        """Remove one pending occurrence of the fault and return its value. Return None if none is pending."""
        pending = self._by_name.get(fault)
        return pending.popleft() if pending else None

    def clear(self) -> None:
        self._by_name.clear()
