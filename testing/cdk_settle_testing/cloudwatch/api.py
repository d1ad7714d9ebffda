"""CloudWatch's operations. Alarms are evaluated once a minute, and only their SNS actions are carried out."""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_testing.cloudwatch import evaluation
from cdk_settle_testing.cloudwatch.evaluation import DAY, HOUR
from cdk_settle_testing.cloudwatch.metrics import STATISTIC_FUNCTIONS_BY_NAME, MetricStore
from cdk_settle_testing.core.records import JsonDict, deep_copy
from cdk_settle_testing.core.scheduler import Timer
from cdk_settle_testing.emulator_state import EmulatorState
from cdk_settle_testing.errors import AwsError

_ACTIONS_FIELD_BY_ALARM_STATE = {
    "ALARM": "AlarmActions",
    "OK": "OKActions",
    "INSUFFICIENT_DATA": "InsufficientDataActions",
}


class CloudWatchApi:
    def __init__(self, world: EmulatorState) -> None:
        self._world = world
        self.metrics = MetricStore(world.now)
        self._alarms: dict[str, JsonDict] = {}
        self._history: list[JsonDict] = []
        self._next_evaluation: Timer | None = None

    def put_metric_data(self, **request: Any) -> None:
        if request["Namespace"].startswith("AWS/"):
            raise AwsError("InvalidParameterValue", "The value AWS/ for parameter Namespace is invalid.")
        now = self._world.now()
        for datum in request["MetricData"]:
            time = _to_epoch_seconds(datum.get("Timestamp", now))
            if not now - 14 * DAY <= time <= now + 2 * HOUR:
                raise AwsError("InvalidParameterValue", "A Timestamp must be from two weeks ago to two hours ahead.")
            self.metrics.add_data_point(
                request["Namespace"], datum["MetricName"], _metric_dimensions(datum), time, float(datum["Value"])
            )

    def list_metrics(self, **request: Any) -> JsonDict:
        found: list[JsonDict] = [
            {"Namespace": space, "MetricName": name, "Dimensions": [{"Name": k, "Value": v} for k, v in sorted(pairs)]}
            for space, name, pairs in self.metrics.metric_identifiers()
        ]
        filters = request.keys() & {"Namespace", "MetricName"}
        return {"Metrics": [one for one in found if all(one[key] == request[key] for key in filters)]}

    def get_metric_statistics(self, **request: Any) -> JsonDict:
        start, end = _to_epoch_seconds(request["StartTime"]), _to_epoch_seconds(request["EndTime"])
        metric = (request["Namespace"], request["MetricName"], _metric_dimensions(request))
        periods = self.metrics.values_by_period(*metric, start - start % 60, end, request["Period"])
        points = [
            {
                "Timestamp": _to_datetime(time),
                **{name: float(STATISTIC_FUNCTIONS_BY_NAME[name](values)) for name in request["Statistics"]},
            }
            for time, values in periods.items()
        ]
        return {"Label": request["MetricName"], "Datapoints": points}

    def put_metric_alarm(self, **request: Any) -> None:
        period = request.get("Period", 0)
        if period % 60 and period not in (10, 20, 30):
            raise AwsError("ValidationError", "Period must be 10, 20, 30 or a multiple of 60")
        if period * request["EvaluationPeriods"] > (7 * DAY if period >= HOUR else DAY):
            raise AwsError(
                "ValidationError",
                "Metrics cannot be checked across more than a week, or a day in periods of less than an hour",
            )
        self._store_alarm(request)

    def put_composite_alarm(self, **request: Any) -> None:
        if unknown := [
            name for name in evaluation.alarm_names_in_composite_rule(request["AlarmRule"]) if name not in self._alarms
        ]:
            raise AwsError("ValidationError", f"Could not save the composite alarm as alarms {unknown} do not exist")
        evaluation.composite_alarm_state(request["AlarmRule"], self._state_of_alarm)
        self._store_alarm(request)

    def delete_alarms(self, **request: Any) -> None:
        staying = {name: alarm for name, alarm in self._alarms.items() if name not in request["AlarmNames"]}
        for name, alarm in staying.items():
            if used := set(evaluation.alarm_names_in_composite_rule(alarm.get("AlarmRule", ""))) - staying.keys():
                raise AwsError(
                    "ValidationError", f"Cannot delete {min(used)} as the composite alarm {name} depends on it"
                )
        self._alarms = staying

    def describe_alarms(self, **request: Any) -> JsonDict:
        found = [
            deep_copy(alarm)
            for name, alarm in sorted(self._alarms.items())
            if name in request.get("AlarmNames", [name])
            and name.startswith(request.get("AlarmNamePrefix", ""))
            and request.get("StateValue") in (None, alarm["StateValue"])
            and _alarm_type(alarm) in request.get("AlarmTypes", ["MetricAlarm"])
        ]
        return {
            f"{kind}s": [one for one in found if _alarm_type(one) == kind] for kind in ("MetricAlarm", "CompositeAlarm")
        }

    def describe_alarm_history(self, **request: Any) -> JsonDict:
        """List the history of alarms, which holds only changes of state."""
        items = [
            dict(item)
            for item in self._history
            if request.get("AlarmName") in (None, item["AlarmName"])
            and item["AlarmType"] in request.get("AlarmTypes", ["MetricAlarm"])
        ]
        return {"AlarmHistoryItems": items if request.get("ScanBy") == "TimestampAscending" else items[::-1]}

    def _store_alarm(self, request: JsonDict) -> None:
        """Create or update an alarm. An update does not change the alarm's state."""
        name = request["AlarmName"]
        request.pop("Tags", None)
        state = self._alarms.get(name, {}).get("StateValue", "INSUFFICIENT_DATA")
        arn = self._world.arn("cloudwatch", f"alarm:{name}")
        self._alarms[name] = {"ActionsEnabled": True, **request, "AlarmArn": arn, "StateValue": state}
        if self._next_evaluation is None:
            self._schedule_alarm_evaluation()

    def _schedule_alarm_evaluation(self) -> None:
        next_minute = (self._world.now() // 60 + 1) * 60
        self._next_evaluation = (
            self._world.scheduler.call_in_background(next_minute, self._evaluate_alarms) if self._alarms else None
        )

    def _evaluate_alarms(self) -> None:
        # Evaluate alarms in creation order, so that a composite alarm follows the alarms in its rule.
        for alarm in list(self._alarms.values()):
            if "AlarmRule" in alarm:
                state = evaluation.composite_alarm_state(alarm["AlarmRule"], self._state_of_alarm)
            else:
                state = evaluation.metric_alarm_state(alarm, self.metrics, self._world.now())
            if state != alarm["StateValue"]:
                self._set_alarm_state(alarm, state)
        self._schedule_alarm_evaluation()

    def _set_alarm_state(self, alarm: JsonDict, state: str) -> None:
        name, old, alarm["StateValue"] = alarm["AlarmName"], alarm["StateValue"], state
        self._history.append(
            {
                "AlarmName": name,
                "AlarmType": _alarm_type(alarm),
                "Timestamp": _to_datetime(self._world.now()),
                "HistoryItemType": "StateUpdate",
                "HistorySummary": f"Alarm updated from {old} to {state}",
            }
        )
        alarm_details = {"AlarmName": name, "AlarmDescription": alarm.get("AlarmDescription")}
        message = json.dumps(alarm_details | {"OldStateValue": old, "NewStateValue": state})
        for target in alarm.get(_ACTIONS_FIELD_BY_ALARM_STATE[state], []) if alarm["ActionsEnabled"] else []:
            if target.split(":")[2] == "sns":
                with suppress(ClientError):  # A failed alarm action does not change the alarm's state.
                    subject = f'{state}: "{name}"'[:99]
                    self._world.cloud.client("sns").publish(TopicArn=target, Subject=subject, Message=message)

    def _state_of_alarm(self, name: str) -> str:
        return str(self._alarms[name]["StateValue"])


def _alarm_type(alarm: JsonDict) -> str:
    return "CompositeAlarm" if "AlarmRule" in alarm else "MetricAlarm"


def _metric_dimensions(request: JsonDict) -> dict[str, str]:
    return {one["Name"]: one["Value"] for one in request.get("Dimensions", [])}


def _to_epoch_seconds(time: datetime | float) -> float:
    """Convert a timestamp to epoch seconds. A timestamp that arrived over HTTP is already a number."""
    return time.timestamp() if isinstance(time, datetime) else time


def _to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
