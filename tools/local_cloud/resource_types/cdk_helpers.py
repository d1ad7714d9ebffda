"""Stand-ins for three of the CDK's own custom resources, whose Lambdas need a JavaScript SDK that is not installed."""

from local_cloud.resource_types.base import Provisioned, ResourceType, unless_gone
from local_cloud.resource_types.ec2 import ALLOW_ALL
from local_cloud.server.patching import Json


class AutoDeleteObjects(ResourceType):
    name = "Custom::S3AutoDeleteObjects"
    service = "s3"

    def create(self, properties: Json) -> Provisioned:
        return properties["BucketName"], {}

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone("NoSuchBucket", "NoSuchTagSet"):
            # The CDK removes this tag when auto-deletion is switched off, and the objects must then stay.
            tags = self.client.get_bucket_tagging(Bucket=physical_id)["TagSet"]
            if {"Key": "aws-cdk:auto-delete-objects", "Value": "true"} not in tags:
                return
            for page in list(self.client.get_paginator("list_object_versions").paginate(Bucket=physical_id)):
                for item in page.get("Versions", []) + page.get("DeleteMarkers", []):
                    self.client.delete_object(Bucket=physical_id, Key=item["Key"], VersionId=item["VersionId"])


class RestrictDefaultGroup(ResourceType):
    name = "Custom::VpcRestrictDefaultSG"
    service = "ec2"

    def create(self, properties: Json) -> Provisioned:
        group_id = properties["DefaultSecurityGroupId"]
        with unless_gone("InvalidPermission.NotFound"):
            self.client.revoke_security_group_egress(GroupId=group_id, IpPermissions=[ALLOW_ALL])
        return group_id, {}

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone():
            self.client.authorize_security_group_egress(GroupId=physical_id, IpPermissions=[ALLOW_ALL])


class LogRetention(ResourceType):
    name = "Custom::LogRetention"
    service = "logs"

    def create(self, properties: Json) -> Provisioned:
        group = properties["LogGroupName"]
        if group not in [found["logGroupName"] for found in self.client.describe_log_groups()["logGroups"]]:
            self.client.create_log_group(logGroupName=group)
        method = "put_retention_policy" if "RetentionInDays" in properties else "delete_retention_policy"
        self.call(method, properties, partial=True)
        return group, {"LogGroupName": group}

    def delete(self, physical_id: str, properties: Json) -> None:
        if properties.get("RemovalPolicy") == "destroy":
            with unless_gone():
                self.client.delete_log_group(logGroupName=physical_id)


TYPES = (AutoDeleteObjects, LogRetention, RestrictDefaultGroup)
