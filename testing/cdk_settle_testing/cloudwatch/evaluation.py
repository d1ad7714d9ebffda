"""Computes an alarm's state, as "Evaluating an alarm" and the page on missing data in the CloudWatch guide describe."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence

from cdk_settle_testing.cloudwatch.metrics import STATISTIC_FUNCTIONS_BY_NAME, MetricStore
from cdk_settle_testing.core.records import JsonDict
from cdk_settle_testing.errors import AwsError

HOUR, DAY = 3600, 86_400
EXTRA_ALARM_EVALUATION_PERIODS = 2
"""CloudWatch reads this many periods beyond an alarm's evaluation periods, as the examples in its guide show."""

_ALARM_COMPARISON_OPERATORS = {
    "GreaterThanThreshold": operator.gt,
    "GreaterThanOrEqualToThreshold": operator.ge,
    "LessThanThreshold": operator.lt,
    "LessThanOrEqualToThreshold": operator.le,
}
_ALARM_RULE_FUNCTION_PATTERN = re.compile(r'(ALARM|OK|INSUFFICIENT_DATA)\("?([^")]+)"?\)')


def metric_alarm_state(alarm: JsonDict, metrics: MetricStore, now: float) -> str:
    if "Statistic" not in alarm:
        return str(alarm["StateValue"])  # Alarms on metric math or percentiles are not evaluated.
    period, wanted = alarm["Period"], alarm["EvaluationPeriods"]
    # An alarm that spans more than a day takes into account only the metrics up to the full hour.
    end = now - now % (HOUR if period * wanted > DAY else 60)
    start = end - period * (wanted + EXTRA_ALARM_EVALUATION_PERIODS)
    dimensions = {one["Name"]: one["Value"] for one in alarm.get("Dimensions", [])}
    found = metrics.values_by_period(alarm["Namespace"], alarm["MetricName"], dimensions, start, end, period)
    breaches, statistic = (
        _ALARM_COMPARISON_OPERATORS[alarm["ComparisonOperator"]],
        STATISTIC_FUNCTIONS_BY_NAME[alarm["Statistic"]],
    )
    points = [
        (round((end - time) / period), breaches(statistic(one), alarm["Threshold"])) for time, one in found.items()
    ]
    return _alarm_state_from_data_points(alarm, points[-wanted:])


def _alarm_state_from_data_points(alarm: JsonDict, points: Sequence[tuple[int, bool]]) -> str:
    """Return the alarm's state. Each data point, oldest first, is (age in periods, whether it is breaching)."""
    wanted, treatment = alarm["EvaluationPeriods"], alarm.get("TreatMissingData", "missing")
    to_alarm, missing = alarm.get("DatapointsToAlarm") or wanted, wanted - len(points)
    breaching = sum(breaches for _, breaches in points) + (missing if treatment == "breaching" else 0)
    if breaching >= to_alarm:
        return "ALARM"
    if treatment in ("breaching", "notBreaching") or breaching < len(points):
        return "OK"
    if treatment == "ignore":
        return str(alarm["StateValue"])
    if not points:
        return "INSUFFICIENT_DATA"
    # The alarm fires only if its oldest data point is old enough ("Avoiding premature transitions to alarm state").
    return "ALARM" if points[0][0] >= to_alarm else str(alarm["StateValue"])


def alarm_names_in_composite_rule(rule: str) -> list[str]:
    return [name.rpartition(":alarm:")[2] for _, name in _ALARM_RULE_FUNCTION_PATTERN.findall(rule)]


def composite_alarm_state(rule: str, state_of: Callable[[str], str]) -> str:
    plain = _ALARM_RULE_FUNCTION_PATTERN.sub(
        lambda test: str(state_of(alarm_names_in_composite_rule(test[0])[0]) == test[1]).upper(), rule
    )
    return "ALARM" if _evaluate_composite_alarm_rule(iter(re.findall(r"\w+|\S", plain))) else "OK"


def _evaluate_composite_alarm_rule(words: Iterator[str]) -> bool:
    """Evaluate an alarm rule up to its closing parenthesis. NOT has the highest precedence, then AND, then OR."""
    alternatives, negated = [True], False
    for word in words:
        if word == ")":
            break
        if word == "NOT":
            negated = not negated
        elif word == "OR":
            alternatives.append(True)
        elif word in ("(", "TRUE", "FALSE"):
            alternatives[-1] &= (_evaluate_composite_alarm_rule(words) if word == "(" else word == "TRUE") != negated
            negated = False
        elif word != "AND":
            raise AwsError("ValidationError", f"Error in AlarmRule: unsupported token {word!r}")
    return any(alternatives)
