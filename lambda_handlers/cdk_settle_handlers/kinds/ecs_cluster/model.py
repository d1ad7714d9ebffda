"""The fields of an ECS cluster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...model.api import TagList
from ...model.bindings import WHOLE_REQUEST, RequestPath, ResponsePath, UpdateCall
from ...model.fields import Field, Model, Record, field
from ...model.resource import RENAME, ResourceModel, tags_field
from ...model.types import Flag, Integer, ListOf, Text, one_of, set_of
from .kind import KIND
from .rules import RULES

TAG_LIST = TagList("key", "value")
UPDATE_CLUSTER, PUT_CAPACITY = "UpdateCluster", "PutClusterCapacityProviders"

# Always all the settings: a configuration that was sent alone has switched Container Insights off.
_WITH_ALL_SETTINGS = UpdateCall(UPDATE_CLUSTER, whole=WHOLE_REQUEST)
_WITH_BOTH_LISTS = UpdateCall(PUT_CAPACITY, whole=WHOLE_REQUEST)
_NAME = Text(r"[A-Za-z0-9_-]{1,255}", "1 to 255 letters, digits, hyphens or underscores")


def _kms_key(doc: str, path: str) -> Field[str | None]:
    """ECS takes a key's id or its ARN, and does not clear a key that is left out."""
    return field(Text(), doc, api=path, reset="", meaning=lambda key: key.rpartition(":key/")[2])


class ExecuteCommand(Model):
    def _sends_logs(self) -> bool:
        return self.logging == "OVERRIDE"

    kms_key = _kms_key("The KMS key that encrypts the sessions.", "kmsKeyId")
    logging = field(
        one_of("NONE", "DEFAULT", "OVERRIDE"), "Where the sessions are logged.", default="DEFAULT", api="logging"
    )
    cloud_watch_log_group = field(
        Text(), "The log group for the sessions.", api="logConfiguration.cloudWatchLogGroupName", applies=_sends_logs
    )
    cloud_watch_encryption_enabled = field(
        Flag(),
        "Whether the log group must be encrypted.",
        default=False,
        api="logConfiguration.cloudWatchEncryptionEnabled",
        applies=_sends_logs,
    )
    s3_bucket = field(Text(), "The bucket for the sessions.", api="logConfiguration.s3BucketName", applies=_sends_logs)
    s3_encryption_enabled = field(
        Flag(),
        "Whether the bucket must be encrypted.",
        default=False,
        api="logConfiguration.s3EncryptionEnabled",
        applies=_sends_logs,
    )
    s3_key_prefix = field(Text(), "The folder in the bucket.", api="logConfiguration.s3KeyPrefix", applies=_sends_logs)


class ManagedStorage(Model):
    kms_key = _kms_key("The KMS key that encrypts the EBS volumes of tasks.", "kmsKeyId")
    fargate_ephemeral_storage_kms_key = _kms_key(
        "The KMS key that encrypts the ephemeral storage of Fargate tasks.", "fargateEphemeralStorageKmsKeyId"
    )


class StrategyItem(Model):
    capacity_provider = field(_NAME, "The name of the capacity provider.", required=True, api="capacityProvider")
    weight = field(Integer(0, 1000), "The provider's share of the tasks beyond the base.", default=0, api="weight")
    base = field(Integer(0, 100_000), "The number of tasks that the provider runs first.", default=0, api="base")


def _without_idle_logs(command: Mapping[str, Any]) -> Mapping[str, Any]:
    """A log configuration that is left from an earlier OVERRIDE has no effect."""
    return command if command.get("logging") == "OVERRIDE" else {**command, "logConfiguration": None}


class EcsClusterModel(ResourceModel):
    type_name = KIND.type_name
    native_type_name = "AWS::ECS::Cluster"
    native_id_is_name = True
    noun = "ECS cluster"
    id_pattern = r"arn:[^:]+:ecs:[^:]*:[^:]*:cluster/.+"
    name_field = "cluster_name"
    unique_names = True
    rules = RULES
    explicit_true_flags: ClassVar = {"drain_on_delete": "drain_on_update"}

    cluster_name = field(_NAME, "The name of the cluster.", api="clusterName", update=RENAME)
    container_insights = field(
        one_of("disabled", "enabled", "enhanced"),
        "The level of CloudWatch Container Insights monitoring for the cluster.",
        default="disabled",
        api="settings[name=containerInsights].value",
        to_python_code=lambda level: f"ecs.ContainerInsights.{level.upper()}",
        update=_WITH_ALL_SETTINGS,
    )
    execute_command_configuration = field(
        Record(ExecuteCommand),
        "The logging and encryption settings for ECS Exec sessions.",
        default=ExecuteCommand(),
        create="configuration.executeCommandConfiguration",
        read=ResponsePath("configuration.executeCommandConfiguration", parse=_without_idle_logs),
        update=_WITH_ALL_SETTINGS,
    )
    managed_storage_configuration = field(
        Record(ManagedStorage),
        "The KMS keys that encrypt the storage of the cluster's tasks.",
        default=ManagedStorage(),
        api="configuration.managedStorageConfiguration",
        update=_WITH_ALL_SETTINGS,
    )
    capacity_providers = field(
        set_of(_NAME, most=20),
        "The names of the capacity providers to attach to the cluster, such as FARGATE_SPOT.",
        default=[],
        api="capacityProviders",
        used_by_running_work=True,
        update=_WITH_BOTH_LISTS,
    )
    default_capacity_provider_strategy = field(
        ListOf(Record(StrategyItem), most=20),
        "The capacity provider strategy for services and tasks that name no strategy or launch type.",
        default=[],
        api="defaultCapacityProviderStrategy",
        update=_WITH_BOTH_LISTS,
        meaning=lambda items: sorted(items, key=repr),
    )
    service_connect_namespace = field(
        Text(r'[^<>"]{1,1024}', "the ARN or name of a Cloud Map namespace"),
        "The ARN or name of an existing Cloud Map namespace that Service Connect uses by default.",
        api="serviceConnectDefaults.namespace",
        to_python_code=repr,
        update=UpdateCall(UPDATE_CLUSTER),
        reset="",
    )
    drain_on_delete = field(
        Flag(),
        "Whether deleting the cluster first removes its services, tasks and container instances.",
        default=True,
        is_provider_option=True,
    )
    drain_on_update = field(
        Flag(),
        "Whether `drain_on_delete` also holds in an update, and for the services of other stacks.",
        default=False,
        argument="",
        is_provider_option=True,
    )
    name_known_to_instances = field(
        _NAME,
        "The name that instances were given before the cluster existed, since the cluster refers to their provider.",
        argument="",
        is_provider_option=True,
    )
    tags = tags_field(
        RequestPath("tags", lambda model: TAG_LIST.to_api(model.tags)), ResponsePath("tags", parse=TAG_LIST.from_api)
    )

    @property
    def name_to_create(self) -> str | None:
        return self.name_known_to_instances or self.cluster_name

    @property
    def calls_to_delete(self) -> int:
        return 2 if self.capacity_providers else 1

    @property
    def has_configuration(self) -> bool:
        """Whether anything in the API's `configuration` is other than its default."""
        return bool(
            self.execute_command_configuration.without_defaults()
            or self.managed_storage_configuration.without_defaults()
        )
