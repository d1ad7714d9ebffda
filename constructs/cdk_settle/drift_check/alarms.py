"""The alarms of a DriftCheck.

Drift, failed checks and overdue checks each have an alarm, since each treats missing data differently.
"""

from __future__ import annotations

import math

from aws_cdk import Aws, Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from cdk_settle_handlers.drift_check import protocol

_MINUTES_PER_DAY = 1440
_DRIFT_CHECK_GRACE_MINUTES = protocol.LAMBDA_TIMEOUT // 60 + 5
"""How many minutes late a drift check may report that it ran.

EventBridge Scheduler is precise to a minute, and a check publishes its metric only when it ends.
"""
MAX_DRIFT_CHECK_INTERVAL_MINUTES = 7 * _MINUTES_PER_DAY - _DRIFT_CHECK_GRACE_MINUTES
"""The longest allowed interval between checks. A CloudWatch alarm can evaluate at most seven days."""


def drift_alarm(scope: Construct, drifted: cloudwatch.Metric) -> cloudwatch.Alarm:
    return _alarm_that_ignores_missing_data(
        scope, "Drifted", drifted, "The last check found drift. Its log says what differs."
    )


def failed_drift_check_alarm(scope: Construct, function: lambda_.IFunction) -> cloudwatch.Alarm:
    # Lambda timestamps an error with the start of the invocation, so the period must be longer than the function's
    # timeout.
    errors = function.metric_errors(period=Duration.minutes(_DRIFT_CHECK_GRACE_MINUTES))
    return _alarm_that_ignores_missing_data(
        scope, "Failed", errors, "The last check crashed, timed out or could not read all."
    )


def overdue_drift_check_alarm(
    scope: Construct, heartbeat: cloudwatch.Metric, interval_minutes: float
) -> cloudwatch.Alarm:
    """Alarm when no check has run in time.

    The alarm uses many short periods, since CloudWatch evaluates a few more periods than configured.
    """
    window = interval_minutes + _DRIFT_CHECK_GRACE_MINUTES
    period = (
        5 if window <= _MINUTES_PER_DAY else 60
    )  # An alarm that spans more than a day must have periods of an hour.
    return heartbeat.with_(period=Duration.minutes(period), statistic=cloudwatch.Stats.SUM).create_alarm(
        scope,
        "Silent",
        alarm_description="A drift check is overdue. Look at its schedule, and at its function's log.",
        comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
        threshold=1,
        evaluation_periods=math.ceil(window / period),
        treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
    )


def create_composite_alarm(
    scope: Construct, function: lambda_.IFunction, *causes: cloudwatch.IAlarm
) -> cloudwatch.CompositeAlarm:
    return cloudwatch.CompositeAlarm(
        scope,
        "Alarm",
        # CDK's default alarm name would be the same in every stack that is deployed from this template.
        composite_alarm_name=f"{function.function_name}-Alarm",
        alarm_description=f"Stack {Aws.STACK_NAME} has drifted, or cannot be checked for drift.",
        alarm_rule=cloudwatch.AlarmRule.any_of(*causes),
    )


def publish_alarm_to_topic(alarm: cloudwatch.Alarm, topic: sns.ITopic) -> None:
    """Make the alarm publish to the topic.

    Call this function after all other statements have been added to the topic's policy.
    """
    alarm.add_alarm_action(actions.SnsAction(topic))

    def alarm_statement(resource: str, *names: str) -> iam.PolicyStatement:
        return iam.PolicyStatement(
            principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
            actions=list(names),
            resources=[resource],
            conditions={"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}},
        )

    # SNS's default topic policy allows the account's alarms, but an explicit topic policy replaces the default.
    if topic.node.try_find_child("Policy"):
        topic.add_to_resource_policy(alarm_statement(topic.topic_arn, "sns:Publish"))
    if topic.master_key:
        topic.master_key.add_to_resource_policy(alarm_statement("*", "kms:Decrypt", "kms:GenerateDataKey"))


def _alarm_that_ignores_missing_data(
    scope: Construct, id: str, metric: cloudwatch.Metric, description: str
) -> cloudwatch.Alarm:
    """Create an alarm that ignores missing data, and so keeps its state from one check to the next."""
    return metric.create_alarm(
        scope,
        id,
        alarm_description=description,
        comparison_operator=cloudwatch.ComparisonOperator.GREATER_THAN_THRESHOLD,
        threshold=0,
        evaluation_periods=1,
        treat_missing_data=cloudwatch.TreatMissingData.IGNORE,
    )
