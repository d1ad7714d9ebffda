"""CloudFormation's resource types for log groups, alarms and SNS topics."""

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, ResourceTypes


class LogGroup(NativeResource):
    service, name_property, create_only = "logs", "LogGroupName", ("LogGroupName",)

    def create(self) -> None:
        name = self.name("LogGroupName", 255)
        self.call("create_log_group", {"LogGroupName": name} | self.pick("KmsKeyId"))
        self.set_id_and_attributes(name, Arn=self.world.arn("logs", f"log-group:{name}:*"))
        self.update({})

    def update(self, old: Json) -> None:
        method = "put_retention_policy" if "RetentionInDays" in self.properties else "delete_retention_policy"
        self.call(method, {"LogGroupName": self.id} | self.pick("RetentionInDays"))

    def delete(self) -> None:
        self.api.delete_log_group(logGroupName=self.id)


class Alarm(NativeResource):
    service, name_property, create_only = "cloudwatch", "AlarmName", ("AlarmName",)
    put = "put_metric_alarm"

    def create(self) -> None:
        request = self.properties_with_name()
        self.call(self.put, request)
        self.set_id_and_attributes(
            request["AlarmName"], Arn=self.world.arn("cloudwatch", f"alarm:{request['AlarmName']}")
        )

    def update(self, old: Json) -> None:
        self.call(self.put, self.properties | {"AlarmName": self.id})

    def delete(self) -> None:
        self.api.delete_alarms(AlarmNames=[self.id])


class CompositeAlarm(Alarm):
    put = "put_composite_alarm"


class Topic(NativeResource):
    service, name_property, create_only = "sns", "TopicName", ("TopicName",)

    def create(self) -> None:
        name = self.name("TopicName", 255)
        fifo = {"FifoTopic": "true"} if name.endswith(".fifo") else {}
        arn = self.api.create_topic(Name=name, Attributes=fifo | self.pick("KmsMasterKeyId"))["TopicArn"]
        self.set_id_and_attributes(arn, TopicArn=arn, TopicName=name)

    def delete(self) -> None:
        self.api.delete_topic(TopicArn=self.id)


RESOURCE_TYPES = ResourceTypes(
    with_all_native_types={
        "AWS::Logs::LogGroup": LogGroup,
        "AWS::CloudWatch::Alarm": Alarm,
        "AWS::CloudWatch::CompositeAlarm": CompositeAlarm,
        "AWS::SNS::Topic": Topic,
    },
    with_arn_as_ref=("AWS::SNS::Topic",),
)
