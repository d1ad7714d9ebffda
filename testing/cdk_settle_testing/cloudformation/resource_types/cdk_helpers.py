"""Python replacements for three of the CDK's own custom resources, whose functions are written in JavaScript."""

from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, ServiceResourceTypes
from cdk_settle_testing.cloudformation.resource_types.monitoring import LogGroup
from cdk_settle_testing.cloudformation.resource_types.security_groups import (
    ALLOW_ALL_TRAFFIC_RULE,
    revoke_default_egress,
)


class AutoDeleteObjects(NativeResource):
    service, create_only_properties = "s3", ("BucketName",)

    def create(self) -> None:
        self.set_id_and_attributes(self.properties["BucketName"])

    def delete(self) -> None:
        # The CDK removes the bucket's auto-delete tag when auto-deletion is switched off, so keep the objects.
        tags = self.service_client.get_bucket_tagging(Bucket=self.id)["TagSet"]
        if {"Key": "aws-cdk:auto-delete-objects", "Value": "true"} not in tags:
            return
        for page in list(self.service_client.get_paginator("list_object_versions").paginate(Bucket=self.id)):
            for item in page.get("Versions", []) + page.get("DeleteMarkers", []):
                self.service_client.delete_object(Bucket=self.id, Key=item["Key"], VersionId=item["VersionId"])


class RestrictDefaultSecurityGroup(NativeResource):
    service, create_only_properties = "ec2", ("DefaultSecurityGroupId",)

    def create(self) -> None:
        revoke_default_egress(self.service_client, self.properties["DefaultSecurityGroupId"])
        self.set_id_and_attributes(self.properties["DefaultSecurityGroupId"])

    def delete(self) -> None:
        self.service_client.authorize_security_group_egress(GroupId=self.id, IpPermissions=[ALLOW_ALL_TRAFFIC_RULE])


class LogRetention(LogGroup):
    def create(self) -> None:
        name = self.properties["LogGroupName"]
        if name not in [group["logGroupName"] for group in self.service_client.describe_log_groups()["logGroups"]]:
            self.service_client.create_log_group(logGroupName=name)
        self.set_id_and_attributes(name, LogGroupName=name)
        self.update({})

    def delete(self) -> None:
        if self.properties.get("RemovalPolicy") == "destroy":
            super().delete()


RESOURCE_TYPES = ServiceResourceTypes(
    emulated_only_if_all_types_enabled={
        "Custom::S3AutoDeleteObjects": AutoDeleteObjects,
        "Custom::VpcRestrictDefaultSG": RestrictDefaultSecurityGroup,
        "Custom::LogRetention": LogRetention,
    }
)
