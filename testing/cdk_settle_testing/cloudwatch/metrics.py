"""Stores the data points of every CloudWatch metric."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

NEW_METRIC_SECONDS = 120
"""A new metric has no statistics for this many seconds ("Publish custom metrics" in the CloudWatch guide)."""
STATISTICS: dict[str, Callable[[Sequence[float]], float]] = {
    "Average": fmean,
    "Maximum": max,
    "Minimum": min,
    "SampleCount": len,
    "Sum": sum,
}

_Key = tuple[str, str, frozenset[tuple[str, str]]]


class Metrics:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._points: defaultdict[_Key, list[tuple[float, float]]] = defaultdict(list)
        self._visible_from: dict[_Key, float] = {}

    def add(self, namespace: str, name: str, dimensions: Mapping[str, str], time: float, value: float) -> None:
        key = (namespace, name, frozenset(dimensions.items()))
        self._visible_from.setdefault(key, self._now() + NEW_METRIC_SECONDS)
        insort(self._points[key], (time, value))

    def by_period(
        self, namespace: str, name: str, dimensions: Mapping[str, str], start: float, end: float, period: int
    ) -> dict[float, list[float]]:
        """Return a metric's values grouped by the start time of their period, oldest first.

        Empty periods are left out.
        """
        key = (namespace, name, frozenset(dimensions.items()))
        points = self._points[key] if self._now() >= self._visible_from.get(key, 0) else []
        periods: dict[float, list[float]] = {}
        for time, value in points[bisect_left(points, (start,)) : bisect_left(points, (end,))]:
            periods.setdefault(start + (time - start) // period * period, []).append(value)
        return periods

    def names(self) -> list[_Key]:
        return list(self._visible_from)
