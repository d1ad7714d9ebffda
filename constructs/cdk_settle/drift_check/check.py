"""The DriftCheck construct."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from aws_cdk import (
    Annotations,
    Aws,
    CustomResource,
    Duration,
    ScopedAws,
    Stack,
)
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_scheduler as scheduler
from aws_cdk import aws_scheduler_targets as targets
from aws_cdk import aws_sns as sns
from constructs import Construct

from cdk_settle_handlers.drift_check import protocol
from cdk_settle_handlers.model.iam import IamAllowStatement
from cdk_settle_handlers.model.types import InvalidPropertyValue

from ..props.errors import InvalidProps
from ..props.injection import supports_property_injection
from ..props.tokens import CDK_STRING_TOKEN_PATTERN, is_cdk_token
from ..props.type_checks import check_prop_type
from ..provider import role_limits
from ..provider.asset import build_lambda_asset_folder
from ..provider.lambda_construct import LambdaConstruct
from ..provider.policy import CURRENT_STACK_ARN_PARTS, policy_document, policy_statements
from ..resource import metrics
from ..synth.hooks import add_synth_validation, run_as_aspect
from ..synth.nag_findings import (
    DRIFT_CHECK_POLICY_CONSTRUCT_PATH,
    NAG_REASON_NO_RESOURCE_LEVEL_PERMISSIONS,
    WILDCARD_RESOURCE_FINDING_PATTERN,
    NagSuppression,
)
from . import alarms
from .coverage import DriftCheckTargets
from .intervals import longest_minutes_between_runs

_EXAMPLE_SCHEDULE_TEXT = "such as scheduler.ScheduleExpression.rate(Duration.hours(6))"

DRIFT_CHECK_NAG_SUPPRESSIONS = (
    NagSuppression(
        DRIFT_CHECK_POLICY_CONSTRUCT_PATH, WILDCARD_RESOURCE_FINDING_PATTERN, NAG_REASON_NO_RESOURCE_LEVEL_PERMISSIONS
    ),
    NagSuppression(
        DRIFT_CHECK_POLICY_CONSTRUCT_PATH,
        r"IAM5.*:key/\*",
        "Only to describe a key, or to use one for the check's topic",
    ),
    NagSuppression("ScheduleRole/DefaultPolicy", r"IAM5.*Function.*:\*", "CDK's grant covers a function's versions"),
)


@supports_property_injection
class DriftCheck(LambdaConstruct):
    """Compares the cdk-settle resources of its stack, and of nested stacks, with their declaration on a schedule.

    Its alarm goes off when a resource has drifted, and also when a check fails or is overdue. It covers the whole
    stack, wherever in it you define it, and skips a check while the stack is being deployed.

    Args:
        schedule: The rate or cron expression by which the check runs. It must fire more often than once a week, since
            an alarm cannot wait longer for a check. Default: every hour.
        topic: The SNS topic that is told what differs, what was repaired and what could not be checked. It must be a
            standard topic in the stack's Region, and may be encrypted. Default: only the function's log says that.
        fix: Whether the check repairs the drift that it can without disturbing running work. It never creates,
            replaces, shrinks or restarts anything. If False, its role has no permission to change the resources.
            Default: False.
    """

    PROPERTY_INJECTION_ID: ClassVar[str] = "cdk-settle.DriftCheck"
    """The id by which a property injector names this construct."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        schedule: scheduler.ScheduleExpression | None = None,
        topic: sns.ITopic | None = None,
        fix: bool = False,
    ) -> None:
        super().__init__(scope, id)
        try:
            self._stack = _enclosing_stack(self)
            if not isinstance(fix, bool):  # CDK context values are strings, and "false" is truthy.
                raise InvalidPropertyValue(f"fix is {fix!r}, but must be True or False")
            _check_alarm_can_notify_topic(topic, self._stack)
            schedule = scheduler.ScheduleExpression.rate(Duration.hours(1)) if schedule is None else schedule
            interval = _schedule_interval_minutes(schedule)
        except InvalidPropertyValue as problem:
            raise InvalidProps(f"{self.node.path}: {problem}") from None
        self._topic, self._fix = topic, fix
        # The deployed name can differ from `stack_name`. ScopedAws lets another stack use a metric with this name.
        self._stack_name = ScopedAws(self._stack).stack_name

        self._create_function(
            description="cdk-settle: checks this stack's ECS, Batch and EMR resources for drift",
            handler=protocol.DRIFT_CHECK_LAMBDA_HANDLER,
            code=build_lambda_asset_folder(with_drift_check=True),
            timeout=protocol.LAMBDA_TIMEOUT,
            retries=0,  # An incomplete check raises an error, and retries would notify the topic three times.
        )
        # Under Role.customize_roles the role has no resource, and CDK reports what is added to it.
        self._policy = iam.Policy(self, "Policy", roles=[self._role]) if self._role.node.default_child else self._role
        # This resource publishes the "check ran" metric once, or the overdue alarm would fire until the first check.
        started = CustomResource(
            self,
            "FirstHeartbeat",
            resource_type=protocol.FIRST_HEARTBEAT_RESOURCE_TYPE,
            service_token=self._function.function_arn,
            service_timeout=Duration.seconds(protocol.FIRST_HEARTBEAT_TIMEOUT),
            properties={"Schedule": schedule.expression_string, "IntervalMinutes": interval},
        )
        started.node.add_dependency(self._policy)
        self._overdue_alarm = alarms.overdue_drift_check_alarm(
            self, self._cloudwatch_metric(protocol.HEARTBEAT_METRIC, {}), interval
        )
        self._overdue_alarm.node.add_dependency(started)
        self._create_schedule(schedule).node.add_dependency(started)
        causes = (
            alarms.drift_alarm(self, self.metric_drifted_resources()),
            alarms.failed_drift_check_alarm(self, self._function),
        )
        self._alarm = alarms.create_composite_alarm(self, self._function, *causes, self._overdue_alarm)

        self._is_finished = False
        self._resource_type_nag_suppressions: list[NagSuppression] = []
        run_as_aspect(self._configure_function_and_policy, self._policy)

    @property
    def alarm(self) -> cloudwatch.CompositeAlarm:
        """The alarm that goes off when a resource has drifted, or when a check fails or is overdue."""
        return self._alarm

    @property
    def function(self) -> lambda_.IFunction:
        """The Lambda function that runs a check. Invoke it, with any payload, to check at once."""
        return self._function

    def metric_drifted_resources(self, **options: Any) -> cloudwatch.Metric:
        """The number of resources that differ from their declaration, after any repair.

        Args:
            **options: The options of `cloudwatch.Metric`, such as `period`. Default: the maximum over five minutes.
        """
        return self._cloudwatch_metric(
            protocol.DRIFTED_RESOURCES_METRIC, {"statistic": cloudwatch.Stats.MAXIMUM, **options}
        )

    @property
    def _nag_suppressions(self) -> Sequence[NagSuppression]:
        return [*super()._nag_suppressions, *DRIFT_CHECK_NAG_SUPPRESSIONS, *self._resource_type_nag_suppressions]

    def _cloudwatch_metric(self, name: str, options: dict[str, Any]) -> cloudwatch.Metric:
        dimensions = protocol.metric_dimensions(self._stack_name, self._function.function_name)
        return metrics.create_cloudwatch_metric(self, protocol.METRIC_NAMESPACE, name, dimensions, options)

    def _create_schedule(self, schedule: scheduler.ScheduleExpression) -> scheduler.Schedule:
        of_this_account = {
            "aws:SourceAccount": Aws.ACCOUNT_ID,
            "aws:SourceArn": CURRENT_STACK_ARN_PARTS.arn("scheduler", "schedule-group/default"),
        }
        principal = iam.ServicePrincipal("scheduler.amazonaws.com", conditions={"StringEquals": of_this_account})
        role = iam.Role(self, "ScheduleRole", assumed_by=principal)
        made = scheduler.Schedule(
            self, "Schedule", schedule=schedule, target=targets.LambdaInvoke(self._function, role=role)
        )
        # A rate schedule fires as soon as it is created, so the role's policy and the function's retry setting must
        # exist first.
        made.node.add_dependency(role, self._function)
        return made

    def _configure_function_and_policy(self) -> None:
        """Configure the function and its policy at synth, when the stack has all its resources."""
        if self._is_finished:  # An app can be synthesized twice.
            return
        self._is_finished = True
        coverage = DriftCheckTargets(self._stack)
        for cls in coverage.resource_classes.values():
            self._resource_type_nag_suppressions += cls._iam_policy_nag_suppressions
        if not coverage.resource_classes:
            Annotations.of(self).add_warning_v2(
                "cdk-settle:nothing-to-check",
                "This stack has no cdk-settle cluster or environment, so there is nothing to check. Define the "
                "DriftCheck in the stack that has them.",
            )
        topic_arn = self._topic.topic_arn if self._topic else ""
        settings = protocol.DriftCheckSettings(
            Aws.STACK_ID, self._fix, topic_arn, coverage.nested_stack_logical_id_paths
        )
        for name, value in settings.environment.items():
            self._function.add_environment(name, value)
        topic_grants = protocol.grants_to_publish_to_topic(CURRENT_STACK_ARN_PARTS, topic_arn) if self._topic else []
        self._add_grants_to_policy(
            [
                *protocol.grants_to_publish_metrics(),
                *topic_grants,
                *coverage.grants(CURRENT_STACK_ARN_PARTS, fix=self._fix),
            ]
        )
        if self._topic:
            # The function cannot report that it has not run, so the overdue alarm notifies the topic directly.
            alarms.publish_alarm_to_topic(self._overdue_alarm, self._topic)

    def _add_grants_to_policy(self, grants: Sequence[IamAllowStatement]) -> None:
        for statement in policy_statements(grants):
            self._policy.grant_principal.add_to_principal_policy(statement)
        add_synth_validation(self, lambda: self._vpc_reachability_errors(grants))
        written = json.dumps(policy_document([*self._execution_grants, *grants]), separators=(",", ":"))
        size = len(CDK_STRING_TOKEN_PATTERN.sub(_max_length_placeholder_for_token, written))
        if size > role_limits.MAX_INLINE_POLICY_CHARACTERS:
            Annotations.of(self).add_error(
                f"Its policy names every nested stack, and would take about {size:,} characters, but IAM allows "
                f"{role_limits.MAX_INLINE_POLICY_CHARACTERS:,} for a role. "
                "Give each nested stack a DriftCheck of its own."
            )


def _max_length_placeholder_for_token(token: re.Match[str]) -> str:
    """Dummy text as long as a token's longest deployed value, for estimating sizes.

    Apart from partition, Region and account, nearly all tokens are stack ids.
    """
    return "x" * (
        14
        if token[0]
        in (CURRENT_STACK_ARN_PARTS.partition, CURRENT_STACK_ARN_PARTS.region, CURRENT_STACK_ARN_PARTS.account)
        else 230
    )


def _enclosing_stack(check: Construct) -> Stack:
    if not any(Stack.is_stack(one) for one in check.node.scopes):
        raise InvalidPropertyValue("it is in no stack, but must be defined in the one that it checks")
    return Stack.of(check)


def _check_alarm_can_notify_topic(topic: sns.ITopic | None, stack: Stack) -> None:
    check_prop_type("topic", topic, sns.ITopic)
    if topic is None:
        return
    if topic.fifo:
        raise InvalidPropertyValue(
            f"topic is the FIFO topic {topic.node.path}, but must be a standard one, which an alarm can notify"
        )
    region = topic.env.region
    if region != stack.region and not (is_cdk_token(region) or is_cdk_token(stack.region)):
        raise InvalidPropertyValue(
            f"topic is in {region}, but must be in the stack's Region, {stack.region}, for an alarm to notify it"
        )


def _schedule_interval_minutes(schedule: object) -> float:
    """The longest time between two checks, in minutes."""
    if not isinstance(schedule, scheduler.ScheduleExpression):
        raise InvalidPropertyValue(
            f"schedule is {schedule!r}, but must be a ScheduleExpression of aws_scheduler, {_EXAMPLE_SCHEDULE_TEXT}"
        )
    expression, zone = schedule.expression_string, schedule.time_zone
    if is_cdk_token(expression):
        raise InvalidPropertyValue(
            "schedule is only known at deploy, but its alarm needs it at synth: "
            f"give a fixed one, {_EXAMPLE_SCHEDULE_TEXT}"
        )
    try:
        interval = longest_minutes_between_runs(
            expression, has_daylight_saving=bool(zone and "UTC" not in zone.timezone_name)
        )
    except InvalidPropertyValue as problem:
        raise InvalidPropertyValue(f"schedule is {expression!r}, but {problem}") from None
    if interval > alarms.MAX_DRIFT_CHECK_INTERVAL_MINUTES:
        raise InvalidPropertyValue(
            f"schedule is {expression!r}, which can leave a week or more between two checks, but an alarm cannot wait "
            f"that long for one: check more often, {_EXAMPLE_SCHEDULE_TEXT}"
        )
    return interval
