"""Launch templates, job queues, capacity providers and EMR security configurations."""

import json

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import Native, lower_camel
from cdk_settle_testing.core.scheduler import Process


class LaunchTemplate(Native):
    create_only = ("LaunchTemplateName",)

    def create(self) -> None:
        template_id = self.client("ec2").create_launch_template(
            LaunchTemplateName=self.name("LaunchTemplateName", 128), **self.pick("LaunchTemplateData")
        )["LaunchTemplate"]["LaunchTemplateId"]
        self._at_version(template_id, 1)

    def update(self, old: Json) -> None:
        if old["LaunchTemplateData"] != self.properties["LaunchTemplateData"]:
            reply = self.client("ec2").create_launch_template_version(
                LaunchTemplateId=self.id, **self.pick("LaunchTemplateData")
            )
            self._at_version(self.id, reply["LaunchTemplateVersion"]["VersionNumber"])

    def delete(self) -> None:
        self.client("ec2").delete_launch_template(LaunchTemplateId=self.id)

    def _at_version(self, template_id: str, latest: int) -> None:
        # CloudFormation adds versions, but never moves the default.
        self.created(
            template_id, LaunchTemplateId=template_id, LatestVersionNumber=str(latest), DefaultVersionNumber="1"
        )


class JobQueue(Native):
    create_only = ("JobQueueName",)

    def create(self) -> None:
        name = self.name("JobQueueName", 128)
        tags = {"tags": self.properties["Tags"]} if self.properties.get("Tags") else {}
        arn = self.client("batch").create_job_queue(jobQueueName=name, **self._settings(), **tags)["jobQueueArn"]
        self.created(arn, JobQueueArn=arn)

    def update(self, old: Json) -> None:
        self.client("batch").update_job_queue(jobQueue=self.id, **self._settings())

    def prepare_delete(self) -> Process[None]:
        yield from self.settle()
        if self._status() != "DELETED":
            self.client("batch").update_job_queue(jobQueue=self.id, state="DISABLED")
            yield from self.settle()

    def delete(self) -> None:
        if self._status() != "DELETED":
            self.client("batch").delete_job_queue(jobQueue=self.id)

    def settle(self) -> Process[None]:
        yield from self.poll(lambda: not self._status().endswith("ING"))

    def _settings(self) -> Json:
        return {"state": "ENABLED", **lower_camel(self.pick("State", "Priority", "ComputeEnvironmentOrder"))}

    def _status(self) -> str:
        queues = self.client("batch").describe_job_queues(jobQueues=[self.id])["jobQueues"]
        return str(queues[0]["status"]) if queues else "DELETED"


class CapacityProvider(Native):
    create_only = ("Name",)

    def create(self) -> None:
        name, request = self.name("Name", 255), lower_camel(self.pick("AutoScalingGroupProvider", "Tags"))
        self.client("ecs").create_capacity_provider(name=name, **request)
        self.created(name)

    def delete(self) -> None:
        self.client("ecs").delete_capacity_provider(capacityProvider=self.id)


class SecurityConfiguration(Native):
    create_only = None

    def create(self) -> None:
        name, body = self.name("Name", 255), self.properties["SecurityConfiguration"]
        text = body if isinstance(body, str) else json.dumps(body)
        self.client("emr").create_security_configuration(Name=name, SecurityConfiguration=text)
        self.created(name)

    def delete(self) -> None:
        self.client("emr").delete_security_configuration(Name=self.id)


TYPES: dict[str, type[Native]] = {
    "AWS::EC2::LaunchTemplate": LaunchTemplate,
    "AWS::Batch::JobQueue": JobQueue,
    "AWS::ECS::CapacityProvider": CapacityProvider,
    "AWS::EMR::SecurityConfiguration": SecurityConfiguration,
}
