"""CloudFormation's AWS::EMR resource types."""

from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, ServiceResourceTypes


class EmrSecurityConfiguration(NativeResource):
    service, name_property, create_only_properties = "emr", "Name", None

    def create(self) -> None:
        self.set_id_and_attributes(
            self.call_service("create_security_configuration", self.properties_with_default_name())["Name"]
        )

    def delete(self) -> None:
        self.service_client.delete_security_configuration(Name=self.id)


EMR_CLOUDFORMATION_TYPES = ServiceResourceTypes(
    always_emulated={"AWS::EMR::SecurityConfiguration": EmrSecurityConfiguration}
)
