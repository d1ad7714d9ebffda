"""Turns aws-cdk-lib's ECS types into the values of the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aws_cdk import Aws
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam


def execute_command(configuration: ecs.ExecuteCommandConfiguration | None) -> dict[str, Any] | None:
    if configuration is None:
        return None
    values: dict[str, Any] = {
        "kms_key": configuration.kms_key and configuration.kms_key.key_arn,
        "logging": configuration.logging and configuration.logging.name,
    }
    if logs := configuration.log_configuration:
        group = logs.cloud_watch_log_group
        values |= {
            "cloud_watch_log_group": group and group.log_group_ref.log_group_name,
            "cloud_watch_encryption_enabled": logs.cloud_watch_encryption_enabled,
            "s3_bucket": logs.s3_bucket and logs.s3_bucket.bucket_name,
            "s3_encryption_enabled": logs.s3_encryption_enabled,
            "s3_key_prefix": logs.s3_key_prefix,
        }
    return values


def managed_storage(configuration: ecs.ManagedStorageConfiguration | None) -> dict[str, Any] | None:
    if configuration is None:
        return None
    ephemeral = configuration.fargate_ephemeral_storage_kms_key
    return {
        "kms_key": configuration.kms_key and configuration.kms_key.key_ref.key_arn,
        "fargate_ephemeral_storage_kms_key": ephemeral and ephemeral.key_arn,
    }


def strategy(items: Sequence[ecs.CapacityProviderStrategy]) -> list[dict[str, Any]]:
    return [{"capacity_provider": one.capacity_provider, "weight": one.weight, "base": one.base} for one in items]


def let_fargate_use_key(configuration: ecs.ManagedStorageConfiguration | None, cluster_name: str | None) -> None:
    """Fargate encrypts a task's storage as its own principal, which only the key's policy can allow."""
    key = configuration.fargate_ephemeral_storage_kms_key if configuration else None
    if key is None:
        return
    context = {"kms:EncryptionContext:aws:ecs:clusterAccount": Aws.ACCOUNT_ID}
    if cluster_name:
        context["kms:EncryptionContext:aws:ecs:clusterName"] = cluster_name
    only_decrypt = {"ForAllValues:StringEquals": {"kms:GrantOperations": ["Decrypt"]}}
    for action, more in ("kms:GenerateDataKeyWithoutPlaintext", {}), ("kms:CreateGrant", only_decrypt):
        key.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("fargate.amazonaws.com")],
                actions=[action],
                resources=["*"],
                conditions={"StringEquals": context, **more},
            )
        )
