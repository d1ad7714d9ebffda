"""The metrics that a DriftCheck's alarms watch."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from ..aws.client import Aws
from ..aws.errors import describe_error
from ..runtime.step import log
from . import protocol

_HOUR = 3600
_POLL_SECONDS = 5
_MAX_WAIT_SECONDS = protocol.FIRST_HEARTBEAT_TIMEOUT / 2


class Metrics:
    def __init__(self, aws: Aws, dimensions: dict[str, str]) -> None:
        self._aws, self._clock = aws, aws.deadline.clock
        self._dimensions = [{"Name": name, "Value": value} for name, value in dimensions.items()]

    def publish(self, drifted: int | None) -> None:
        """Without a count, the drift alarm stays as the last check left it."""
        now = self._clock()
        counts = [] if drifted is None else [self._datum(protocol.DRIFTED, drifted, now)]
        self._put(self._datum(protocol.HEARTBEAT, 1, now), *counts)

    def start_heartbeat(self) -> None:
        """Return once a heartbeat reads back. A new policy can still deny, and a new metric takes two minutes."""
        began, is_sent, problem = self._clock(), False, "it does not read back"
        # An alarm that spans more than a day sees nothing of the current hour.
        times = (began - began % _HOUR - 60, began)
        while self._clock() - began < _MAX_WAIT_SECONDS:
            try:
                if not is_sent:
                    self._put(*(self._datum(protocol.HEARTBEAT, 1, time) for time in times))
                    is_sent = True
                if self._has_heartbeat(since=began):
                    return
            except (BotoCoreError, ClientError) as error:
                problem = describe_error(error)
            self._aws.deadline.sleep(_POLL_SECONDS)
        log.warning(f"The first heartbeat is missing, so the alarm will go off: {problem}.")

    def _has_heartbeat(self, since: float) -> bool:
        found = self._aws.client("cloudwatch").get_metric_statistics(
            Namespace=protocol.NAMESPACE,
            MetricName=protocol.HEARTBEAT,
            Dimensions=self._dimensions,
            StartTime=datetime.fromtimestamp(since - 60, UTC),
            EndTime=datetime.fromtimestamp(since + 120, UTC),
            Period=60,
            Statistics=["Sum"],
        )
        return bool(found["Datapoints"])

    def _datum(self, name: str, value: int, time: float) -> dict[str, Any]:
        stamp = datetime.fromtimestamp(time, UTC)
        return {"MetricName": name, "Dimensions": self._dimensions, "Timestamp": stamp, "Value": value, "Unit": "Count"}

    def _put(self, *data: dict[str, Any]) -> None:
        self._aws.client("cloudwatch").put_metric_data(Namespace=protocol.NAMESPACE, MetricData=list(data))
