"""Translates between declared values and ECS's shapes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..engine.aws import given
from ..engine.schema import Values
from .spec import SPEC

_LOG_FIELDS = {
    "cloud_watch_log_group": "cloudWatchLogGroupName",
    "cloud_watch_encryption_enabled": "cloudWatchEncryptionEnabled",
    "s3_bucket": "s3BucketName",
    "s3_encryption_enabled": "s3EncryptionEnabled",
    "s3_key_prefix": "s3KeyPrefix",
}
_STORAGE_FIELDS = {"kms_key": "kmsKeyId", "fargate_ephemeral_storage_kms_key": "fargateEphemeralStorageKmsKeyId"}


def read(cluster: Mapping[str, Any]) -> Values:
    configuration = cluster.get("configuration", {})
    command = configuration.get("executeCommandConfiguration", {})
    logs = command.get("logConfiguration", {}) if command.get("logging") == "OVERRIDE" else {}
    storage = configuration.get("managedStorageConfiguration", {})
    settings = {setting["name"]: setting["value"] for setting in cluster.get("settings", [])}
    # A cleared field may read back as an empty string.
    return SPEC.canonical(
        {
            "container_insights": settings.get("containerInsights"),
            "execute_command_configuration": {
                "kms_key": command.get("kmsKeyId") or None,
                "logging": command.get("logging"),
                **{ours: logs.get(theirs) or None for ours, theirs in _LOG_FIELDS.items()},
            },
            "managed_storage_configuration": {
                ours: storage.get(theirs) or None for ours, theirs in _STORAGE_FIELDS.items()
            },
            "capacity_providers": cluster.get("capacityProviders"),
            "default_capacity_provider_strategy": [
                {"capacity_provider": item["capacityProvider"], "weight": item.get("weight"), "base": item.get("base")}
                for item in cluster.get("defaultCapacityProviderStrategy", [])
            ],
            "service_connect_namespace": cluster.get("serviceConnectDefaults", {}).get("namespace") or None,
        }
    )


def insights(desired: Values) -> Any:
    return [{"name": "containerInsights", "value": desired["container_insights"]}]


def configuration(desired: Values, live: Values) -> Any:
    """ECS does not clear a field that is left out, so a key that was removed is sent as an empty string."""
    props = ("execute_command_configuration", "managed_storage_configuration")
    if all(desired[prop] == live[prop] == SPEC.by_name[prop].default for prop in props):
        return None  # ECS would keep the spelt-out defaults, which a cluster made any other way does not show.

    def key(prop: str, field: str) -> str | None:
        return desired[prop][field] or ("" if live[prop][field] else None)

    command = desired["execute_command_configuration"]
    logs = given(**{theirs: command[ours] for ours, theirs in _LOG_FIELDS.items()})
    return given(
        executeCommandConfiguration=given(
            kmsKeyId=key("execute_command_configuration", "kms_key"),
            logging=command["logging"],
            logConfiguration=logs if command["logging"] == "OVERRIDE" else None,
        ),
        managedStorageConfiguration=given(
            **{theirs: key("managed_storage_configuration", ours) for ours, theirs in _STORAGE_FIELDS.items()}
        ),
    )


def strategy(desired: Values) -> Any:
    return [
        {"capacityProvider": item["capacity_provider"], "weight": item["weight"], "base": item["base"]}
        for item in desired["default_capacity_provider_strategy"]
    ]


def comparable(values: Values) -> Values:
    """Without what differs in spelling only: the order of the strategy, and a key's id against its ARN."""

    def key_ids(record: Values) -> Values:
        return {
            name: value.rpartition(":key/")[2] if name.endswith("kms_key") and isinstance(value, str) else value
            for name, value in record.items()
        }

    return {
        **values,
        "execute_command_configuration": key_ids(values["execute_command_configuration"]),
        "managed_storage_configuration": key_ids(values["managed_storage_configuration"]),
        "default_capacity_provider_strategy": sorted(values["default_capacity_provider_strategy"], key=repr),
    }
