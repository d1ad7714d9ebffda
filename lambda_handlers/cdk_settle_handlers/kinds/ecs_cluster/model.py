"""The fields of an ECS cluster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...model.api import TagList
from ...model.bindings import WHOLE_REQUEST, RequestPath, ResponsePath, UpdateCall
from ...model.fields import Record, field
from ...model.resource import RENAME, ResourceModel, tags_field
from ...model.types import Boolean, ListOf, Text, one_of, set_of
from .kind import KIND
from .records import ECS_NAME, CapacityProviderStrategyItem, ExecuteCommandConfiguration, ManagedStorageConfiguration
from .rules import RULES

TAG_LIST = TagList("key", "value")
UPDATE_CLUSTER, PUT_CAPACITY_PROVIDERS = "UpdateCluster", "PutClusterCapacityProviders"

# UpdateCluster always gets all settings, because sending only `configuration` can turn Container Insights off.
_UPDATE_ALL_SETTINGS = UpdateCall(UPDATE_CLUSTER, overwrites=WHOLE_REQUEST)
_PUT_PROVIDERS_AND_STRATEGY = UpdateCall(PUT_CAPACITY_PROVIDERS, overwrites=WHOLE_REQUEST)


def _without_unused_log_configuration(command: Mapping[str, Any]) -> Mapping[str, Any]:
    """Drop the ECS Exec log configuration unless logging is OVERRIDE, because ECS ignores it otherwise."""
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

    cluster_name = field(ECS_NAME, "The name of the cluster.", api="clusterName", update=RENAME)
    container_insights = field(
        one_of("disabled", "enabled", "enhanced"),
        "The level of CloudWatch Container Insights monitoring for the cluster.",
        default="disabled",
        api="settings[name=containerInsights].value",
        to_python_code=lambda level: f"ecs.ContainerInsights.{level.upper()}",
        update=_UPDATE_ALL_SETTINGS,
    )
    execute_command_configuration = field(
        Record(ExecuteCommandConfiguration),
        "The logging and encryption settings for ECS Exec sessions.",
        default=ExecuteCommandConfiguration(),
        create="configuration.executeCommandConfiguration",
        read=ResponsePath("configuration.executeCommandConfiguration", parse=_without_unused_log_configuration),
        update=_UPDATE_ALL_SETTINGS,
    )
    managed_storage_configuration = field(
        Record(ManagedStorageConfiguration),
        "The KMS keys that encrypt the storage of the cluster's tasks.",
        default=ManagedStorageConfiguration(),
        api="configuration.managedStorageConfiguration",
        update=_UPDATE_ALL_SETTINGS,
    )
    capacity_providers = field(
        set_of(ECS_NAME, maximum=20),
        "The names of the capacity providers to attach to the cluster, such as FARGATE_SPOT.",
        default=[],
        api="capacityProviders",
        used_by_running_work=True,
        update=_PUT_PROVIDERS_AND_STRATEGY,
    )
    default_capacity_provider_strategy = field(
        ListOf(Record(CapacityProviderStrategyItem), maximum=20),
        "The capacity provider strategy for services and tasks that name no strategy or launch type.",
        default=[],
        api="defaultCapacityProviderStrategy",
        update=_PUT_PROVIDERS_AND_STRATEGY,
        normalizer=lambda items: sorted(items, key=repr),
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
        Boolean(),
        "Whether deleting the cluster first removes its services, tasks and container instances.",
        default=True,
        is_provider_option=True,
    )
    drain_on_update = field(
        Boolean(),
        "Whether `drain_on_delete` also holds in an update, and for the services of other stacks.",
        default=False,
        argument="",
        is_provider_option=True,
    )
    name_known_to_instances = field(
        ECS_NAME,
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
        """Whether the ECS Exec or managed storage settings differ from their defaults."""
        return bool(
            self.execute_command_configuration.without_defaults()
            or self.managed_storage_configuration.without_defaults()
        )
