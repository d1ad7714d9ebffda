"""Publishes the CloudWatch metrics that a DriftCheck's alarms watch."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from ..aws.client import MAX_API_CALL_SECONDS, AwsClients
from ..aws.errors import describe_error
from ..aws.retries import NO_RETRIES, RetryPolicy, with_retries
from ..runtime.step import log
from . import protocol

_HOUR_SECONDS = 3600


class _MetricNotYetReadable(Exception):
    """CloudWatch does not yet return the heartbeat that was sent."""


_RETRYABLE_HEARTBEAT_ERRORS = (BotoCoreError, ClientError, _MetricNotYetReadable)
_FIRST_HEARTBEAT_RETRY_POLICY = RetryPolicy(
    lambda error, _: isinstance(error, _RETRYABLE_HEARTBEAT_ERRORS),
    max_total_seconds=protocol.FIRST_HEARTBEAT_TIMEOUT / 2,
    first_delay=10,
    max_delay=10,
)


class DriftCheckMetrics:
    def __init__(self, aws: AwsClients, dimensions: dict[str, str]) -> None:
        self._aws, self._clock = aws, aws.deadline.clock
        self._dimensions = [{"Name": name, "Value": value} for name, value in dimensions.items()]

    def publish(self, drifted: int | None) -> None:
        """If `drifted` is None, only the heartbeat is sent, and the drift alarm keeps its state."""
        now = self._clock()
        counts = [] if drifted is None else [self._metric_datum(protocol.DRIFTED_RESOURCES_METRIC, drifted, now)]
        _put_metric_data(self._aws, [self._metric_datum(protocol.HEARTBEAT_METRIC, 1, now), *counts])

    def start_heartbeat(self) -> None:
        """Send a heartbeat and wait until CloudWatch returns it. A new metric takes up to two minutes to appear."""
        began = self._clock()
        # Also send a data point for the previous hour, since an alarm over more than a day ignores the current hour.
        data = [
            self._metric_datum(protocol.HEARTBEAT_METRIC, 1, time)
            for time in (began - began % _HOUR_SECONDS - 60, began)
        ]
        aws = self._aws.with_retry_policy(NO_RETRIES)

        def send_and_read_back() -> None:
            if data:
                _put_metric_data(aws, data)
                data.clear()
            if not self._has_heartbeat(aws, since=began):
                raise _MetricNotYetReadable

        try:
            with_retries(
                send_and_read_back, _FIRST_HEARTBEAT_RETRY_POLICY, aws.deadline, call_seconds=2 * MAX_API_CALL_SECONDS
            )
        except _RETRYABLE_HEARTBEAT_ERRORS as error:
            problem = "it does not read back" if isinstance(error, _MetricNotYetReadable) else describe_error(error)
            log.warning(f"The first heartbeat is missing, so the alarm will go off: {problem}.")

    def _has_heartbeat(self, aws: AwsClients, since: float) -> bool:
        found = aws.client("cloudwatch").get_metric_statistics(
            Namespace=protocol.METRIC_NAMESPACE,
            MetricName=protocol.HEARTBEAT_METRIC,
            Dimensions=self._dimensions,
            StartTime=datetime.fromtimestamp(since - 60, UTC),
            EndTime=datetime.fromtimestamp(since + 120, UTC),
            Period=60,
            Statistics=["Sum"],
        )
        return bool(found["Datapoints"])

    def _metric_datum(self, name: str, value: int, time: float) -> dict[str, Any]:
        stamp = datetime.fromtimestamp(time, UTC)
        return {"MetricName": name, "Dimensions": self._dimensions, "Timestamp": stamp, "Value": value, "Unit": "Count"}


def _put_metric_data(aws: AwsClients, data: list[dict[str, Any]]) -> None:
    aws.client("cloudwatch").put_metric_data(Namespace=protocol.METRIC_NAMESPACE, MetricData=data)
