"""Removes a cluster's services, tasks and container instances, because ECS deletes only an empty cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ...aws.client import paginate
from ...aws.errors import ignoring_aws_error
from ...model.losses import DestructiveEffect, DestructiveEffectType, PermissionFromProps
from ...model.markers import short_hash
from ...model.resource import ForbiddableAction
from ...model.wording import list_first_few
from ...runtime.decision import WriteTrigger
from ...runtime.errors import TryLater
from ...runtime.obstacles import DeleteBlocker, DeleteSideEffect
from ...runtime.outcomes import PollAgain
from .model import EcsClusterModel

if TYPE_CHECKING:
    from mypy_boto3_ecs import ECSClient

_LIST_PAGE_SIZE = 100
_LIST_CONSISTENCY_DELAY_SECONDS = 5
_ALREADY_DELETED_ERROR = r"^Service(NotFound|NotActive)Exception|^InvalidParameterException: .*(not found|[Ii]nactive)"
_SERVICE_COUNT_KEY, _INSTANCE_COUNT_KEY = "activeServicesCount", "registeredContainerInstancesCount"
_TASK_COUNT_RESPONSE_KEYS = ("runningTasksCount", "pendingTasksCount")
_CLUSTER_COUNTER_KEYS_BY_DRAIN_ACTION = {
    "delete its services": (_SERVICE_COUNT_KEY,),
    "stop its tasks": _TASK_COUNT_RESPONSE_KEYS,
    "deregister its container instances": (_INSTANCE_COUNT_KEY,),
}
_STACK_DELETION_TRIGGERS = (WriteTrigger.DESTROY, WriteTrigger.FAILED_CREATE)


class EcsClusterWorkloads(DeleteBlocker[EcsClusterModel]):
    """The services, tasks and container instances of a cluster."""

    fields_set_by_force_flag = (EcsClusterModel.drain_on_update.name,)

    def destructive_effects(self, situation: WriteTrigger) -> Iterator[DestructiveEffect]:
        for arn in self._service_arns:
            holder = self._other_stack_owning_service(arn) if situation in _STACK_DELETION_TRIGGERS else None
            yield self._build_destructive_effect(
                f"the service {_name_from_arn(arn)}" + (f" of stack {holder}" if holder else ""),
                "Move its services to another cluster first",
                "DeleteService",
                permission_from_props=PermissionFromProps.EXPLICIT_PROP_REQUIRED
                if holder
                else self._drain_permission_from_props,
                physical_id=arn,
            )
        # A service's tasks end with the service. Finding the standalone tasks takes one call for each service.
        is_drained_anyway = (
            self._drain_permission_from_props is PermissionFromProps.GIVEN or situation in _STACK_DELETION_TRIGGERS
        )
        if tasks := self._task_arns if is_drained_anyway else self._standalone_tasks():
            noun = "task" if len(tasks) == 1 else "tasks"
            yield self._build_destructive_effect(
                f"the {noun} {_names_from_arns(tasks)}", "Let its tasks finish", "StopTask", ends_by_itself=True
            )
        if self._container_instance_arns:
            # Deregistering a container instance ends only its tasks, so it is allowed unless a prop forbids draining.
            permission_from_props = (
                PermissionFromProps.DENIED
                if self._drain_permission_from_props is PermissionFromProps.DENIED
                else PermissionFromProps.GIVEN
            )
            what = f"the container instances {_names_from_arns(self._container_instance_arns)}"
            yield self._build_destructive_effect(
                what,
                "Deregister its instances",
                "DeregisterContainerInstance",
                permission_from_props=permission_from_props,
            )

    def effects(self) -> Iterator[DeleteSideEffect]:
        for what, counters in _CLUSTER_COUNTER_KEYS_BY_DRAIN_ACTION.items():
            if count := self._sum_cluster_counters(*counters):
                yield DeleteSideEffect(what, count)

    def values_that_invalidate_plan(self) -> Mapping[str, object]:
        described = self.live.described
        return {"the number of services": described[_SERVICE_COUNT_KEY]} if _SERVICE_COUNT_KEY in described else {}

    def clear(self) -> PollAgain | None:
        """Remove one page of services, tasks or instances. Services go first, because they would start new tasks."""
        ecs, cluster, why = self._ecs_client, self.live.arn, "The cluster is being deleted"
        removals: list[tuple[str, Sequence[str], Callable[[str], object]]] = [
            ("services", self._service_arns, lambda arn: ecs.delete_service(cluster=cluster, service=arn, force=True)),
            ("tasks", self._task_arns, lambda arn: ecs.stop_task(cluster=cluster, task=arn, reason=why)),
            (
                "container instances",
                self._container_instance_arns,
                lambda arn: ecs.deregister_container_instance(cluster=cluster, containerInstance=arn, force=True),
            ),
        ]
        for what, arns, remove in (one for one in removals if one[1]):
            for arn in arns[:_LIST_PAGE_SIZE]:
                with ignoring_aws_error(_ALREADY_DELETED_ERROR):
                    remove(arn)
                if not self.run.has_time_left:
                    break
            return PollAgain(
                f"removing {what} from {self.live.name}: {_names_from_arns(arns)}", _LIST_CONSISTENCY_DELAY_SECONDS
            )
        return None

    @cached_property
    def _drain_permission_from_props(self) -> PermissionFromProps:
        declared = self.run.request.latest_declaration
        if self.run.forbids_action(ForbiddableAction.DRAINING) or not declared.drain_on_delete:
            return PermissionFromProps.DENIED
        return PermissionFromProps.GIVEN if declared.drain_on_update else PermissionFromProps.UNSPECIFIED

    def _build_destructive_effect(
        self,
        what: str,
        advice_if_refused: str,
        call: str,
        *,
        permission_from_props: PermissionFromProps | None = None,
        physical_id: str | None = None,
        ends_by_itself: bool = False,
    ) -> DestructiveEffect:
        is_strict = self.run.forbids_action(ForbiddableAction.DRAINING)
        why = "the StrictProfile forbids forced draining" if is_strict else "drain_on_delete is False"
        return DestructiveEffect(
            DestructiveEffectType.ENDS_WORK,
            what,
            f"{advice_if_refused}, since {why}"
            if self._drain_permission_from_props is PermissionFromProps.DENIED
            else advice_if_refused,
            "" if is_strict else "drain_on_delete=True",
            permission_from_props or self._drain_permission_from_props,
            ends_by_itself=ends_by_itself,
            physical_id=physical_id,
            seconds_listed_after_deletion=3 * _LIST_CONSISTENCY_DELAY_SECONDS,
            destructive_api_operations=(call,),
        )

    def _other_stack_owning_service(self, service: str) -> str | None:
        """Ask CloudFormation which other stack manages a service.

        ECS services get no stack tag (cloudformation-coverage-roadmap#2062).
        """
        checked, key = self.run.checkpoint.searches.examined_resource_ids, short_hash(service, length=10)
        if self._drain_permission_from_props is not PermissionFromProps.UNSPECIFIED or key in checked:
            return None
        if not self.run.has_time_left:
            raise TryLater(f"asking which stacks hold the services of {self.live.name}")
        if not (holder := self.run.stacks.other_stack_owning_resource(service, self.run.request.owner.stack_id)):
            checked.append(key)
        return holder

    def _standalone_tasks(self) -> list[str]:
        of_services = {
            task
            for arn in (self._service_arns if self._task_arns else ())
            for task in self._list_tasks(serviceName=_name_from_arn(arn))
        }
        return [task for task in self._task_arns if task not in of_services]

    @cached_property
    def _service_arns(self) -> list[str]:
        listing = paginate(self._ecs_client, "list_services", cluster=self.live.arn, maxResults=_LIST_PAGE_SIZE)
        return list(listing) if self._sum_cluster_counters(_SERVICE_COUNT_KEY) else []

    @cached_property
    def _task_arns(self) -> list[str]:
        return list(self._list_tasks()) if self._sum_cluster_counters(*_TASK_COUNT_RESPONSE_KEYS) else []

    @cached_property
    def _container_instance_arns(self) -> list[str]:
        if not self._sum_cluster_counters(_INSTANCE_COUNT_KEY):
            return []
        return self._ecs_client.list_container_instances(cluster=self.live.arn, maxResults=_LIST_PAGE_SIZE)[
            "containerInstanceArns"
        ]

    def _list_tasks(self, **filters: str) -> Iterator[str]:
        # This filter includes pending tasks, because their desired status is RUNNING.
        query = {"cluster": self.live.arn, "desiredStatus": "RUNNING", "maxResults": _LIST_PAGE_SIZE, **filters}
        return paginate(self._ecs_client, "list_tasks", **query)

    def _sum_cluster_counters(self, *counters: str) -> int:
        """Add up counts from DescribeClusters. A stale count is safe, as ECS refuses to delete a non-empty cluster."""
        return sum(self.live.described.get(counter, 0) for counter in counters)

    @property
    def _ecs_client(self) -> ECSClient:
        client: ECSClient = self.run.aws.client("ecs")
        return client


def _name_from_arn(arn: str) -> str:
    return arn.rpartition("/")[2]


def _names_from_arns(arns: Sequence[str]) -> str:
    return list_first_few([_name_from_arn(arn) for arn in arns])
