import json

import pytest
from aws_cdk import NestedStack
from aws_cdk import aws_sns as sns
from aws_cdk.assertions import Template

from cdk_settle import DriftCheck
from tests.support.templates import Kit


class CheckedStack:
    """A stack with a DriftCheck and a topic. Its messages, metrics and alarms are read from the cloud's APIs."""

    def __init__(self, cloud, world, stack):
        self.cloud, self.world, self.stack = cloud, world, stack
        self._cloudwatch, self._queue = cloud.client("cloudwatch"), None

    def template(self, build, topic_props=lambda kit: {}, **props):
        kit = Kit()
        topic = sns.Topic(kit.stack, "Topic", **topic_props(kit))
        DriftCheck(kit.stack, "Drift", topic=topic, **props)
        build(kit)
        return self.published(kit)

    def published(self, kit):
        """The template of a stack whose nested templates are in the cloud."""
        template = kit.template()
        for nested in filter(NestedStack.is_nested_stack, kit.stack.node.find_all()):
            url = nested.nested_stack_parent.resolve(nested.nested_stack_resource.template_url)
            bucket = f"cdk-hnb659fds-assets-{self.cloud.account}-{self.cloud.region}"
            body = json.dumps(Template.from_stack(nested).to_json())
            self.cloud.client("s3").create_bucket(Bucket=bucket)
            self.cloud.client("s3").put_object(Bucket=bucket, Key=url["Fn::Join"][1][-1].lstrip("/"), Body=body)
        return template

    def deploy(self, build, **props):
        result = self.stack.deploy(self.template(build, **props))
        assert result.ok, result.failures
        if self._queue is None:
            sqs, topics = self.cloud.client("sqs"), self.cloud.client("sns")
            self._queue = sqs.create_queue(QueueName="inbox")["QueueUrl"]
            arn = sqs.get_queue_attributes(QueueUrl=self._queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
            topics.subscribe(TopicArn=topics.list_topics()["Topics"][0]["TopicArn"], Protocol="sqs", Endpoint=arn)
        self.world.run_for(120)  # A rate schedule fires as soon as it is created.

    def id_of(self, name):
        """The physical id of the resource that was given this name."""
        (found,) = (one for one in self.cloud.live_resources() if one.name == name)
        return found.id if found.service == "emr" else found.arn

    def next_check(self):
        """Runs to ten minutes after the next check, and returns its writes to ECS, Batch and EMR."""
        invocations, calls = len(self.world.invocations), len(self.cloud.calls)
        while len(self.world.invocations) == invocations:
            self.world.run_for(300)
        self.world.run_for(600)
        made = (one for one in self.cloud.calls[calls:] if one.principal == "check" and one.is_write)
        return [one.operation for one in made if one.service in ("ecs", "batch", "emr")]

    def messages(self):
        """The messages that the topic has delivered since the last call."""
        found = self.cloud.client("sqs").receive_message(
            QueueUrl=self._queue, MaxNumberOfMessages=10, VisibilityTimeout=3600
        )
        return [json.loads(one["Body"]) for one in found.get("Messages", [])]

    def message(self):
        (only,) = self.messages()
        return only["Message"]

    def alarms(self):
        """The causes that are in ALARM. The alarm that users see must agree with them."""
        found = self._cloudwatch.describe_alarms(AlarmTypes=["MetricAlarm", "CompositeAlarm"])
        names = "".join(one["AlarmName"] for one in found["MetricAlarms"] if one["StateValue"] == "ALARM")
        assert [one["StateValue"] for one in found["CompositeAlarms"]] == ["ALARM" if names else "OK"]
        return [cause for cause in ("Drifted", "Failed", "Silent") if cause in names]

    def has_ever_alarmed(self):
        history = self._cloudwatch.describe_alarm_history(AlarmTypes=["MetricAlarm", "CompositeAlarm"])
        assert history["AlarmHistoryItems"]
        return any(one["HistorySummary"].endswith("to ALARM") for one in history["AlarmHistoryItems"])

    def drift_counts(self):
        (metric,) = self._cloudwatch.list_metrics(Namespace="cdk-settle", MetricName="DriftedResources")["Metrics"]
        span = {"StartTime": 0, "EndTime": self.world.now(), "Period": 60}
        return [
            one["Maximum"]
            for one in self._cloudwatch.get_metric_statistics(**metric, **span, Statistics=["Maximum"])["Datapoints"]
        ]


@pytest.fixture
def watched(cloud, world, stack, all_native_types):
    return CheckedStack(cloud, world, stack)
