"""CloudFormation's resource types for S3 buckets, KMS keys, SSM parameters and secrets."""

import json

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import (
    NativeResource,
    ResourceTypes,
    TaggableResource,
    changed,
)


class Bucket(TaggableResource):
    service, name_property, create_only = "s3", "BucketName", ("BucketName",)

    def create(self) -> None:
        name, region = self.name("BucketName", 63).lower(), self.world.region
        place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        self.api.create_bucket(Bucket=name, **place)
        self.set_id_and_attributes(
            name,
            Arn=f"arn:{self.world.partition}:s3:::{name}",
            DomainName=f"{name}.s3.amazonaws.com",
            RegionalDomainName=f"{name}.s3.{region}.amazonaws.com",
        )
        self.update({})

    def update(self, old: Json) -> None:
        bucket = {"Bucket": self.id}
        if rules := self.properties.get("BucketEncryption", {}).get("ServerSideEncryptionConfiguration"):
            self.call("put_bucket_encryption", bucket | {"ServerSideEncryptionConfiguration": {"Rules": rules}})
        else:
            self.call("delete_bucket_encryption", bucket)
        if tags := self.properties.get("Tags"):
            self.call("put_bucket_tagging", bucket | {"Tagging": {"TagSet": tags}})
        else:
            self.call("delete_bucket_tagging", bucket)
        if "VersioningConfiguration" in changed(old, self.properties):
            self.call("put_bucket_versioning", bucket | self.pick("VersioningConfiguration"))

    def delete(self) -> None:
        self.api.delete_bucket(Bucket=self.id)


class Key(NativeResource):
    service = "kms"

    def create(self) -> None:
        policy = {"Policy": json.dumps(self.properties["KeyPolicy"])} if "KeyPolicy" in self.properties else {}
        key = self.call("create_key", self.pick("Description", "KeySpec", "KeyUsage") | policy)["KeyMetadata"]
        self.set_id_and_attributes(key["KeyId"], KeyId=key["KeyId"], Arn=key["Arn"])

    def delete(self) -> None:
        self.call("schedule_key_deletion", {"KeyId": self.id} | self.pick("PendingWindowInDays"))


class Parameter(NativeResource):
    service, name_property, create_only = "ssm", "Name", ("Name",)

    def create(self) -> None:
        self._put(self.name("Name", 255), overwrite=False)

    def update(self, old: Json) -> None:
        self._put(self.id, overwrite=True)

    def delete(self) -> None:
        self.api.delete_parameter(Name=self.id)

    def _put(self, name: str, *, overwrite: bool) -> None:
        self.call("put_parameter", {"Name": name, "Overwrite": overwrite} | self.pick("Type", "Value", "Description"))
        self.set_id_and_attributes(name, **self.pick("Type", "Value"))


class Secret(NativeResource):
    service, name_property, create_only = "secretsmanager", "Name", ("Name",)

    def create(self) -> None:
        value = self.properties.get("SecretString") or self.world.new_uuid()
        recipe = self.properties.get("GenerateSecretString", {})
        if key := recipe.get("GenerateStringKey"):
            value = json.dumps(json.loads(recipe["SecretStringTemplate"]) | {key: value})
        arn = self.api.create_secret(Name=self.name("Name"), SecretString=value, **self.pick("KmsKeyId"))["ARN"]
        self.set_id_and_attributes(arn, Id=arn)

    def delete(self) -> None:
        self.api.delete_secret(SecretId=self.id, ForceDeleteWithoutRecovery=True)


RESOURCE_TYPES = ResourceTypes(
    always={"AWS::SecretsManager::Secret": Secret},
    with_all_native_types={
        "AWS::S3::Bucket": Bucket,
        "AWS::KMS::Key": Key,
        "AWS::SSM::Parameter": Parameter,
    },
)
