"""CloudFormation's AWS::EMR resource types."""

from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, ResourceTypes


class SecurityConfiguration(NativeResource):
    service, name_property, create_only = "emr", "Name", None

    def create(self) -> None:
        self.set_id_and_attributes(self.call("create_security_configuration", self.properties_with_name())["Name"])

    def delete(self) -> None:
        self.api.delete_security_configuration(Name=self.id)


RESOURCE_TYPES = ResourceTypes(always={"AWS::EMR::SecurityConfiguration": SecurityConfiguration})
