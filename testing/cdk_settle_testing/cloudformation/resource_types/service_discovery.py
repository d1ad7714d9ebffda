"""CloudFormation's resource types for Cloud Map namespaces."""

from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, ResourceTypes


class Namespace(NativeResource):
    service, create_only = "servicediscovery", ("Name", "Vpc")

    def create(self) -> None:
        method = "create_private_dns_namespace" if "Vpc" in self.properties else "create_http_namespace"
        operation = self.call(method, self.pick("Name", "Description", "Vpc"))["OperationId"]
        namespace_id = self.api.get_operation(OperationId=operation)["Operation"]["Targets"]["NAMESPACE"]
        namespace = self.api.get_namespace(Id=namespace_id)["Namespace"]
        self.set_id_and_attributes(namespace_id, Id=namespace_id, Arn=namespace["Arn"])
        if "Vpc" in self.properties:
            self.resource.attributes["HostedZoneId"] = namespace["Properties"]["DnsProperties"]["HostedZoneId"]

    def delete(self) -> None:
        self.api.delete_namespace(Id=self.id)
        if zone := self.resource.attributes.get("HostedZoneId"):
            # Cloud Map deletes the hosted zone that it created for the namespace, but moto does not.
            self.world.cloud.client("route53").delete_hosted_zone(Id=zone)


RESOURCE_TYPES = ResourceTypes(
    with_all_native_types={
        "AWS::ServiceDiscovery::HttpNamespace": Namespace,
        "AWS::ServiceDiscovery::PrivateDnsNamespace": Namespace,
    }
)
