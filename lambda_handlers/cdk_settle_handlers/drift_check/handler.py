"""Runs a drift check and publishes the result, and serves the custom resource that sends the first heartbeat metric."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..aws.client import MAX_API_CALL_SECONDS, AwsClients
from ..aws.errors import is_outage, is_throttled
from ..aws.retries import Deadline, RetryPolicy
from ..cloudformation.responder import CfnResponseSender, HttpPutFunction
from ..runtime.ownership import ResourceOwner
from ..runtime.step import log
from . import message, protocol
from .check import DriftCheckResult, StackDriftChecker
from .metrics import DriftCheckMetrics

RESERVED_FOR_REPORT_SECONDS = 90
"""This much of the function's time is reserved for publishing the result."""
_REPORT_RETRY_POLICY = RetryPolicy(lambda error, attempts: attempts < 3 and (is_throttled(error) or is_outage(error)))


class DriftCheckIncompleteError(Exception):
    """Raised so that Lambda's error metric, which an alarm watches, also counts an incomplete check."""


class DriftCheckLambdaHandler:
    def __init__(
        self,
        settings: protocol.DriftCheckSettings,
        session: Any,
        clock: Callable[[], float],
        sleep: Callable[[float], None],
        put: HttpPutFunction,
    ) -> None:
        self._settings, self._put = settings, put
        self._aws = AwsClients(session, Deadline(clock, sleep), lambda _: _REPORT_RETRY_POLICY)
        self._stack_name = ResourceOwner(settings.stack_id, "").stack_name

    def __call__(self, event: Any, context: Any) -> dict[str, Any] | None:
        end = self._aws.deadline.of_lambda_invocation(context)
        # Reserve time for the SNS message or the CloudFormation response that follows the metrics.
        cloudwatch = replace(self._aws, deadline=end.earlier_by(MAX_API_CALL_SECONDS + 1))
        metrics = DriftCheckMetrics(cloudwatch, protocol.metric_dimensions(self._stack_name, context.function_name))
        if isinstance(event, Mapping) and event.get("ResourceType") == protocol.FIRST_HEARTBEAT_RESOURCE_TYPE:
            self._handle_first_heartbeat_request(event, metrics, end)
            return None
        result = StackDriftChecker(self._settings, self._aws.session, end.earlier_by(RESERVED_FOR_REPORT_SECONDS)).run()
        subject, text = (
            message.notification_subject(self._stack_name, result),
            message.notification_body(self._stack_name, result),
        )
        log.info(text)
        try:
            metrics.publish(result.drift_count)
        finally:
            self._publish_to_topic(result, subject, text, end)
        if result.unchecked_reason_by_part:
            raise DriftCheckIncompleteError(message.summarize_unchecked_resources(result))
        return {"drifted": result.drift_count, "report": text}

    def _publish_to_topic(self, result: DriftCheckResult, subject: str, text: str, end: Deadline) -> None:
        if self._settings.topic_arn and result.needs_notification:
            sns = replace(self._aws, deadline=end).client("sns")
            sns.publish(TopicArn=self._settings.topic_arn, Subject=subject, Message=text)

    def _handle_first_heartbeat_request(
        self, event: Mapping[str, Any], metrics: DriftCheckMetrics, end: Deadline
    ) -> None:
        """Always respond with success. An alarm reports a check that cannot publish, so the deploy need not fail."""
        try:
            if event["RequestType"] != "Delete":
                metrics.start_heartbeat()
        finally:
            answer = {"PhysicalResourceId": event.get("PhysicalResourceId", protocol.HEARTBEAT_METRIC)}
            CfnResponseSender(self._put, end).respond(event, answer)
