"""AWS::ECS types, on the test cloud."""

from typing import ClassVar

from local_cloud.resource_types.base import (
    Provisioned,
    ResourceType,
    changed,
    only_tags_differ,
    unless_gone,
    without,
)
from local_cloud.server.patching import Json

_NO_PROVIDERS: Json = {"CapacityProviders": [], "DefaultCapacityProviderStrategy": []}


class EcsType(ResourceType):
    service = "ecs"
    tag_shape: ClassVar[str | None] = "list"

    def cluster(self, name: str) -> Json:
        found = self.client.describe_clusters(clusters=[name], include=["ATTACHMENTS"])["clusters"]
        return dict(found[0]) if found else {"status": "INACTIVE"}

    def settled_cluster(self, name: str) -> Json:
        def is_settled() -> bool:
            cluster = self.cluster(name)
            return "PROVISIONING" not in cluster["status"] and cluster.get("attachmentsStatus") != "UPDATE_IN_PROGRESS"

        self.wait_until(name, is_settled)
        return self.cluster(name)

    def put_providers(self, cluster: str, properties: Json) -> None:
        self.settled_cluster(cluster)
        self.call("put_cluster_capacity_providers", _NO_PROVIDERS | properties | {"Cluster": cluster}, partial=True)
        self.settled_cluster(cluster)


class Cluster(EcsType):
    name = "AWS::ECS::Cluster"
    name_property = "ClusterName"
    create_only = ("ClusterName",)
    tagged_arn = "Arn"

    def create(self, properties: Json) -> Provisioned:
        name = properties["ClusterName"]
        if self.cluster(name)["status"] != "INACTIVE":
            raise ValueError(f"Resource of type '{self.name}' with identifier '{name}' already exists.")
        self.call("create_cluster", properties)
        return name, {"Arn": self.settled_cluster(name)["clusterArn"]}

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        if changed(old, new).keys() & {"ClusterSettings", "Configuration", "ServiceConnectDefaults"}:
            self.call("update_cluster", new | {"Cluster": physical_id}, partial=True)
        if any(old.get(name) != new.get(name) for name in _NO_PROVIDERS):
            self.put_providers(physical_id, new)
        arn = self.settled_cluster(physical_id)["clusterArn"]
        self.retag(arn, old, new)
        return physical_id, {"Arn": arn}

    def delete(self, physical_id: str, properties: Json) -> None:
        if self.settled_cluster(physical_id)["status"] != "INACTIVE":
            self.client.delete_cluster(cluster=physical_id)
            self.wait_until(physical_id, lambda: self.cluster(physical_id)["status"] == "INACTIVE")


class ClusterCapacityProviderAssociations(EcsType):
    name = "AWS::ECS::ClusterCapacityProviderAssociations"
    create_only = ("Cluster",)
    tag_shape = None

    def create(self, properties: Json) -> Provisioned:
        self.put_providers(properties["Cluster"], properties)
        return properties["Cluster"], {}

    def delete(self, physical_id: str, properties: Json) -> None:
        if self.cluster(physical_id)["status"] != "INACTIVE":
            self.put_providers(physical_id, {})


class CapacityProvider(EcsType):
    name = "AWS::ECS::CapacityProvider"
    name_property = "Name"
    create_only = ("Name", "ClusterName")

    def create(self, properties: Json) -> Provisioned:
        cluster = {"Cluster": properties["ClusterName"]} if "ClusterName" in properties else {}
        self.call("create_capacity_provider", without(properties, "ClusterName") | cluster)
        return properties["Name"], {}

    def needs_replacement(self, old: Json, new: Json) -> bool:
        return "AutoScalingGroupArn" in changed(*(side.get("AutoScalingGroupProvider", {}) for side in (old, new)))

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        if not only_tags_differ(old, new):
            group = new.get("AutoScalingGroupProvider")
            settings = {"AutoScalingGroupProvider": without(group, "AutoScalingGroupArn")} if group else {}
            self.call("update_capacity_provider", new | settings, partial=True)
        self.retag(self._live(physical_id)[0]["capacityProviderArn"], old, new)
        return physical_id, {}

    def delete(self, physical_id: str, properties: Json) -> None:
        if self._live(physical_id):
            self.client.delete_capacity_provider(capacityProvider=physical_id)
            self.wait_until(physical_id, lambda: not self._live(physical_id))

    def _live(self, name: str) -> list[Json]:
        found = self.client.describe_capacity_providers(capacityProviders=[name])["capacityProviders"]
        return [provider for provider in found if provider["status"] != "INACTIVE"]


class TaskDefinition(EcsType):
    name = "AWS::ECS::TaskDefinition"
    name_property = "Family"

    def create(self, properties: Json) -> Provisioned:
        arn = self.call("register_task_definition", properties)["taskDefinition"]["taskDefinitionArn"]
        return arn, {"TaskDefinitionArn": arn}

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        if not only_tags_differ(old, new):
            return self.create(new)
        self.retag(physical_id, old, new)
        return physical_id, {"TaskDefinitionArn": physical_id}

    def delete(self, physical_id: str, properties: Json) -> None:
        self.client.deregister_task_definition(taskDefinition=physical_id)


class Service(EcsType):
    name = "AWS::ECS::Service"
    name_property = "ServiceName"
    create_only = ("Cluster", "LaunchType", "Role", "SchedulingStrategy", "ServiceName")

    def create(self, properties: Json) -> Provisioned:
        count = {} if properties.get("SchedulingStrategy") == "DAEMON" else {"DesiredCount": 1}
        service = self.call("create_service", count | without(properties, "ForceNewDeployment"))["service"]
        return self._stable(service["serviceArn"], properties)

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        # UpdateService keeps what it is not sent, so a removed property is sent empty.
        emptied: Json = {name: [] for name, value in old.items() if isinstance(value, list)}
        switches = {"EnableExecuteCommand": False, "ServiceConnectConfiguration": {"Enabled": False}}
        wanted = emptied | {name: off for name, off in switches.items() if name in old} | new
        if difference := without(changed(old, wanted), "Tags", "ForceNewDeployment"):
            address = {"Cluster": new.get("Cluster", "default"), "Service": new["ServiceName"]}
            self.call("update_service", difference | address)
        self.retag(physical_id, old, new)
        return self._stable(physical_id, new)

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone():
            if self._describe(physical_id, properties)["status"] == "ACTIVE":
                cluster = properties.get("Cluster", "default")
                self.client.delete_service(cluster=cluster, service=physical_id, force=True)
            self.wait_until(physical_id, lambda: self._describe(physical_id, properties)["status"] == "INACTIVE")

    def _stable(self, arn: str, properties: Json) -> Provisioned:
        self.wait_until(arn, lambda: self._describe(arn, properties)["status"] == "ACTIVE")
        return arn, {"Name": properties["ServiceName"], "ServiceArn": arn}

    def _describe(self, arn: str, properties: Json) -> Json:
        found = self.client.describe_services(cluster=properties.get("Cluster", "default"), services=[arn])["services"]
        return dict(found[0]) if found else {"status": "INACTIVE"}


TYPES = (Cluster, ClusterCapacityProviderAssociations, CapacityProvider, TaskDefinition, Service)
