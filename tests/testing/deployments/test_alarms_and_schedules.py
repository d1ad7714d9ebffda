"""Tests the emulations of CloudWatch and EventBridge Scheduler against the examples in their guides."""

from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from botocore.exceptions import ClientError

from cdk_settle_testing.eventbridge_scheduler.expressions import schedule_firing_times

METRIC = {"Namespace": "Test", "MetricName": "Load"}
ALARM = {**METRIC, "Statistic": "Maximum", "Threshold": 0, "ComparisonOperator": "GreaterThanThreshold"}
TREATMENTS = ("missing", "ignore", "breaching", "notBreaching")
NO_DATA = "INSUFFICIENT_DATA"


@pytest.fixture
def cloudwatch(cloud, world):
    return cloud.client("cloudwatch")


def states(cloudwatch):
    found = cloudwatch.describe_alarms(AlarmTypes=["MetricAlarm", "CompositeAlarm"])
    return {one["AlarmName"]: one["StateValue"] for one in found["MetricAlarms"] + found["CompositeAlarms"]}


def put(cloudwatch, time, value):
    cloudwatch.put_metric_data(Namespace="Test", MetricData=[{"MetricName": "Load", "Timestamp": time, "Value": value}])


@pytest.mark.parametrize(
    ("points", "to_alarm", "expected"),
    [
        ("0-X-X", 3, ("OK", "OK", "OK", "OK")),
        ("0----", 3, ("OK", "OK", "OK", "OK")),
        ("-----", 3, (NO_DATA, NO_DATA, "ALARM", "OK")),
        ("0XX-X", 3, ("ALARM", "ALARM", "ALARM", "ALARM")),
        ("--X--", 3, ("ALARM", NO_DATA, "ALARM", "OK")),
        ("0-X-X", 2, ("ALARM", "ALARM", "ALARM", "ALARM")),
        ("00X0X", 2, ("ALARM", "ALARM", "ALARM", "ALARM")),
        ("0-X--", 2, ("OK", "OK", "ALARM", "OK")),
        ("----0", 2, ("OK", "OK", "ALARM", "OK")),
        ("---X-", 2, ("ALARM", NO_DATA, "ALARM", "OK")),
    ],
)
def test_missing_data_is_treated_as_in_the_guides_tables(world, cloudwatch, points, to_alarm, expected):
    evaluated_at = world.now() + 180
    for age, point in enumerate(reversed(points)):
        if point != "-":
            put(cloudwatch, evaluated_at - 300 * age - 150, int(point == "X"))
    world.run_for(150)
    for one in TREATMENTS:
        rule = {"Period": 300, "EvaluationPeriods": 3, "DatapointsToAlarm": to_alarm, "TreatMissingData": one}
        cloudwatch.put_metric_alarm(AlarmName=one, **ALARM, **rule)

    world.run_for(40)

    assert states(cloudwatch) == dict(zip(TREATMENTS, expected, strict=True))


def test_an_alarm_of_several_days_sees_nothing_of_the_current_hour_and_a_composite_follows_it(world, cloudwatch):
    cloudwatch.put_metric_alarm(AlarmName="days", **ALARM, Period=86_400, EvaluationPeriods=3, DatapointsToAlarm=1)
    cloudwatch.put_composite_alarm(AlarmName="all", AlarmRule='FALSE OR (ALARM("days") AND NOT OK(days))')
    put(cloudwatch, world.now() + 120, 1)

    world.run_for(3500)
    assert states(cloudwatch) == {"days": NO_DATA, "all": "OK"}
    world.run_for(200)
    assert states(cloudwatch) == {"days": "ALARM", "all": "ALARM"}
    with pytest.raises(ClientError, match="composite alarm all depends on it"):
        cloudwatch.delete_alarms(AlarmNames=["days"])


@pytest.mark.parametrize(("period", "periods"), [(300, 289), (3600, 169)])
def test_an_alarm_that_looks_too_far_back_is_refused(cloudwatch, period, periods):
    with pytest.raises(ClientError, match="cannot be checked across"):
        cloudwatch.put_metric_alarm(AlarmName="long", **ALARM, Period=period, EvaluationPeriods=periods)


def test_what_recurs_does_not_keep_the_world_running(cloud, world, cloudwatch):
    target = {"Arn": world.arn("sqs", "queue"), "RoleArn": world.arn("iam", "role/any")}
    schedule = {"ScheduleExpression": "rate(1 minute)", "FlexibleTimeWindow": {"Mode": "OFF"}, "Target": target}
    cloud.client("scheduler").create_schedule(Name="often", **schedule)
    cloudwatch.put_metric_alarm(AlarmName="load", **ALARM, Period=60, EvaluationPeriods=1)
    began = world.now()

    world.run_until_idle()

    assert world.now() == began


@pytest.mark.parametrize(
    ("hour", "start", "days"), [(2, (2027, 3, 13), [13, 15, 16]), (1, (2027, 11, 6), [6, 7, 8])], ids=["spring", "fall"]
)
def test_a_time_that_daylight_saving_skips_does_not_fire_and_one_that_it_repeats_fires_once(hour, start, days):
    zone = ZoneInfo("America/Los_Angeles")

    times = schedule_firing_times(f"cron(30 {hour} * * ? *)", zone.key, datetime(*start, tzinfo=zone).timestamp())

    assert [datetime.fromtimestamp(time, zone).day for time in islice(times, 3)] == days
