"""Computes the longest gap between two runs of a schedule, which sets how long the overdue alarm waits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from cdk_settle_handlers.model.types import InvalidPropertyValue

_MINUTES_PER_UNIT = {"minute": 1, "hour": 60, "day": 1440}
_LATEST_DAYLIGHT_SAVING_CHANGE_HOUR = 4
"""Daylight saving changes happen before this hour of the day."""
_DATES_FOR_CRON_EVALUATION = [date(2027, 1, 1) + timedelta(days) for days in range(731)]
"""The sample period in which schedules are evaluated. These two years have months of every length."""


class _CronField(NamedTuple):
    name: str
    min_value: int
    max_value: int
    value_names: str = ""

    def matching_values(self, text: str) -> set[int]:
        return {value for item in text.split(",") for value in self._expand_range(item)}

    def _expand_range(self, item: str) -> Iterator[int]:
        span, has_step, step = item.partition("/")
        start, has_end, end = span.partition("-")
        first = self.min_value if span in ("*", "?") else self._parse_value(start)
        last = self._parse_value(end) if has_end else self.max_value if has_step or span in ("*", "?") else first
        if has_step and not (step.isdecimal() and int(step)):
            raise InvalidPropertyValue(f"its {self.name} has the step {step!r}, which must be a whole number above 0")
        size = self.max_value - self.min_value + 1
        # A range such as FRI-MON wraps around.
        for offset in range(0, (last - first) % size + 1, int(step or 1)):
            yield (first - self.min_value + offset) % size + self.min_value

    def _parse_value(self, text: str) -> int:
        if text.upper() in (words := self.value_names.split()):
            return words.index(text.upper()) + 1
        if not (text.isdecimal() and self.min_value <= int(text) <= self.max_value):
            raise InvalidPropertyValue(
                f"its {self.name} has {text!r}, which must be from {self.min_value} to {self.max_value}"
            )
        return int(text)


_CRON_MINUTE_FIELD, _CRON_HOUR_FIELD, _CRON_DAY_FIELD = (
    _CronField("minute", 0, 59),
    _CronField("hour", 0, 23),
    _CronField("day", 1, 31),
)
_CRON_MONTH_FIELD = _CronField("month", 1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
_CRON_WEEK_DAY_FIELD = _CronField("week_day", 1, 7, "SUN MON TUE WED THU FRI SAT")


def longest_minutes_between_runs(expression: str, *, has_daylight_saving: bool) -> float:
    """The longest gap between two runs, in minutes.

    The gap is infinite for a schedule that ends or fires about once a month.
    """
    if rate := re.fullmatch(r"rate\(([1-9][0-9]*) (minute|hour|day)s?\)", expression):
        return int(rate[1]) * _MINUTES_PER_UNIT[rate[2]]
    cron = re.fullmatch(r"cron\((.*)\)", expression)
    if not cron or len(fields := cron[1].split()) != 6:
        raise InvalidPropertyValue("it must be a rate, or a cron expression of six fields")
    minute, hour, day, month, week_day, year = fields
    if (day == "?") == (week_day == "?"):
        raise InvalidPropertyValue("exactly one of its day and week_day must be ?")
    if (
        year != "*"
        or len(_CRON_MONTH_FIELD.matching_values(month)) < 12
        or re.search("[LW]", day)
        or re.search("[L#]", week_day)
    ):
        return float("inf")
    minutes, hours = sorted(_CRON_MINUTE_FIELD.matching_values(minute)), sorted(_CRON_HOUR_FIELD.matching_values(hour))
    days, week_days = _CRON_DAY_FIELD.matching_values(day), _CRON_WEEK_DAY_FIELD.matching_values(week_day)
    firing = (
        n
        for n, one in enumerate(_DATES_FOR_CRON_EVALUATION)
        if one.day in days and one.isoweekday() % 7 + 1 in week_days
    )
    firing_hours = [24 * n + hour for n in firing for hour in hours]
    gaps = [later - earlier for earlier, later in pairwise(firing_hours)]
    if has_daylight_saving:
        # Scheduler skips a time that does not exist in spring, and a night in autumn is an hour longer.
        triples = zip(firing_hours, firing_hours[1:], firing_hours[2:], strict=False)
        gaps += [later - earlier for earlier, lost, later in triples if lost % 24 < _LATEST_DAYLIGHT_SAVING_CHANGE_HOUR]
        gaps.append(max(gaps) + 1)
    return max([60 * max(gaps) - minutes[-1] + minutes[0], *(later - earlier for earlier, later in pairwise(minutes))])
