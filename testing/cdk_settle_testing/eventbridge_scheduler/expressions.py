"""Computes the times at which a schedule expression fires ("Schedule types in EventBridge Scheduler")."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import count
from zoneinfo import ZoneInfo

from cdk_settle_testing.errors import AwsError

_SECONDS_PER_TIME_UNIT = {"minute": 60, "hour": 3600, "day": 86_400}
_DAY_AND_MONTH_NAMES = ("SUN MON TUE WED THU FRI SAT", "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
_NUMBER_BY_DAY_OR_MONTH_NAME = {
    name: str(number) for names in _DAY_AND_MONTH_NAMES for number, name in enumerate(names.split(), 1)
}
_CRON_FIELD_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (1, 7), (1970, 2199))


def schedule_firing_times(expression: str, zone_name: str, start: float) -> Iterator[float]:
    """Return the times at which the expression fires, from `start` on. A rate expression first fires at `start`."""
    zone = UTC if zone_name in ("UTC", "Etc/UTC") else ZoneInfo(zone_name)
    if rate := re.fullmatch(r"rate\(([1-9]\d*) (minute|hour|day)s?\)", expression):
        return count(start, int(rate[1]) * _SECONDS_PER_TIME_UNIT[rate[2]])
    if once := re.fullmatch(r"at\((\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\)", expression):
        return iter([datetime.fromisoformat(once[1]).replace(tzinfo=zone).timestamp()])
    cron = re.fullmatch(r"cron\((.*)\)", expression)
    fields = (
        re.sub("[A-Z]{3}", lambda name: _NUMBER_BY_DAY_OR_MONTH_NAME.get(name[0], "!"), cron[1].upper()).split()
        if cron
        else []
    )
    if len(fields) != len(_CRON_FIELD_RANGES) or (fields[2] == "?") == (fields[4] == "?"):
        raise _invalid_schedule_expression_error(expression)
    if re.search("[LW#]", fields[2] + fields[4]):
        raise AwsError("NotEmulated", "The test cloud does not model L, W or # in a cron expression.")
    return _cron_firing_times(
        [_cron_field_values(text, *limits) for text, limits in zip(fields, _CRON_FIELD_RANGES, strict=True)],
        zone,
        start,
    )


def _cron_firing_times(fields: list[list[int]], zone: tzinfo, start: float) -> Iterator[float]:
    minutes, hours, days, months, week_days, years = fields
    day = datetime.fromtimestamp(start, zone).date()
    while day.year <= years[-1]:
        if day.day in days and day.month in months and int(day.strftime("%w")) + 1 in week_days and day.year in years:
            for local in (datetime.combine(day, time(hour, minute), zone) for hour in hours for minute in minutes):
                # A schedule skips a time that daylight saving leaves out, and fires once at a time that is repeated.
                exists = datetime.fromtimestamp(local.timestamp(), zone).hour == local.hour
                if exists and local.timestamp() >= start:
                    yield local.timestamp()
        day += timedelta(days=1)


def _cron_field_values(text: str, least: int, most: int) -> list[int]:
    found: set[int] = set()
    for item in text.split(","):
        if not (parts := re.fullmatch(r"(?:[*?]|(\d+)(?:-(\d+))?)(?:/([1-9]\d*))?", item)):
            raise _invalid_schedule_expression_error(text)
        first = int(parts[1] or least)
        last = int(parts[2] or (first if parts[1] and not parts[3] else most))
        if not least <= min(first, last) <= max(first, last) <= most:
            raise _invalid_schedule_expression_error(text)
        span = [*range(first, last + 1)] or [*range(first, most + 1), *range(least, last + 1)]
        found.update(span[:: int(parts[3] or 1)])
    return sorted(found)


def _invalid_schedule_expression_error(text: str) -> AwsError:
    return AwsError("ValidationException", f"Invalid Schedule Expression {text}.")
