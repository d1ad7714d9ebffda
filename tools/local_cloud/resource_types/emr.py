"""AWS::EMR types, on the test cloud."""

from local_cloud.resource_types.base import Provisioned, ResourceType, unless_gone
from local_cloud.server.patching import Json


class SecurityConfiguration(ResourceType):
    name = "AWS::EMR::SecurityConfiguration"
    service = "emr"
    name_property = "Name"
    create_only = ("Name", "SecurityConfiguration")

    def create(self, properties: Json) -> Provisioned:
        return self.call("create_security_configuration", properties)["Name"], {}

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone("does not exist"):
            self.client.delete_security_configuration(Name=physical_id)


TYPES = (SecurityConfiguration,)
