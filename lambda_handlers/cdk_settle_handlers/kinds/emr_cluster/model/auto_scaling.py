"""The records for an instance group's custom automatic scaling policy."""

from __future__ import annotations

from ....model.api import TagList
from ....model.bindings import RequestPath, ResponsePath
from ....model.fields import Model, Record, field
from ....model.types import ANY_TEXT, Integer, Number, Text, TextMap, one_of, set_of
from .records import MAX_NODES, PRINTABLE_NAME

_KEY_VALUE_LIST = TagList("Key", "Value")
_ACTION_PATH, _ALARM_PATH = "Action.SimpleScalingPolicyConfiguration", "Trigger.CloudWatchAlarmDefinition"
_DATA_SIZE_UNITS = [
    f"{scale}{unit}" for unit in ("BYTES", "BITS") for scale in ("", "KILO_", "MEGA_", "GIGA_", "TERA_")
]
_METRIC_UNITS = ["NONE", "SECONDS", "MICRO_SECONDS", "MILLI_SECONDS", "PERCENT", "COUNT", *_DATA_SIZE_UNITS]


class ScalingRule(Model):
    name = field(PRINTABLE_NAME, "The name of the rule.", required=True, api="Name")
    description = field(Text(), "What the rule is for.", api="Description")
    adjustment = field(
        Integer(-MAX_NODES, MAX_NODES),
        "How far the rule scales.",
        required=True,
        api=f"{_ACTION_PATH}.ScalingAdjustment",
    )
    adjustment_type = field(
        one_of("CHANGE_IN_CAPACITY", "PERCENT_CHANGE_IN_CAPACITY", "EXACT_CAPACITY"),
        "What the adjustment counts.",
        default="CHANGE_IN_CAPACITY",
        api=f"{_ACTION_PATH}.AdjustmentType",
    )
    cooldown = field(
        Integer(0, 604_800, "seconds"),
        "How long no other rule scales afterwards.",
        default=0,
        api=f"{_ACTION_PATH}.CoolDown",
    )
    metric_name = field(Text(), "The metric that the rule watches.", required=True, api=f"{_ALARM_PATH}.MetricName")
    namespace = field(Text(), "The metric's namespace.", default="AWS/ElasticMapReduce", api=f"{_ALARM_PATH}.Namespace")
    dimensions = field(
        TextMap(Text(), ANY_TEXT),
        "The metric's dimensions.",
        default={},
        create=RequestPath(f"{_ALARM_PATH}.Dimensions", lambda rule: _KEY_VALUE_LIST.to_api(rule.dimensions)),
        read=ResponsePath(f"{_ALARM_PATH}.Dimensions", parse=_KEY_VALUE_LIST.from_api),
        # EMR adds the JobFlowId dimension by itself, so the comparison ignores that dimension.
        normalizer=lambda pairs: {key: value for key, value in pairs.items() if key.lower() != "jobflowid"},
    )
    comparison_operator = field(
        one_of("GREATER_THAN_OR_EQUAL", "GREATER_THAN", "LESS_THAN", "LESS_THAN_OR_EQUAL"),
        "How the metric is compared with the threshold.",
        required=True,
        api=f"{_ALARM_PATH}.ComparisonOperator",
    )
    threshold = field(
        Number(0, 1e18), "The value at which the rule scales.", required=True, api=f"{_ALARM_PATH}.Threshold"
    )
    period = field(Integer(10, 86_400, "seconds"), "How long one period is.", default=300, api=f"{_ALARM_PATH}.Period")
    evaluation_periods = field(
        Integer(1, 1440), "How many periods the condition must last.", default=1, api=f"{_ALARM_PATH}.EvaluationPeriods"
    )
    statistic = field(
        one_of("SAMPLE_COUNT", "AVERAGE", "SUM", "MINIMUM", "MAXIMUM"),
        "The statistic of each period.",
        default="AVERAGE",
        api=f"{_ALARM_PATH}.Statistic",
    )
    unit = field(
        one_of(*_METRIC_UNITS, *(f"{unit}_PER_SECOND" for unit in ("COUNT", *_DATA_SIZE_UNITS))),
        "The metric's unit.",
        api=f"{_ALARM_PATH}.Unit",
        normalizer=lambda unit: None if unit == "NONE" else unit,
    )


class AutoScalingPolicy(Model):
    min_capacity = field(
        Integer(0, MAX_NODES),
        "The fewest nodes that the rules scale in to.",
        required=True,
        api="Constraints.MinCapacity",
    )
    max_capacity = field(
        Integer(1, MAX_NODES),
        "The most nodes that the rules scale out to.",
        required=True,
        api="Constraints.MaxCapacity",
    )
    rules = field(set_of(Record(ScalingRule), minimum=1), "The rules that scale the group.", required=True, api="Rules")
