"""Runs a drift check and publishes its result. It also serves the custom resource that sends the first heartbeat."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..aws.client import CALL_SECONDS, Aws
from ..aws.errors import is_outage, is_throttled
from ..aws.retries import Deadline, RetryPolicy
from ..cloudformation.responder import Put, Responder
from ..runtime.ownership import Owner
from ..runtime.step import log
from . import message, protocol
from .check import CheckResult, StackCheck
from .metrics import Metrics

RESERVED_FOR_REPORT_SECONDS = 90
"""This much of the function's time is reserved for publishing the result."""
_REPORT_RETRY_POLICY = RetryPolicy(lambda error, attempts: attempts < 3 and (is_throttled(error) or is_outage(error)))


class CheckIncomplete(Exception):
    """Raised so that Lambda's error metric, which an alarm watches, also counts an incomplete check."""


class Handler:
    def __init__(
        self,
        settings: protocol.Settings,
        session: Any,
        clock: Callable[[], float],
        sleep: Callable[[float], None],
        put: Put,
    ) -> None:
        self._settings, self._put = settings, put
        self._aws = Aws(session, Deadline(clock, sleep), lambda _: _REPORT_RETRY_POLICY)
        self._stack_name = Owner(settings.stack_id, "").stack_name

    def __call__(self, event: Any, context: Any) -> dict[str, Any] | None:
        end = self._aws.deadline.of_invocation(context)
        # Reserve time for the SNS message or the CloudFormation response that follows the metrics.
        cloudwatch = replace(self._aws, deadline=end.earlier_by(CALL_SECONDS + 1))
        metrics = Metrics(cloudwatch, protocol.dimensions(self._stack_name, context.function_name))
        if isinstance(event, Mapping) and event.get("ResourceType") == protocol.FIRST_HEARTBEAT_TYPE:
            self._handle_first_heartbeat_request(event, metrics, end)
            return None
        result = StackCheck(self._settings, self._aws.session, end.earlier_by(RESERVED_FOR_REPORT_SECONDS)).run()
        subject, text = message.subject(self._stack_name, result), message.text(self._stack_name, result)
        log.info(text)
        try:
            metrics.publish(result.drift_count)
        finally:
            self._publish_to_topic(result, subject, text, end)
        if result.not_checked:
            raise CheckIncomplete(message.not_checked_summary(result))
        return {"drifted": result.drift_count, "report": text}

    def _publish_to_topic(self, result: CheckResult, subject: str, text: str, end: Deadline) -> None:
        if self._settings.topic_arn and result.needs_notification:
            sns = replace(self._aws, deadline=end).client("sns")
            sns.publish(TopicArn=self._settings.topic_arn, Subject=subject, Message=text)

    def _handle_first_heartbeat_request(self, event: Mapping[str, Any], metrics: Metrics, end: Deadline) -> None:
        """Always respond with success. An alarm reports a check that cannot publish, so the deploy need not fail."""
        try:
            if event["RequestType"] != "Delete":
                metrics.start_heartbeat()
        finally:
            answer = {"PhysicalResourceId": event.get("PhysicalResourceId", protocol.HEARTBEAT_METRIC)}
            Responder(self._put, end).respond(event, answer)
