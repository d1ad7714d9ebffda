"""Stores the data points of every CloudWatch metric."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

NEW_METRIC_VISIBILITY_DELAY_SECONDS = 120
"""A new metric has no statistics for this many seconds ("Publish custom metrics" in the CloudWatch guide)."""
STATISTIC_FUNCTIONS_BY_NAME: dict[str, Callable[[Sequence[float]], float]] = {
    "Average": fmean,
    "Maximum": max,
    "Minimum": min,
    "SampleCount": len,
    "Sum": sum,
}

_MetricIdentifier = tuple[str, str, frozenset[tuple[str, str]]]


class MetricStore:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._points: defaultdict[_MetricIdentifier, list[tuple[float, float]]] = defaultdict(list)
        self._visible_from: dict[_MetricIdentifier, float] = {}

    def add_data_point(
        self, namespace: str, name: str, dimensions: Mapping[str, str], time: float, value: float
    ) -> None:
        key = (namespace, name, frozenset(dimensions.items()))
        self._visible_from.setdefault(key, self._now() + NEW_METRIC_VISIBILITY_DELAY_SECONDS)
        insort(self._points[key], (time, value))

    def values_by_period(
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

    def metric_identifiers(self) -> list[_MetricIdentifier]:
        return list(self._visible_from)
