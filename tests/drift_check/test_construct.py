import json
import re
from datetime import UTC, datetime
from itertools import islice, pairwise

import pytest
from aws_cdk import CfnParameter, Duration, Environment, NestedStack, Stack, TimeZone
from aws_cdk import aws_events as events
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from aws_cdk.assertions import Annotations, Match
from aws_cdk.aws_scheduler import ScheduleExpression

from cdk_settle import BatchFargateEnvironment, DriftCheck, EcsCluster, EmrCluster, InvalidProps
from cdk_settle.drift_check.intervals import longest_minutes_between_runs
from cdk_settle_handlers.drift_check import message
from cdk_settle_handlers.drift_check.check import DriftCheckResult
from cdk_settle_testing import granted_actions
from cdk_settle_testing.eventbridge_scheduler.expressions import schedule_firing_times
from tests.support.templates import Kit, synth


def of_type(template, type_name):
    return [one["Properties"] for one in template["Resources"].values() if one["Type"] == type_name]


def each_kind(kit):
    EcsCluster(kit.stack, "Web")
    BatchFargateEnvironment(kit.stack, "Jobs")
    EmrCluster(kit.stack, "Spark", release_label="emr-7.5.0")


def checked(**props):
    return synth(lambda kit: (kit.add(DriftCheck, "Drift", **props), each_kind(kit)))


def statements(template):
    (policy,) = (one for one in of_type(template, "AWS::IAM::Policy") if one["PolicyName"].startswith("DriftPolicy"))
    return policy["PolicyDocument"]["Statement"]


def writes(statement):
    actions = statement["Action"] if isinstance(statement["Action"], list) else [statement["Action"]]
    return [action for action in actions if not re.search(":(Describe|List|Get)", action)]


def test_without_fix_the_role_writes_only_its_metrics_and_the_rest_of_the_stack_is_as_it_was():
    template = checked()

    assert [action for one in statements(template) for action in writes(one)] == ["cloudwatch:PutMetricData"]
    others = {id: one for id, one in template["Resources"].items() if not id.startswith("Drift")}
    assert others == synth(each_kind)["Resources"]


def test_with_fix_it_writes_only_in_place_and_to_this_stacks_resources(record_property):
    template = checked(fix=True, topic=lambda kit: sns.Topic(kit.stack, "Topic"))

    (repairs,) = (one for one in statements(template) if re.search("ecs:|batch:|elasticmap", str(writes(one))))
    assert repairs["Condition"] == {"StringEquals": {"aws:ResourceTag/settle:stack": [{"Ref": "AWS::StackId"}]}}
    risky = r"\*|iam:|:(Create|Delete|Run|Terminate|AddInstance|AddJobFlow|Stop|Deregister)"
    assert [action for one in statements(template) for action in writes(one) if re.search(risky, action)] == []
    assert "logs:CreateLogGroup" not in json.dumps(template)
    record_property("granted_actions", sorted(granted_actions(template)))


def test_it_is_granted_nothing_for_kinds_and_stacks_that_it_does_not_cover():
    def build(kit):
        DriftCheck(kit.stack, "Drift", fix=True)
        EcsCluster(kit.stack, "Web")
        EmrCluster(Stack(kit.stack, "DeployedByItself"), "Spark", release_label="emr-7.5.0")

    assert not re.search("batch:|elasticmapreduce:", json.dumps(statements(synth(build))))


@pytest.mark.parametrize("has_policy", [True, False])
def test_the_alarm_is_admitted_to_the_topic_without_displacing_its_default_policy(has_policy):
    def build(kit):
        topic = sns.Topic(kit.stack, "Topic", master_key=kms.Key(kit.stack, "Key"), enforce_ssl=has_policy)
        DriftCheck(kit.stack, "Drift", topic=topic)

    template = synth(build)

    policies = of_type(template, "AWS::SNS::TopicPolicy") + of_type(template, "AWS::KMS::Key")
    assert ["cloudwatch.amazonaws.com" in json.dumps(one) for one in policies] == [True] * (1 + has_policy)


def test_a_stack_with_nothing_to_check_is_warned():
    kit = Kit()
    DriftCheck(kit.stack, "Drift")

    Annotations.from_stack(kit.stack).has_warning("/App/Drift", Match.string_like_regexp("nothing to check"))


def test_more_nested_stacks_than_a_policy_can_name_are_refused():
    kit = Kit()
    DriftCheck(kit.stack, "Drift", fix=True)
    for number in range(20):
        EcsCluster(NestedStack(kit.stack, f"Child{number}"), "Web")

    Annotations.from_stack(kit.stack).has_error("/App/Drift", Match.string_like_regexp("a DriftCheck of its own"))


def written(text):
    return {"schedule": ScheduleExpression.expression(text)}


@pytest.mark.parametrize(
    ("props", "problem"),
    [
        ({"fix": "false"}, "fix is 'false', but must be True or False"),
        ({"fix": None}, "fix is None, but must be"),
        ({"topic": "arn:aws:sns:us-east-1:1:a"}, "topic is 'arn:aws:sns:us-east-1:1:a', but must be of type ITopic"),
        ({"topic": lambda kit: sns.Topic(kit.stack, "T", fifo=True)}, "FIFO topic App/T, but must be a standard one"),
        (
            {"topic": lambda kit: sns.Topic.from_topic_arn(kit.stack, "T", "arn:aws:sns:eu-west-1:111111111111:a")},
            "topic is in eu-west-1, but must be in the stack's Region, us-east-1",
        ),
        ({"schedule": "rate(1 day)"}, r"schedule is 'rate\(1 day\)', but must be a ScheduleExpression .* such as"),
        ({"schedule": events.Schedule.rate(Duration.days(1))}, "must be a ScheduleExpression of aws_scheduler"),
        (
            {"schedule": lambda kit: ScheduleExpression.expression(CfnParameter(kit.stack, "P").value_as_string)},
            "schedule is only known at deploy",
        ),
        (written("rate(7 days)"), r"'rate\(7 days\)', which can leave a week or more .* check more often"),
        (written("cron(0 8 ? * MON *)"), "a week or more"),
        (written("cron(0 8 L * ? *)"), "a week or more"),
        (written("cron(0 8 * 1-11 ? *)"), "a week or more"),
        (written("cron(0 8 * * ? 2030)"), "a week or more"),
        (written("at(2030-01-01T00:00:00)"), "must be a rate, or a cron expression of six fields"),
        (written("cron(0 8 * * *)"), "must be a rate, or a cron expression of six fields"),
        (written("cron(0 8 * * * *)"), r"exactly one of its day and week_day must be \?"),
        (written("cron(0 24 * * ? *)"), "its hour has '24', which must be from 0 to 23"),
        (written("cron(0/0 8 * * ? *)"), "its minute has the step '0'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_the_value_and_the_fix(props, problem):
    with pytest.raises(InvalidProps, match=f"^App/Drift: .*{problem}"):
        Kit(env=Environment(region="us-east-1")).add(DriftCheck, "Drift", **props)


def test_a_check_outside_any_stack_is_refused():
    with pytest.raises(InvalidProps, match=r"^Drift: it is in no stack"):
        DriftCheck(Kit().app, "Drift")


CRONS = ["0 8 * * ?", "10,20 */6 * * ?", "30 2 * * ?", "0 9-17 ? * MON-FRI", "0 22-1 ? * FRI-MON", "0 0 1/4 * ?"]


@pytest.mark.parametrize("fields", CRONS)
def test_the_longest_interval_is_that_of_the_test_clouds_scheduler(fields):
    def longest(zone):
        start = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
        times = islice(schedule_firing_times(f"cron({fields} *)", zone, start), 3000)
        return max(later - earlier for earlier, later in pairwise(times)) / 60

    assert longest_minutes_between_runs(f"cron({fields} *)", has_daylight_saving=False) == longest("UTC")
    assert longest_minutes_between_runs(f"cron({fields} *)", has_daylight_saving=True) >= longest("America/New_York")


@pytest.mark.parametrize(
    ("schedule", "minutes"),
    [
        (ScheduleExpression.rate(Duration.minutes(1)), 1),
        (ScheduleExpression.rate(Duration.minutes(1425)), 1425),
        (ScheduleExpression.rate(Duration.minutes(1426)), 1426),
        (ScheduleExpression.rate(Duration.hours(167)), 167 * 60),
        (ScheduleExpression.cron(minute="30", hour="2", time_zone=TimeZone.AMERICA_NEW_YORK), 47 * 60),
    ],
    ids=lambda value: str(value) if isinstance(value, int) else "",
)
def test_the_alarm_waits_out_an_interval_within_cloudwatchs_limits(schedule, minutes):
    alarms = of_type(synth(lambda kit: DriftCheck(kit.stack, "Drift", schedule=schedule)), "AWS::CloudWatch::Alarm")

    (silent,) = (one for one in alarms if one["TreatMissingData"] == "breaching")
    window = silent["Period"] * silent["EvaluationPeriods"]
    assert 60 * (minutes + 11) < window <= (604_800 if silent["Period"] >= 3600 else 86_400)


def test_a_message_stays_within_the_limits_of_sns_and_says_that_it_was_cut():
    result = DriftCheckResult(unchecked_reason_by_part={f"Resource{number}": "é" * 3000 for number in range(500)})

    text = message.notification_body("S" * 128, result)

    assert len(message.notification_subject("S" * 128, result)) < 100
    assert 200_000 < len(text.encode()) < 262_144
    assert re.search(r"\n\.\.\. and \d+ more lines\.", text)
