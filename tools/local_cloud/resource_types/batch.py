"""AWS::Batch types, on the test cloud."""

from typing import ClassVar

from local_cloud.cloudformation.stack import ResourceFailed
from local_cloud.resource_types.base import Provisioned, ResourceType, changed, only_tags_differ, without
from local_cloud.server.patching import Json

_ALWAYS_IN_PLACE = {"MinvCpus", "MaxvCpus", "DesiredvCpus"}


class SwitchedType(ResourceType):
    """Environments and queues both turn VALID after a change, and are disabled before they are deleted."""

    service = "batch"
    tag_shape = "map"
    noun: ClassVar[str]
    key: ClassVar[str]

    def status(self, arn: str) -> Json:
        found = getattr(self.client, f"describe_{self.noun}s")(**{f"{self.key}s": [arn]})[f"{self.key}s"]
        return dict(found[0]) if found else {"status": "DELETED"}

    def settled(self, arn: str) -> Json:
        self.wait_until(arn, lambda: self.status(arn)["status"] in ("VALID", "INVALID", "DELETED"))
        return self.status(arn)

    def valid(self, arn: str) -> Provisioned:
        if (live := self.settled(arn))["status"] != "VALID":
            raise ResourceFailed(f"{arn} is {live['status']}: {live.get('statusReason')}", arn)
        return arn, {self.name.rpartition(":")[2] + "Arn": arn}

    def delete(self, physical_id: str, properties: Json) -> None:
        if (live := self.settled(physical_id))["status"] == "DELETED":
            return
        if live["state"] != "DISABLED":
            self.call(f"update_{self.noun}", {self.key: physical_id, "State": "DISABLED"})
            self.settled(physical_id)
        self.call(f"delete_{self.noun}", {self.key: physical_id})
        if (live := self.settled(physical_id))["status"] != "DELETED":
            raise ResourceFailed(f"{physical_id} is {live['status']}: {live.get('statusReason')}", physical_id)


class ComputeEnvironment(SwitchedType):
    name = "AWS::Batch::ComputeEnvironment"
    noun, key = "compute_environment", "computeEnvironment"
    name_property = "ComputeEnvironmentName"
    create_only = ("ComputeEnvironmentName", "Type", "Tags", "EksConfiguration")
    tagged_arn = "ComputeEnvironmentArn"

    def create(self, properties: Json) -> Provisioned:
        request = without(properties, "ReplaceComputeEnvironment", "UpdatePolicy") | {
            "Type": properties["Type"].upper()
        }
        if "ComputeResources" in request:
            request["ComputeResources"] = without(request["ComputeResources"], "UpdateToLatestImageVersion")
        return self.valid(self.call("create_compute_environment", request)["computeEnvironmentArn"])

    def needs_replacement(self, old: Json, new: Json) -> bool:
        resources = _changed_resources(old, new)
        may_replace = str(new.get("ReplaceComputeEnvironment", True)).lower() == "true"
        return "SpotIamFleetRole" in resources or (may_replace and not resources.keys() <= _ALWAYS_IN_PLACE)

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        resources = _changed_resources(old, new)
        difference = without(changed(old, new), "ComputeResources", "ReplaceComputeEnvironment")
        if difference := difference | ({"ComputeResources": resources} if resources else {}):
            self.call("update_compute_environment", difference | {self.key: physical_id})
        return self.valid(physical_id)


class JobQueue(SwitchedType):
    name = "AWS::Batch::JobQueue"
    noun, key = "job_queue", "jobQueue"
    name_property = "JobQueueName"
    create_only = ("JobQueueName", "JobQueueType")

    def create(self, properties: Json) -> Provisioned:
        return self.valid(self.call("create_job_queue", {"State": "ENABLED"} | properties)["jobQueueArn"])

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        if difference := without(changed(old, new), "Tags"):
            self.call("update_job_queue", difference | {self.key: physical_id})
        self.valid(physical_id)
        self.retag(physical_id, old, new)
        return self.valid(physical_id)


class JobDefinition(ResourceType):
    name = "AWS::Batch::JobDefinition"
    service = "batch"
    tag_shape = "map"
    name_property = "JobDefinitionName"
    create_only = ("JobDefinitionName",)

    def create(self, properties: Json) -> Provisioned:
        arn = self.call("register_job_definition", without(properties, "ResourceRetentionPolicy"))["jobDefinitionArn"]
        return arn, {"JobDefinitionArn": arn}

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        if not only_tags_differ(old, new):
            return self.create(new)
        self.retag(physical_id, old, new)
        return physical_id, {"JobDefinitionArn": physical_id}

    def delete(self, physical_id: str, properties: Json) -> None:
        self.client.deregister_job_definition(jobDefinition=physical_id)


def _changed_resources(old: Json, new: Json) -> Json:
    return changed(old.get("ComputeResources", {}), new.get("ComputeResources", {}))


TYPES = (ComputeEnvironment, JobQueue, JobDefinition)
