"""Empties a cluster, which ECS demands before it deletes one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ...aws.client import paginate
from ...aws.errors import ignoring
from ...model.losses import Loss, LossType, PropConsent
from ...model.markers import short_hash
from ...model.resource import RestrictedAction
from ...model.wording import list_first_few
from ...runtime.decision import WriteSituation
from ...runtime.errors import TryLater
from ...runtime.obstacles import Effect, Obstacle
from ...runtime.outcomes import Wait
from .model import EcsClusterModel

if TYPE_CHECKING:
    from mypy_boto3_ecs import ECSClient

_PAGE = 100
_LIST_LAG = 5
_ALREADY_GONE = r"^Service(NotFound|NotActive)Exception|^InvalidParameterException: .*(not found|[Ii]nactive)"
_SERVICES, _INSTANCES = "activeServicesCount", "registeredContainerInstancesCount"
_TASKS = ("runningTasksCount", "pendingTasksCount")
_COUNTERS = {
    "delete its services": (_SERVICES,),
    "stop its tasks": _TASKS,
    "deregister its container instances": (_INSTANCES,),
}
_WITH_THE_STACK = (WriteSituation.DESTROY, WriteSituation.FAILED_CREATE)


class Contents(Obstacle[EcsClusterModel]):
    """The services, tasks and container instances of a cluster."""

    forced_by = (EcsClusterModel.drain_on_update.name,)

    def losses(self, situation: WriteSituation) -> Iterator[Loss]:
        for arn in self._services:
            holder = self._other_holder(arn) if situation in _WITH_THE_STACK else None
            yield self._loss(
                f"the service {_name(arn)}" + (f" of stack {holder}" if holder else ""),
                "Move its services to another cluster first",
                "DeleteService",
                consent=PropConsent.REQUIRED if holder else self._consent,
                physical_id=arn,
            )
        # The tasks of a service go with it. Telling them from the rest takes a call for each service.
        is_drained_anyway = self._consent is PropConsent.GIVEN or situation in _WITH_THE_STACK
        if tasks := self._tasks if is_drained_anyway else self._standalone_tasks():
            noun = "task" if len(tasks) == 1 else "tasks"
            yield self._loss(f"the {noun} {_names(tasks)}", "Let its tasks finish", "StopTask", ends_by_itself=True)
        if self._instances:
            # An instance holds no work besides its tasks.
            consent = PropConsent.DENIED if self._consent is PropConsent.DENIED else PropConsent.GIVEN
            what = f"the container instances {_names(self._instances)}"
            yield self._loss(what, "Deregister its instances", "DeregisterContainerInstance", consent=consent)

    def effects(self) -> Iterator[Effect]:
        for what, counters in _COUNTERS.items():
            if count := self._count(*counters):
                yield Effect(what, count)

    def facts(self) -> Mapping[str, object]:
        described = self.live.described
        return {"the number of services": described[_SERVICES]} if _SERVICES in described else {}

    def clear(self) -> Wait | None:
        """Remove one page of what is in the cluster. Services go first, or they would start new tasks."""
        ecs, cluster, why = self._ecs, self.live.arn, "The cluster is being deleted"
        removals: list[tuple[str, Sequence[str], Callable[[str], object]]] = [
            ("services", self._services, lambda arn: ecs.delete_service(cluster=cluster, service=arn, force=True)),
            ("tasks", self._tasks, lambda arn: ecs.stop_task(cluster=cluster, task=arn, reason=why)),
            (
                "container instances",
                self._instances,
                lambda arn: ecs.deregister_container_instance(cluster=cluster, containerInstance=arn, force=True),
            ),
        ]
        for what, arns, remove in (one for one in removals if one[1]):
            for arn in arns[:_PAGE]:
                with ignoring(_ALREADY_GONE):
                    remove(arn)
                if not self.run.has_time:
                    break
            return Wait(f"removing {what} from {self.live.name}: {_names(arns)}", _LIST_LAG)
        return None

    @cached_property
    def _consent(self) -> PropConsent:
        declared = self.run.request.latest
        if self.run.forbids(RestrictedAction.DRAINING) or not declared.drain_on_delete:
            return PropConsent.DENIED
        return PropConsent.GIVEN if declared.drain_on_update else PropConsent.DEFAULT

    def _loss(
        self,
        what: str,
        remedy: str,
        call: str,
        *,
        consent: PropConsent | None = None,
        physical_id: str | None = None,
        ends_by_itself: bool = False,
    ) -> Loss:
        is_strict = self.run.forbids(RestrictedAction.DRAINING)
        why = "the StrictProfile forbids forced draining" if is_strict else "drain_on_delete is False"
        return Loss(
            LossType.ENDS_WORK,
            what,
            f"{remedy}, since {why}" if self._consent is PropConsent.DENIED else remedy,
            "" if is_strict else "drain_on_delete=True",
            consent or self._consent,
            ends_by_itself=ends_by_itself,
            physical_id=physical_id,
            lag=3 * _LIST_LAG,
            calls=(call,),
        )

    def _other_holder(self, service: str) -> str | None:
        """CloudFormation puts none of its tags on a service (cloudformation-coverage-roadmap#2062), so it is asked."""
        checked, key = self.run.checkpoint.searches.checked, short_hash(service, length=10)
        if self._consent is not PropConsent.DEFAULT or key in checked:
            return None
        if not self.run.has_time:
            raise TryLater(f"asking which stacks hold the services of {self.live.name}")
        if not (holder := self.run.stacks.other_holder(service, self.run.request.owner.stack_id)):
            checked.append(key)
        return holder

    def _standalone_tasks(self) -> list[str]:
        of_services = {
            task for arn in (self._services if self._tasks else ()) for task in self._list_tasks(serviceName=_name(arn))
        }
        return [task for task in self._tasks if task not in of_services]

    @cached_property
    def _services(self) -> list[str]:
        listing = paginate(self._ecs, "list_services", cluster=self.live.arn, maxResults=_PAGE)
        return list(listing) if self._count(_SERVICES) else []

    @cached_property
    def _tasks(self) -> list[str]:
        return list(self._list_tasks()) if self._count(*_TASKS) else []

    @cached_property
    def _instances(self) -> list[str]:
        if not self._count(_INSTANCES):
            return []
        return self._ecs.list_container_instances(cluster=self.live.arn, maxResults=_PAGE)["containerInstanceArns"]

    def _list_tasks(self, **filters: str) -> Iterator[str]:
        # Pending tasks are listed too: the filter is on the status that a task is meant to reach.
        query = {"cluster": self.live.arn, "desiredStatus": "RUNNING", "maxResults": _PAGE, **filters}
        return paginate(self._ecs, "list_tasks", **query)

    def _count(self, *counters: str) -> int:
        """One that lags is harmless, since ECS itself refuses to delete a cluster that is not empty."""
        return sum(self.live.described.get(counter, 0) for counter in counters)

    @property
    def _ecs(self) -> ECSClient:
        client: ECSClient = self.run.aws.client("ecs")
        return client


def _name(arn: str) -> str:
    return arn.rpartition("/")[2]


def _names(arns: Sequence[str]) -> str:
    return list_first_few([_name(arn) for arn in arns])
