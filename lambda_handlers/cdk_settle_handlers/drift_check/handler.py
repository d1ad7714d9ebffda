"""Runs a check and makes its result known. It also answers CloudFormation for the first heartbeat."""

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
from .check import Check, Result
from .metrics import Metrics

REPORT_SECONDS = 90
"""The part of the function's time that is kept for publishing the result."""
_RETRIES = RetryPolicy(lambda error, attempts: attempts < 3 and (is_throttled(error) or is_outage(error)))


class CheckIncomplete(Exception):
    """Lambda counts it as an error, like a crash or a timeout, and one alarm watches for all three."""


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
        self._aws = Aws(session, Deadline(clock, sleep), lambda _: _RETRIES)
        self._stack_name = Owner(settings.stack_id, "").stack_name

    def __call__(self, event: Any, context: Any) -> dict[str, Any] | None:
        end = self._aws.deadline.of_invocation(context)
        # The message or the answer that follows the metrics needs time too.
        cloudwatch = replace(self._aws, deadline=end.earlier_by(CALL_SECONDS + 1))
        metrics = Metrics(cloudwatch, protocol.dimensions(self._stack_name, context.function_name))
        if isinstance(event, Mapping) and event.get("ResourceType") == protocol.FIRST_HEARTBEAT_TYPE:
            self._serve_cloudformation(event, metrics, end)
            return None
        result = Check(self._settings, self._aws.session, end.earlier_by(REPORT_SECONDS)).run()
        subject, text = message.subject(self._stack_name, result), message.text(self._stack_name, result)
        log.info(text)
        try:
            metrics.publish(result.drift_count)
        finally:
            self._notify(result, subject, text, end)
        if result.gaps:
            raise CheckIncomplete(message.lacking(result))
        return {"drifted": result.drift_count, "report": text}

    def _notify(self, result: Result, subject: str, text: str, end: Deadline) -> None:
        if self._settings.topic_arn and result.is_news:
            sns = replace(self._aws, deadline=end).client("sns")
            sns.publish(TopicArn=self._settings.topic_arn, Subject=subject, Message=text)

    def _serve_cloudformation(self, event: Mapping[str, Any], metrics: Metrics, end: Deadline) -> None:
        """Always answer with a success. The alarm reports a check that cannot publish, so the deploy need not fail."""
        try:
            if event["RequestType"] != "Delete":
                metrics.start_heartbeat()
        finally:
            answer = {"PhysicalResourceId": event.get("PhysicalResourceId", protocol.HEARTBEAT)}
            Responder(self._put, end).respond(event, answer)
