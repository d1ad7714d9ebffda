"""The nested records of an ECS cluster."""

from __future__ import annotations

from ...model.fields import Field, Model, field
from ...model.types import Boolean, Integer, Text, one_of

ECS_NAME = Text(r"[A-Za-z0-9_-]{1,255}", "1 to 255 letters, digits, hyphens or underscores")


def _kms_key_field(doc: str, path: str) -> Field[str | None]:
    """Declare a KMS key field. ECS accepts a key id or ARN, and keeps the old key if an update omits the member."""
    return field(Text(), doc, api=path, reset="", normalizer=lambda key: key.rpartition(":key/")[2])


class ExecuteCommandConfiguration(Model):
    def _sends_logs(self) -> bool:
        return self.logging == "OVERRIDE"

    kms_key = _kms_key_field("The KMS key that encrypts the sessions.", "kmsKeyId")
    logging = field(
        one_of("NONE", "DEFAULT", "OVERRIDE"), "Where the sessions are logged.", default="DEFAULT", api="logging"
    )
    cloud_watch_log_group = field(
        Text(), "The log group for the sessions.", api="logConfiguration.cloudWatchLogGroupName", applies=_sends_logs
    )
    cloud_watch_encryption_enabled = field(
        Boolean(),
        "Whether the log group must be encrypted.",
        default=False,
        api="logConfiguration.cloudWatchEncryptionEnabled",
        applies=_sends_logs,
    )
    s3_bucket = field(Text(), "The bucket for the sessions.", api="logConfiguration.s3BucketName", applies=_sends_logs)
    s3_encryption_enabled = field(
        Boolean(),
        "Whether the bucket must be encrypted.",
        default=False,
        api="logConfiguration.s3EncryptionEnabled",
        applies=_sends_logs,
    )
    s3_key_prefix = field(Text(), "The folder in the bucket.", api="logConfiguration.s3KeyPrefix", applies=_sends_logs)


class ManagedStorageConfiguration(Model):
    kms_key = _kms_key_field("The KMS key that encrypts the EBS volumes of tasks.", "kmsKeyId")
    fargate_ephemeral_storage_kms_key = _kms_key_field(
        "The KMS key that encrypts the ephemeral storage of Fargate tasks.", "fargateEphemeralStorageKmsKeyId"
    )


class CapacityProviderStrategyItem(Model):
    capacity_provider = field(ECS_NAME, "The name of the capacity provider.", required=True, api="capacityProvider")
    weight = field(Integer(0, 1000), "The provider's share of the tasks beyond the base.", default=0, api="weight")
    base = field(Integer(0, 100_000), "The number of tasks that the provider runs first.", default=0, api="base")
