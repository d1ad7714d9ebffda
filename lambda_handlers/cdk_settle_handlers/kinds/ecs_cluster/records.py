"""The classes for the nested settings of an ECS cluster."""

from __future__ import annotations

from ...model.fields import ResourceField, SettingsModel, field
from ...model.types import BooleanType, IntegerType, StringType, one_of_strings

ECS_RESOURCE_NAME_FORMAT = StringType(r"[A-Za-z0-9_-]{1,255}", "1 to 255 letters, digits, hyphens or underscores")


def _kms_key_field(doc: str, path: str) -> ResourceField[str | None]:
    """Declare a KMS key field. ECS accepts a key id or ARN, and keeps the old key if an update omits the member."""
    return field(StringType(), doc, api=path, value_sent_to_unset="", normalizer=lambda key: key.rpartition(":key/")[2])


class ExecuteCommandConfiguration(SettingsModel):
    def _has_custom_log_destination(self) -> bool:
        return self.logging == "OVERRIDE"

    kms_key = _kms_key_field("The KMS key that encrypts the sessions.", "kmsKeyId")
    logging = field(
        one_of_strings("NONE", "DEFAULT", "OVERRIDE"),
        "Where the sessions are logged.",
        default="DEFAULT",
        api="logging",
    )
    cloud_watch_log_group = field(
        StringType(),
        "The log group for the sessions.",
        api="logConfiguration.cloudWatchLogGroupName",
        applies_if=_has_custom_log_destination,
    )
    cloud_watch_encryption_enabled = field(
        BooleanType(),
        "Whether the log group must be encrypted.",
        default=False,
        api="logConfiguration.cloudWatchEncryptionEnabled",
        applies_if=_has_custom_log_destination,
    )
    s3_bucket = field(
        StringType(),
        "The bucket for the sessions.",
        api="logConfiguration.s3BucketName",
        applies_if=_has_custom_log_destination,
    )
    s3_encryption_enabled = field(
        BooleanType(),
        "Whether the bucket must be encrypted.",
        default=False,
        api="logConfiguration.s3EncryptionEnabled",
        applies_if=_has_custom_log_destination,
    )
    s3_key_prefix = field(
        StringType(),
        "The folder in the bucket.",
        api="logConfiguration.s3KeyPrefix",
        applies_if=_has_custom_log_destination,
    )


class ManagedStorageConfiguration(SettingsModel):
    kms_key = _kms_key_field("The KMS key that encrypts the EBS volumes of tasks.", "kmsKeyId")
    fargate_ephemeral_storage_kms_key = _kms_key_field(
        "The KMS key that encrypts the ephemeral storage of Fargate tasks.", "fargateEphemeralStorageKmsKeyId"
    )


class CapacityProviderStrategyItem(SettingsModel):
    capacity_provider = field(
        ECS_RESOURCE_NAME_FORMAT, "The name of the capacity provider.", required=True, api="capacityProvider"
    )
    weight = field(IntegerType(0, 1000), "The provider's share of the tasks beyond the base.", default=0, api="weight")
    base = field(IntegerType(0, 100_000), "The number of tasks that the provider runs first.", default=0, api="base")
