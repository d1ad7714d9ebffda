"""Empties a cluster, which ECS demands before it deletes one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ...model.resource import Switch
from ...model.wording import some_of
from ...runtime.aws import ignoring
from ...runtime.errors import TerminalError
from ...runtime.obstacles import Effect, Forecast, Guarded
from ...runtime.outcomes import Wait
from .model import EcsClusterModel

if TYPE_CHECKING:
    from mypy_boto3_ecs import ECSClient

_PAGE = 100
_LIST_LAG = 5
_ALREADY_GONE = r"^Service(NotFound|NotActive)Exception|^InvalidParameterException: .*(not found|[Ii]nactive)"
_SERVICES = "activeServicesCount"
_COUNTERS = {
    "delete its services": (_SERVICES,),
    "stop its tasks": ("runningTasksCount", "pendingTasksCount"),
    "deregister its container instances": ("registeredContainerInstancesCount",),
}


class Contents(Guarded[EcsClusterModel]):
    """The services, tasks and container instances of a cluster."""

    option = EcsClusterModel.drain_on_delete.name
    switch, clearing = Switch.DRAINING, "forced draining"
    needs_force = False

    def effects(self) -> Iterator[Effect]:
        for what, counters in _COUNTERS.items():
            if count := sum(self.live.described.get(counter, 0) for counter in counters):
                yield Effect(what, count)

    def forecast(self) -> Forecast | None:
        name = self.live.name
        if not self.live.described.get(_SERVICES):
            return None
        if self.forbidden_by:
            return Forecast(f"it may not be drained: if {name} has services by then, it stays as an orphan.")
        return Forecast(f"services that are still in {name} by then are deleted with it.")

    def facts(self) -> Mapping[str, object]:
        described = self.live.described
        return {"the number of services": described[_SERVICES]} if _SERVICES in described else {}

    def drain(self) -> Wait | None:
        """Remove one page of what is in the cluster. None when nothing is listed any more."""
        name, contents = self.live.name, [entry for entry in self._list() if entry[1]]
        if not contents:
            return None
        if self.forbidden_by:
            found = "; ".join(f"{what} {_names(arns)}" for what, arns, _ in contents)
            # What the stack itself has just deleted may still be listed.
            if self.run.within_retry_window("contents", 3 * _LIST_LAG):
                return Wait(f"{name} still lists {found}", _LIST_LAG)
            raise TerminalError(
                f"ECS cluster {name} still has {found}, and {self.forbidden_by}. Remove them, then try again."
            )

        what, arns, remove = contents[0]
        for arn in arns:
            with ignoring(_ALREADY_GONE):
                remove(arn)
            if not self.run.has_time:
                break
        return Wait(f"removing {what} from {name}: {_names(arns)}", _LIST_LAG)

    def _list(self) -> list[tuple[str, Sequence[str], Callable[[str], object]]]:
        """Each sort of content, with its ARNs and the call that removes one."""
        ecs: ECSClient = self.run.aws.client("ecs")
        cluster, why = self.live.arn, "The cluster is being deleted"
        services = ecs.list_services(cluster=cluster, maxResults=_PAGE)["serviceArns"]
        # Pending tasks are listed too: the filter is on the status that a task is meant to reach.
        tasks = ecs.list_tasks(cluster=cluster, desiredStatus="RUNNING", maxResults=_PAGE)["taskArns"]
        instances = ecs.list_container_instances(cluster=cluster, maxResults=_PAGE)["containerInstanceArns"]
        # Services go first, or they would start new tasks.
        return [
            ("services", services, lambda arn: ecs.delete_service(cluster=cluster, service=arn, force=True)),
            ("tasks", tasks, lambda arn: ecs.stop_task(cluster=cluster, task=arn, reason=why)),
            (
                "container instances",
                instances,
                lambda arn: ecs.deregister_container_instance(cluster=cluster, containerInstance=arn, force=True),
            ),
        ]


def _names(arns: Sequence[str]) -> str:
    return some_of([arn.rpartition("/")[2] for arn in arns])
